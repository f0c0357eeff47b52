//! Removing a task, without losing work that is nowhere else.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::job::Job;
use super::names;
use super::outcome::{Flow, Halt, Keep, Outcome};
use crate::error::{IoContext, Result};
use crate::process::reap::{How, Reaped};
use crate::{checkpoint, disk};

#[derive(Deserialize)]
pub struct RemoveOptions {
    discard: Option<bool>,
}

fn kept(reason: Keep) -> Halt {
    Halt::With(Outcome::Kept { reason })
}

impl Job<'_> {
    pub fn remove(&mut self, options: &RemoveOptions) -> Flow<Outcome> {
        let (discards, has_worktree) = (options.discard == Some(true), self.dir().exists());
        let inspect = |job: &Self| has_worktree.then(|| job.inspect()).transpose();
        let (tip, mut inspection) = (self.tip()?, inspect(self)?);
        if !discards && inspection.as_ref().is_some_and(|inspection| inspection.is_dirty) {
            return Err(kept(Keep::Dirty));
        }
        let is_landed = self.is_landed(tip.as_deref(), has_worktree)?;
        if !discards && !is_landed {
            return Err(kept(Keep::Unlanded));
        }
        if self.end_processes()? {
            // They may have written on their way out.
            inspection = inspect(self)?;
        }
        let is_dirty = inspection.as_ref().is_some_and(|inspection| inspection.is_dirty);
        if (is_dirty && !discards) || self.tip()? != tip {
            return Err(kept(Keep::Dirty));
        }
        let backup = match (&inspection, &tip) {
            (Some(inspection), _) if is_dirty || !is_landed => Some(self.back_up(inspection)?),
            (None, Some(tip)) if !is_landed => Some(self.keep(tip)?),
            _ => None,
        };
        self.delete_remote_branch()?;
        let call = self.call.commit()?;
        Job::new(self.project, self.record, &call)?.dismantle(tip.as_deref())?;
        Ok(Outcome::Removed { backup })
    }

    fn is_landed(&mut self, tip: Option<&str>, has_worktree: bool) -> Flow<bool> {
        if has_worktree && self.resolve("HEAD")?.is_some() {
            let stray = self
                .git(&[
                    "rev-list",
                    "--max-count=1",
                    "HEAD",
                    "--not",
                    "--branches",
                    "--remotes",
                    "--tags",
                    "--",
                ])
                .text()?;
            if !stray.is_empty() {
                return Ok(false);
            }
        }
        let Some(tip) = tip else { return Ok(true) };
        if self.record.pull_request.is_some()
            && let Err(Halt::Failed(error)) = self.review()
        {
            return Err(error.into());
        }
        let bases = [self.remote_base()?.0, self.local_base()?];
        for onto in bases.iter().flatten() {
            if self.landed_work(tip, onto)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether there were any. None is ended if one must be spared, such as the user's shell.
    fn end_processes(&self) -> Flow<bool> {
        let is_clear = |reaped: &Reaped| {
            reaped.spared.is_empty() && reaped.ended.iter().all(|process| process.how != How::Survived)
        };
        let planned = self.reap(true)?;
        if is_clear(&planned) && (planned.ended.is_empty() || is_clear(&self.reap(false)?)) {
            return Ok(!planned.ended.is_empty());
        }
        Err(kept(Keep::InUse))
    }

    /// At best, and only if it is still as this task pushed it.
    fn delete_remote_branch(&self) -> Result<()> {
        if let Some(remote) = self.remote().filter(|_| !self.record.pushed.is_empty())
            && let Ok(Some(there)) = self.remote_tip(&remote)
            && self.record.pushed.contains(&there)
        {
            let _ = self.push(&remote, &self.record.branch, Some(&there), None);
        }
        self.call.check()
    }

    /// The record goes last, so that after a crash the task can be started and removed again.
    fn dismantle(&mut self, tip: Option<&str>) -> Result<()> {
        self.git = self.project.git.clone();
        let lock = self.project.lock_repository(self.call)?;
        self.discard(&self.dir(), "files")?;
        self.forget_worktree()?;
        let mut deletions = vec![(self.private_ref("base"), String::new())];
        if let Some(tip) = tip
            && self.checkout_of(&self.record.branch)?.is_none()
        {
            deletions.push((self.branch_ref(), tip.into()));
        }
        let landing = names::head(&self.landing_branch());
        if let Some(commit) = self.resolve(&landing)?
            && self.owns_landing_branch(&commit)?
        {
            deletions.push((landing, commit));
        }
        let commands: Vec<_> =
            deletions.iter().map(|(name, old)| format!("delete {name}\0{old}\0")).collect();
        self.git(&["update-ref", "--stdin", "-z"]).input(commands.concat()).run()?;
        drop(lock);
        self.empty_trash();
        let record = self.project.record_file(&self.record.id);
        fs::remove_file(&record).during("remove", &record)
    }

    /// By one rename, so that a crash cannot leave half a worktree that looks like deleted files.
    pub fn discard(&self, dir: &Path, name: &str) -> Result<()> {
        let trash = self.project.dir.join("trash").join(&self.record.id);
        let target = trash.join(format!("{name}-{}", disk::random_name()?));
        let moved = fs::create_dir_all(&trash).and_then(|()| fs::rename(dir, target));
        disk::if_present(moved.or_else(|_| fs::remove_dir_all(dir))).map(drop).during("remove", dir)
    }

    /// What cannot be deleted stays there, in nobody's way.
    pub fn empty_trash(&self) {
        let _ = fs::remove_dir_all(self.project.dir.join("trash").join(&self.record.id));
    }

    /// The worktree's checkpoints go with its git directory, and must not pin their commits for ever.
    pub fn drop_checkpoint_pins(&self, git_dir: &Path) -> Result<()> {
        let Some(prefix) = checkpoint::pins_of_default_store(git_dir) else { return Ok(()) };
        let deletions = self.git(&["for-each-ref", "--format=delete %(refname)", &prefix]).bytes()?;
        self.git(&["update-ref", "--stdin"]).input(deletions).run()
    }
}
