//! One call on a task, as steps that each run on a thread. Between steps the call can wait without holding a thread.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use super::context::TaskContext;
use super::stale_locks::{self, LockSuspicion};
use crate::call::{Call, lock};
use crate::disk::FileLock;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::outcome::{EarlyExit, StepResult};
use crate::workspace::project::folder::Project;
use crate::workspace::project::record::TaskRecord;
use crate::workspace::worktree::hooks;

/// A task that this process holds. `None` once it is closed or removed.
pub type HeldTask = Option<Hold>;

pub struct Hold {
    _lock: FileLock,
    pub record: TaskRecord,
    /// The last step's git in the worktree, which remembers the config for as long as that is unchanged.
    git: Option<Repo>,
}

impl Hold {
    pub fn new(lock: FileLock, record: TaskRecord) -> Self {
        Self { _lock: lock, record, git: None }
    }
}

#[derive(Clone)]
pub struct TaskCall {
    project: Arc<Project>,
    pub call: Call,
    /// Shared with each step's thread, so that a step which outlives its call still keeps the task's other calls waiting.
    held: Arc<Mutex<OwnedMutexGuard<HeldTask>>>,
}

impl TaskCall {
    pub fn new(project: Arc<Project>, held: OwnedMutexGuard<HeldTask>, call: &Call) -> Self {
        Self { project, call: call.clone(), held: Arc::new(Mutex::new(held)) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut TaskContext<'_>) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let task_call = self.clone();
        self.call.on_thread(move |call| task_call.run_here(work, call)).await?
    }

    /// As `run`, with the repository's lock.
    pub async fn run_locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut TaskContext<'_>) -> StepResult<T> + Send + 'static,
    ) -> StepResult<T> {
        let lock = self.project.lock_repository(&self.call).await?;
        self.run(move |task| {
            let _lock = lock;
            work(task)
        })
        .await
    }

    /// The same call, but nothing stops it. This is for the steps after one that cannot be undone.
    pub fn unstoppable(&self) -> Self {
        Self { call: self.call.unstoppable(), ..self.clone() }
    }

    /// Lets go of a task that has been removed.
    pub fn release(&self) {
        **lock(&self.held) = None;
    }

    fn run_here<T>(
        &self,
        work: impl FnOnce(&mut TaskContext<'_>) -> StepResult<T>,
        call: &Call,
    ) -> Result<StepResult<T>> {
        let project = &*self.project;
        let mut held = lock(&self.held);
        let Hold { record, git: last_git, .. } = held.as_mut().ok_or_else(Error::closed)?;
        let git_dir = project.task_git_dir(&record.key)?.filter(|_| record.is_ready);
        let in_worktree = |git_dir: &PathBuf| {
            let known = last_git.take().filter(|git| git.git_dir == *git_dir);
            known.unwrap_or_else(|| project.git.at_worktree(&project.task_dir(&record.key), git_dir))
        };
        let mut git = git_dir.as_ref().map_or_else(|| project.git.clone(), in_worktree);
        let config = git.config(call)?;
        git.hooks_dir = git_dir.and_then(|_| hooks::to_borrow(project, &config, &git.root));
        let mut task = TaskContext { project, record, call, config, git, own_dir: None };
        let outcome = work(&mut task);
        *last_git = Some(task.git.clone()).filter(|git| git.root == task.dir());
        if matches!(&outcome, Err(EarlyExit::Error(error)) if error.is_killed_git()) {
            // The git's death is the error to report, whether or not its locks can be removed.
            let _ = stale_locks::remove(&task, LockSuspicion::KilledGit);
        }
        Ok(outcome)
    }
}
