//! Projects and their tasks.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::outcome::{later, reply};
use super::request::Request;
use crate::call::{Call, Scope};
use crate::error::Result;
use crate::path;
use crate::process::ReapOptions;
use crate::text::Text;
use crate::wire::{self, Reply};
use crate::workspace::{self, Project, ProjectSource, SWEEP_MIN_AGE, Task};

#[napi]
pub struct ProjectHandle {
    project: Arc<Project>,
    scope: Scope,
}

#[napi]
pub struct TaskHandle(Task);

#[napi]
pub struct Verifier(Arc<workspace::Verifier>);

#[napi]
pub fn open_project<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    struct Arguments {
        dir: Text,
        source: ProjectSource,
    }
    later(env, &host.scope, move || {
        let Arguments { dir, source } = request.arguments()?;
        let options = (request.arguments()?, request.arguments()?);
        let dir = path::absolute("dir", &dir)?;
        let source = source.pinned()?;
        let inherited = wire::arguments(&process_env)?;
        let call = request.call(&host.scope)?;
        let scope = host.scope.clone();
        Ok(async move {
            let project = workspace::open_project(dir, source, options, inherited, &call).await?;
            Ok(ProjectHandle { project: Arc::new(project), scope })
        })
    })
}

#[napi]
impl ProjectHandle {
    #[napi]
    pub fn start_task<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        later(env, &self.scope, || {
            let project = self.project.clone();
            let options = request.arguments()?;
            let call = request.call(&self.scope)?;
            Ok(async move { Task::start(project, options, &call).await.map(TaskHandle) })
        })
    }

    #[napi]
    pub fn tasks<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let project = self.project.clone();
        reply(env, &self.scope, request, |_: IgnoredAny, call| async move {
            Ok(Reply::list(&project.tasks(&call).await?))
        })
    }

    #[napi]
    pub fn sweep<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let project = self.project.clone();
        reply(env, &self.scope, request, |options: ReapOptions, call| async move {
            let request = options.request(SWEEP_MIN_AGE)?;
            Ok(Reply::new(&project.sweep(request, &call).await?))
        })
    }
}

#[napi]
impl TaskHandle {
    #[napi(catch_unwind)]
    pub fn description(&self) -> Buffer {
        Reply::new(&*self.0.description).into()
    }

    #[napi]
    pub fn commit<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |task, options, call| async move { task.commit(options, &call).await })
    }

    #[napi]
    pub fn sync<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |task, _: IgnoredAny, call| async move { task.sync(&call).await })
    }

    #[napi]
    pub fn land<'env>(
        &self,
        env: &'env Env,
        request: &Request,
        verifier: Option<&Verifier>,
    ) -> napi::Result<Object<'env>> {
        let sender = verifier.and_then(|verifier| verifier.0.take_sender());
        self.reply(env, request, |task, options, call| async move { task.land(options, sender, &call).await })
    }

    #[napi]
    pub fn propose<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |task, options, call| async move { task.propose(options, &call).await })
    }

    #[napi]
    pub fn review<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |task, _: IgnoredAny, call| async move { task.review(&call).await })
    }

    #[napi]
    pub fn remove<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |task, options, call| async move { task.remove(options, &call).await })
    }

    #[napi]
    pub fn close<'env>(&self, env: &'env Env, host: &Host) -> napi::Result<Object<'env>> {
        let closed = self.0.close();
        later(env, &host.scope, || {
            Ok(async {
                closed.await;
                Ok(())
            })
        })
    }

    fn reply<'env, O: DeserializeOwned, T: Serialize, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        env: &'env Env,
        request: &Request,
        work: impl FnOnce(Task, O, Call) -> F,
    ) -> napi::Result<Object<'env>> {
        reply(env, &self.0.scope, request, |options, call| {
            let outcome = work(self.0.clone(), options, call);
            async { outcome.await.map(|outcome| Reply::new(&outcome)) }
        })
    }
}

#[napi]
impl Verifier {
    #[napi(factory)]
    pub fn create() -> Self {
        Self(Arc::default())
    }

    #[napi]
    pub fn next<'env>(&self, env: &'env Env, host: &Host) -> napi::Result<Object<'env>> {
        let verifier = self.0.clone();
        later(env, &host.scope, || {
            Ok(async move { Ok(verifier.next_candidate().await.map(|commit| commit.to_string())) })
        })
    }

    #[napi(catch_unwind)]
    pub fn answer(&self, objection: Option<String>) {
        self.0.answer(objection);
    }
}
