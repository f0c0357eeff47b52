//! Making a task's worktree, or finding it again after a crash.

use std::fs;
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::names;
use super::outcome::{Outcome, settle};
use super::project::Project;
use super::record::{self, TaskRecord};
use crate::call::Call;
use crate::disk::{self, FileLock};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::follow_pointer;
use crate::path;
use crate::process::{self, reap::Reaped};
use crate::text::Text;

#[derive(Deserialize)]
pub struct StartOptions {
    pub id: String,
    title: Option<Text>,
    base: Option<String>,
}

#[derive(Serialize)]
pub struct Started {
    resumed: bool,
    sync: Outcome,
}

/// A killed holder's lock outlives it for a moment if it was just starting a child, which shares the lock until it execs.
fn hold(project: &Project, id: &str, call: &Call) -> Result<FileLock> {
    for pause_ms in [0, 5, 20, 75, 200] {
        std::thread::sleep(Duration::from_millis(pause_ms));
        call.check()?;
        if let Some(hold) = project.try_hold(id, &project.lock(call)?)? {
            return Ok(hold);
        }
    }
    Err(Error::new(
        Code::Locked,
        format!("Task {id:?} is held by another process or handle. It is free once that closes it or ends."),
    ))
}

pub fn start(
    project: &Project,
    options: &StartOptions,
    call: &Call,
) -> Result<(FileLock, TaskRecord, Started)> {
    let StartOptions { id, base, .. } = options;
    names::check_id(id)?;
    base.as_deref().map_or(Ok(()), names::check_base)?;
    let hold = hold(project, id, call)?;
    let known = record::load::<TaskRecord>(&project.record_file(id))?;
    let is_known = known.is_some();
    let mut record = known.unwrap_or_else(|| TaskRecord { id: id.clone(), ..TaskRecord::default() });
    if record.id != *id || base.as_ref().is_some_and(|base| is_known && *base != record.base) {
        return Err(Error::invalid(format!(
            "Task {:?} exists, on the base {:?}. Remove it, or use another id.",
            record.id, record.base
        )));
    }

    let mut job = Job::new(project, &mut record, call)?;
    job.empty_trash();
    let has_worktree = job.record.is_ready && job.dir().exists();
    if !has_worktree && job.record.is_ready {
        job.record.is_ready = false;
    } else if !is_known && job.dir().exists() {
        let dir = Text::from(job.dir().as_path());
        return Err(Error::invalid(format!(
            "{dir} exists, but is no task's. Move it away, or use another id."
        ))
        .at(dir));
    }
    if is_known {
        job.clear_stale_locks(has_worktree)?;
    }
    let tip = if is_known { job.tip()? } else { None };
    let started = if has_worktree || tip.is_some() {
        if !has_worktree {
            job.check_out(tip.as_deref())?;
        }
        Started { resumed: true, sync: settle(Job::new(project, &mut record, call)?.sync())? }
    } else {
        Started { resumed: false, sync: job.begin(options, is_known)? }
    };
    Ok((hold, record, started))
}

impl Job<'_> {
    fn begin(&mut self, options: &StartOptions, is_known: bool) -> Result<Outcome> {
        if !is_known {
            self.record.base = options.base.clone().map_or_else(|| self.default_branch(), Ok)?;
            self.record.branch =
                self.free_branch(&names::slug(&options.title.clone().unwrap_or_default().to_str_lossy()))?;
        }
        let (start, problem) = self.newest_base()?;
        if start.is_none() && options.base.is_some() && self.default_branch()? != self.record.base {
            let cause = if problem.is_some() {
                "here, and the remote cannot be reached"
            } else {
                "here or on the remote"
            };
            return Err(Error::invalid(format!(
                "Invalid `base`: there is no branch {:?} {cause}.",
                self.record.base
            )));
        }
        let TaskRecord { id, branch, base, .. } = std::mem::take(self.record);
        *self.record =
            TaskRecord { id, branch, base, forks: start.iter().cloned().collect(), ..TaskRecord::default() };
        self.save()?;
        if let Some(start) = &start {
            self.swap_ref(&self.branch_ref(), None, start)?;
        }
        self.check_out(start.as_deref())?;
        settle(problem.map_or(Ok(Outcome::Current), Err))
    }

    /// A branch that exists and is no task's is the user's, and is never taken over.
    fn free_branch(&self, slug: &str) -> Result<String> {
        let id = &self.record.id;
        let listing = self.git(&["for-each-ref", "--format=%(refname:strip=2)", &names::head(id)]).text()?;
        if listing.lines().chain([self.record.base.as_str()]).any(|name| name == id) {
            return Err(Error::invalid(format!(
                "Invalid `id`: {id:?} is a branch, so git cannot have a branch under it."
            )));
        }
        let mut candidates = std::iter::once(format!("{id}/{slug}"))
            .chain((2..u64::MAX).map(|number| format!("{id}/{slug}-{number}")));
        let is_free = |candidate: &String| {
            !listing.lines().any(|name| name == candidate || name.starts_with(&format!("{candidate}/")))
        };
        Ok(candidates.find(is_free).expect("there are fewer branches than numbers"))
    }

    /// No agent has seen a worktree that is not ready, so whatever a crash left of it can go.
    fn check_out(&mut self, tip: Option<&str>) -> Result<()> {
        let dir = self.dir();
        self.save()?;
        if dir.exists() {
            self.reap(false)?;
            fs::remove_dir_all(&dir).during("remove", &dir)?;
        }
        // Git 2.39 cannot add a worktree without a commit.
        let commit = tip.map_or_else(
            || self.bookkeeping_commit(&self.empty_tree()?, &[], "gitkeel"),
            |tip| Ok(tip.into()),
        )?;
        {
            let _lock = self.project.lock_repository(self.call)?;
            self.forget_worktree()?;
            let add = self.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
            add.with(|read| read.arg(dir.as_path())).args(&[&commit]).run()?;
        }
        self.git = self.git.within(&dir, &self.git_dir()?);
        self.git(&["symbolic-ref", "HEAD", &self.branch_ref()]).run()?;
        if tip.is_some() {
            self.git(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).slow().run()?;
        }
        self.record.is_ready = true;
        self.save()
    }

    /// Removes git's record of this worktree alone. `worktree prune` would take the user's too.
    pub fn forget_worktree(&self) -> Result<()> {
        let pointer = self.dir().join(".git");
        for git_dir in self.linked_git_dirs() {
            if follow_pointer(&git_dir, "gitdir", "").is_some_and(|named| path::resolve(&named) == pointer) {
                self.drop_checkpoint_pins(&git_dir)?;
                self.discard(&git_dir, "git")?;
            }
        }
        Ok(())
    }

    pub fn reap(&self, dry_run: bool) -> Result<Reaped> {
        let request = process::reap::Request::of(vec![self.dir()], dry_run);
        self.call.block_on(process::reap(request, self.git.env.clone(), self.call))
    }

    /// A lock of this task's is stale once no git is at work in its worktree.
    fn clear_stale_locks(&self, has_worktree: bool) -> Result<()> {
        let refs = [self.branch_ref(), self.private_ref("base"), names::head(&self.landing_branch())];
        let mut locks: Vec<_> =
            refs.iter().map(|name| self.project.common_dir.join(format!("{name}.lock"))).collect();
        if has_worktree {
            let git_dir = self.git_dir()?;
            locks.extend(["index.lock", "HEAD.lock"].map(|name| git_dir.join(name)));
        }
        // Windows cannot tell who is at work.
        let patience = self.call.or_timeout(crate::call::DEFAULT_TIMEOUT);
        while cfg!(unix) && (self.record.moving.is_some() || locks.iter().any(|lock| lock.exists())) {
            let Reaped { ended, spared } = self.reap(true)?;
            let is_git = |command: &Text| command.fields().any(|word| path::split(word).1 == b"git");
            if !ended.iter().any(|process| is_git(&process.command)) {
                let is_attended = spared.iter().any(|process| {
                    matches!(
                        process.reason,
                        process::reap::Reason::Terminal | process::reap::Reason::OtherUser
                    )
                });
                for lock in locks.iter().filter(|_| !is_attended) {
                    disk::if_present(fs::remove_file(lock)).during("remove", lock)?;
                }
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
            patience.check()?;
        }
        Ok(())
    }
}
