//! A task that this process holds. Its calls take turns.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::Mutex;

use super::commit::CommitOptions;
use super::land::{self, LandOptions};
use super::outcome::{Outcome, settle};
use super::project::Project;
use super::record::TaskRecord;
use super::remove::{self, RemoveOptions};
use super::review::ProposeOptions;
use super::start::{self, StartOptions, Started};
use super::steps::{Held, Steps};
use super::verifier::Asker;
use crate::call::{Call, Scope};
use crate::error::{Error, Result};
use crate::text::Text;

#[derive(Clone)]
pub struct Task {
    pub scope: Scope,
    pub description: Arc<Description>,
    project: Arc<Project>,
    held: Arc<Mutex<Held>>,
}

#[derive(Serialize)]
pub struct Description {
    id: String,
    branch: String,
    base: String,
    dir: Text,
    started: Started,
}

impl Task {
    pub async fn start(project: Arc<Project>, options: StartOptions, call: &Call) -> Result<Self> {
        let (held, started) = start::start(&project, options, call).await?;
        let describe = |(_, record): &(_, TaskRecord)| Description {
            id: record.id.clone(),
            branch: record.branch.clone(),
            base: record.base.clone(),
            dir: project.task_dir(&record.key).as_path().into(),
            started,
        };
        let description = held.lock().await.as_ref().map(describe).ok_or_else(Error::closed)?.into();
        let task = Self { scope: call.scope().child(), description, project, held };
        // It stays held until then, even if JavaScript drops every reference to it.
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
        settle(self.steps(call).await?.run(move |job| job.commit(&options)).await)
    }

    pub async fn sync(&self, call: &Call) -> Result<Outcome> {
        settle(self.steps(call).await?.run(|job| Ok(job.sync()?.0)).await)
    }

    pub async fn land(&self, options: LandOptions, asker: Option<Asker>, call: &Call) -> Result<Outcome> {
        settle(land::land(&self.steps(call).await?, options, asker).await)
    }

    pub async fn propose(&self, options: ProposeOptions, call: &Call) -> Result<Outcome> {
        settle(self.steps(call).await?.run(move |job| job.propose(&options)).await)
    }

    #[expect(
        clippy::redundant_closure_for_method_calls,
        reason = "a method is not generic over `Job`'s lifetime"
    )]
    pub async fn review(&self, call: &Call) -> Result<Outcome> {
        settle(self.steps(call).await?.run(|job| job.review()).await)
    }

    pub async fn remove(&self, options: RemoveOptions, call: &Call) -> Result<Outcome> {
        let steps = self.steps(call).await?;
        let outcome = settle(remove::remove(&steps, options).await)?;
        if matches!(outcome, Outcome::Removed { .. }) {
            steps.release();
            self.scope.close();
        }
        Ok(outcome)
    }

    /// Stops its calls at once. The future resolves when another can start it.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.scope.close();
        let held = self.held.clone();
        async move { drop(held.lock().await.take()) }
    }

    /// Waits for the call's turn.
    async fn steps(&self, call: &Call) -> Result<Steps> {
        Ok(Steps::new(self.project.clone(), call.wait(self.held.clone().lock_owned()).await?, call))
    }
}
