//! One call on a task, as steps that each run on a thread. Between them it can wait without holding one.

use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use super::job::Job;
use super::outcome::{Flow, Halt};
use super::project::Project;
use super::record::TaskRecord;
use super::recover::Evidence;
use crate::call::{Call, lock};
use crate::disk::FileLock;
use crate::error::{Error, Result};
use crate::git::Runner;

/// The lock by which this process holds a task, and its record. `None` once it is closed or removed.
pub type Held = Option<(FileLock, TaskRecord)>;

#[derive(Clone)]
pub struct Steps {
    project: Arc<Project>,
    pub call: Call,
    /// Shared with the thread, so that a step which outlives its call still keeps the task's turn.
    turn: Arc<Mutex<Turn>>,
}

struct Turn {
    held: OwnedMutexGuard<Held>,
    /// The last step's git, so that the config is read once, and whether it ran in the worktree.
    git: Option<(Runner, bool)>,
}

impl Steps {
    pub fn new(project: Arc<Project>, held: OwnedMutexGuard<Held>, call: &Call) -> Self {
        Self { project, call: call.clone(), turn: Arc::new(Mutex::new(Turn { held, git: None })) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Job<'_>) -> Flow<T> + Send + 'static,
    ) -> Flow<T> {
        let steps = self.clone();
        self.call.on_thread(move |call| steps.run_here(work, call)).await?
    }

    /// As `run`, with the repository's lock.
    pub async fn run_locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Job<'_>) -> Flow<T> + Send + 'static,
    ) -> Flow<T> {
        let lock = self.project.lock_repository(&self.call).await?;
        self.run(move |job| {
            let _lock = lock;
            work(job)
        })
        .await
    }

    /// For the steps that must follow one which cannot be undone.
    pub fn unstoppable(&self) -> Self {
        Self { call: self.call.unstoppable(), ..self.clone() }
    }

    /// Lets go of a task that has been removed.
    pub fn release(&self) {
        *lock(&self.turn).held = None;
    }

    fn run_here<T>(&self, work: impl FnOnce(&mut Job<'_>) -> Flow<T>, call: &Call) -> Result<Flow<T>> {
        let project = &*self.project;
        let Turn { held, git: last_git } = &mut *lock(&self.turn);
        let (_, record) = held.as_mut().ok_or_else(Error::closed)?;
        let git_dir = project.task_git_dir(&record.key)?.filter(|_| record.is_ready);
        let git = match (last_git.take(), &git_dir) {
            (Some((git, was_in_worktree)), _) if was_in_worktree == git_dir.is_some() => git,
            (_, Some(git_dir)) => {
                project.git.within(&project.task_dir(&record.key), git_dir).with_config(call)?
            }
            (_, None) => project.git.clone().with_config(call)?,
        };
        *last_git = Some((git.clone(), git_dir.is_some()));
        let mut job = Job { project, record, call, git };
        let outcome = work(&mut job);
        if matches!(&outcome, Err(Halt::Failed(error)) if error.is_killed_git()) {
            // The git's death is the error to report, whether or not its locks can be removed.
            let _ = job.remove_abandoned_locks(Evidence::KilledGit);
        }
        Ok(outcome)
    }
}
