//! A task that this process holds. Its calls take turns.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::Mutex;

use super::call::{HeldTask, Hold, TaskCall};
use super::commit::{self, CommitOptions};
use super::sync;
use crate::call::{Call, Scope};
use crate::error::{Error, Result};
use crate::git::BranchName;
use crate::outcome::{Outcome, into_result};
use crate::text::Text;
use crate::workspace::landing::land::{self, LandOptions};
use crate::workspace::landing::verifier::CandidateSender;
use crate::workspace::project::folder::Project;
use crate::workspace::project::start::{self, StartOptions, Started};
use crate::workspace::pull_requests::review::{self, ProposeOptions};
use crate::workspace::removal::remove::{self, RemoveOptions};

#[derive(Clone)]
pub struct Task {
    pub scope: Scope,
    pub description: Arc<TaskDescription>,
    project: Arc<Project>,
    held: Arc<Mutex<HeldTask>>,
}

#[derive(Serialize)]
pub struct TaskDescription {
    id: String,
    branch: BranchName,
    base: BranchName,
    dir: Text,
    started: Started,
}

impl Task {
    pub async fn start(project: Arc<Project>, options: StartOptions, call: &Call) -> Result<Self> {
        let (held, started) = start::start(&project, options, call).await?;
        let describe = |Hold { record, .. }: &Hold| TaskDescription {
            id: record.id.clone(),
            branch: record.branch.clone(),
            base: record.base.clone(),
            dir: project.task_dir(&record.key).as_path().into(),
            started,
        };
        let description = held.lock().await.as_ref().map(describe).ok_or_else(Error::closed)?.into();
        let task = Self { scope: call.scope().child(), description, project, held };
        // The task stays held until its scope closes, even if JavaScript drops every reference to it.
        let holder = task.clone();
        let release_on_close = async move {
            holder.scope.closed().await;
            holder.close().await;
            Ok(())
        };
        call.scope().spawn(release_on_close, drop);
        Ok(task)
    }

    pub async fn commit(&self, options: CommitOptions, call: &Call) -> Result<Outcome> {
        into_result(self.task_call(call).await?.run(move |task| commit::commit(task, &options)).await)
    }

    pub async fn sync(&self, call: &Call) -> Result<Outcome> {
        into_result(self.task_call(call).await?.run(sync::sync).await)
    }

    pub async fn land(
        &self,
        options: LandOptions,
        sender: Option<CandidateSender>,
        call: &Call,
    ) -> Result<Outcome> {
        into_result(land::land(&self.task_call(call).await?, options, sender).await)
    }

    pub async fn propose(&self, options: ProposeOptions, call: &Call) -> Result<Outcome> {
        into_result(self.task_call(call).await?.run(move |task| review::propose(task, &options)).await)
    }

    pub async fn review(&self, call: &Call) -> Result<Outcome> {
        into_result(self.task_call(call).await?.run(review::review).await)
    }

    pub async fn remove(&self, options: RemoveOptions, call: &Call) -> Result<Outcome> {
        let task_call = self.task_call(call).await?;
        let outcome = into_result(remove::remove(&task_call, options).await)?;
        if matches!(outcome, Outcome::Removed { .. }) {
            task_call.release();
            self.scope.close();
        }
        Ok(outcome)
    }

    /// Stops the task's calls at once. The future resolves when its lock is free, so that it can be started again.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.scope.close();
        let held = self.held.clone();
        async move { drop(held.lock().await.take()) }
    }

    /// Waits until the task's earlier calls have ended.
    async fn task_call(&self, call: &Call) -> Result<TaskCall> {
        Ok(TaskCall::new(self.project.clone(), call.wait(self.held.clone().lock_owned()).await?, call))
    }
}
