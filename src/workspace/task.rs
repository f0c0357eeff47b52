//! A task that this process holds. Its calls take turns, each on a thread.

use std::sync::Arc;

use serde::Serialize;
use tokio::sync::Mutex;

use super::commit::CommitOptions;
use super::job::Job;
use super::land::LandOptions;
use super::outcome::{Flow, Outcome, settle};
use super::project::Project;
use super::record::TaskRecord;
use super::remove::RemoveOptions;
use super::review::ProposeOptions;
use super::start::{self, StartOptions, Started};
use super::verifier::Asker;
use crate::call::{Call, Scope};
use crate::disk::FileLock;
use crate::error::{Error, Result};
use crate::text::Text;

#[derive(Clone)]
pub struct Task {
    pub scope: Scope,
    pub description: Arc<Description>,
    project: Arc<Project>,
    /// `None` once it is closed or removed.
    held: Arc<Mutex<Option<(FileLock, TaskRecord)>>>,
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
        let owner = project.clone();
        let (hold, record, started) =
            call.on_thread(move |call| start::start(&owner, &options, call)).await?;
        let (id, branch, base) = (record.id.clone(), record.branch.clone(), record.base.clone());
        let description =
            Arc::new(Description { dir: project.task_dir(&id).as_path().into(), id, branch, base, started });
        let task = Self {
            scope: call.scope().child(),
            description,
            project,
            held: Arc::new(Mutex::new(Some((hold, record)))),
        };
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
        self.run(call, move |job| job.commit(&options)).await
    }

    #[expect(
        clippy::redundant_closure_for_method_calls,
        reason = "a method is not generic over `Job`'s lifetime"
    )]
    pub async fn sync(&self, call: &Call) -> Result<Outcome> {
        self.run(call, |job| job.sync()).await
    }

    pub async fn land(&self, options: LandOptions, asker: Option<Asker>, call: &Call) -> Result<Outcome> {
        self.run(call, move |job| job.land(&options, asker.as_ref())).await
    }

    pub async fn propose(&self, options: ProposeOptions, call: &Call) -> Result<Outcome> {
        self.run(call, move |job| job.propose(&options)).await
    }

    #[expect(clippy::redundant_closure_for_method_calls, reason = "as for `sync`")]
    pub async fn review(&self, call: &Call) -> Result<Outcome> {
        self.run(call, |job| job.review()).await
    }

    pub async fn remove(&self, options: RemoveOptions, call: &Call) -> Result<Outcome> {
        self.run(call, move |job| job.remove(&options)).await
    }

    /// Stops its calls at once. The future resolves when another can start it.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.scope.close();
        let held = self.held.clone();
        async move { drop(held.lock().await.take()) }
    }

    async fn run(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Job<'_>) -> Flow<Outcome> + Send + 'static,
    ) -> Result<Outcome> {
        let (project, mut held) = (self.project.clone(), call.wait(self.held.clone().lock_owned()).await?);
        let scope = self.scope.clone();
        call.on_thread(move |call| {
            let (_, record) = held.as_mut().ok_or_else(Error::closed)?;
            let outcome = settle(work(&mut Job::new(&project, record, call)?))?;
            if matches!(outcome, Outcome::Removed { .. }) {
                *held = None;
                scope.close();
            }
            Ok(outcome)
        })
        .await
    }
}
