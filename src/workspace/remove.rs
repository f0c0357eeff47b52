//! Removing a task, without losing work that is nowhere else.

use serde::Deserialize;

use super::inspect::Inspection;
use super::job::Job;
use super::names;
use super::outcome::{Flow, Halt, Keep, Outcome, optional};
use super::steps::Steps;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::explain_lock;
use crate::process::reap::{How, Reaped};

#[derive(Deserialize)]
pub struct RemoveOptions {
    discard: Option<bool>,
}

fn kept(reason: Keep) -> Halt {
    Halt::With(Outcome::Kept { reason })
}

/// `remove` has one way to say that something is in its way.
fn or_kept(flow: Flow<()>, reason: Keep) -> Flow<()> {
    flow.map_err(|halt| if matches!(halt, Halt::With(_)) { kept(reason) } else { halt })
}

pub async fn remove(steps: &Steps, options: RemoveOptions) -> Flow<Outcome> {
    let (tip, backup) = steps.run(move |job| job.remove_files(options.discard == Some(true))).await?;
    let steps = steps.unstoppable();
    steps.run_locked(move |job| Ok(job.remove_from_repository(tip)?)).await?;
    // The record goes last, so that after a crash the task can be started and removed again.
    steps.run(|job| Ok(job.remove_record()?)).await?;
    Ok(Outcome::Removed { backup })
}

impl Job<'_> {
    /// Gives the tip that may be deleted, and the backup if one was needed.
    fn remove_files(&mut self, discards: bool) -> Flow<(Option<String>, Option<String>)> {
        // `git worktree lock` is how a user says that a worktree must stay.
        if self.own_git_dirs()?.iter().any(|git_dir| git_dir.join("locked").exists()) {
            return Err(kept(Keep::InUse));
        }
        or_kept(self.revive_worktree(), Keep::InUse)?;
        let has_worktree = self.dir().symlink_metadata().is_ok();
        if has_worktree {
            match self.recover() {
                // The backup takes the files as they are.
                Err(Halt::With(_)) if discards => {}
                recovered => or_kept(recovered, Keep::Dirty)?,
            }
        }
        let check_clean = |job: &Self| -> Flow<()> {
            if !discards && has_worktree && job.inspect()?.is_dirty() {
                Err(kept(Keep::Dirty))
            } else {
                Ok(())
            }
        };
        let tip = self.tip()?;
        check_clean(self)?;
        let is_landed = self.is_landed(tip.as_deref(), has_worktree)?;
        if !discards && !is_landed {
            return Err(kept(Keep::Unlanded));
        }
        self.end_processes()?;
        if !self.record.pushed.is_empty() {
            check_clean(self)?;
            optional(self.delete_remote_branch(tip.as_deref()), self.call)?;
        }
        // The network may have taken long, and the processes may have written on their way out.
        let inspection = has_worktree.then(|| self.inspect()).transpose()?;
        let is_dirty = inspection.as_ref().is_some_and(Inspection::is_dirty);
        let has_new_commits = self.tip()? != tip || (is_landed && has_worktree && self.has_stray_head()?);
        if (is_dirty && !discards) || has_new_commits {
            return Err(kept(Keep::Dirty));
        }
        let backup = match (inspection, &tip) {
            (Some(inspection), _) if is_dirty || !is_landed => Some(self.back_up(inspection)?),
            (None, Some(tip)) if !is_landed => Some(self.keep(tip)?),
            _ => None,
        };
        self.call.commit()?;
        match self.try_move_to_trash(&self.dir(), &disk::random_name()?) {
            Err(error) if disk::is_in_use(&error) => Err(kept(Keep::InUse)),
            moved => Ok(moved.map(|()| (tip, backup)).during("remove", &self.dir())?),
        }
    }

    pub fn remove_record(&self) -> Result<()> {
        self.empty_trash();
        let record = self.project.record_file(&self.record.key);
        disk::if_present(disk::remove_file(&record)).map(drop).during("remove", &record)
    }

    /// Whether HEAD is detached at commits that no branch or tag has.
    fn has_stray_head(&self) -> Result<bool> {
        let args = [
            "rev-list",
            "--ignore-missing",
            "--max-count=1",
            "HEAD",
            "--not",
            "--branches",
            "--remotes",
            "--tags",
            "--",
        ];
        Ok(self.git.target_of("HEAD", self.call)?.is_none() && !self.git(&args).bytes()?.is_empty())
    }

    fn is_landed(&mut self, tip: Option<&str>, has_worktree: bool) -> Flow<bool> {
        if has_worktree && self.has_stray_head()? {
            return Ok(false);
        }
        let Some(tip) = tip else { return Ok(true) };
        // Without the remote's word the work only counts as unlanded, so a failure to ask loses nothing.
        if self.record.pull_request.is_some() {
            optional(self.review(), self.call)?;
        }
        let fetched = optional(self.remote_base().map_err(Halt::from), self.call)?.and_then(|(base, _)| base);
        for onto in [fetched, self.local_base()?].iter().flatten() {
            if self.landed_work(tip, onto)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// None is ended if one must be spared, such as the user's shell.
    fn end_processes(&self) -> Flow<()> {
        // Windows shows nobody's working directory, but refuses to move a folder that is in use.
        if cfg!(windows) {
            return Ok(());
        }
        let is_clear = |reaped: &Reaped| {
            reaped.spared.is_empty() && reaped.ended.iter().all(|process| process.how != How::Survived)
        };
        let planned = self.reap(true)?;
        if is_clear(&planned) && (planned.ended.is_empty() || is_clear(&self.reap(false)?)) {
            return Ok(());
        }
        Err(kept(Keep::InUse))
    }

    /// Deletes the remote branch, unless someone else has pushed to it or it has work that is nowhere else.
    fn delete_remote_branch(&self, tip: Option<&str>) -> Flow<()> {
        let Some(base_remote) = self.remote() else { return Ok(()) };
        let remote = self.record.pushed_to.as_ref().unwrap_or(&base_remote);
        let there = self.pushed_branch(remote)?;
        let Some(there) = there.filter(|there| self.record.pushed.contains(there)) else { return Ok(()) };
        let has_landed = || match self.remembered_base(&base_remote)? {
            Some(onto) => self.landed_work(&there, &onto).map(|work| work.is_some()),
            None => Ok(false),
        };
        if tip.map_or(Ok(false), |tip| self.contains(tip, &there))? || has_landed()? {
            self.push_own_branch(remote, Some(&there), None)?;
        }
        Ok(())
    }

    /// Each ref goes only if it is where it was proven to be. The caller holds the repository's lock.
    pub fn remove_from_repository(&self, tip: Option<String>) -> Result<()> {
        self.forget_worktree()?;
        let mut deletions = vec![(self.private_ref("base"), String::new())];
        if let Some(tip) = tip
            && self.holder_of(&self.record.branch)?.is_none()
        {
            deletions.push((self.branch_ref(), tip));
        }
        let landing = names::head(&self.landing_branch());
        if !self.record.landings.is_empty()
            && let Some(commit) = self.resolve(&landing)?
            && self.owns_landing_branch(&commit)?
        {
            deletions.push((landing, commit));
        }
        for (name, old) in &deletions[1..] {
            self.note(name, Some(old), None);
        }
        let commands: Vec<_> =
            deletions.iter().map(|(name, old)| format!("delete {name}\0{old}\0")).collect();
        let deleted = self.git(&["update-ref", "--stdin", "-z"]).input(commands.concat()).run();
        deleted.map_err(|failure| explain_lock(failure, &self.project.common_dir, &self.branch_ref()))
    }
}
