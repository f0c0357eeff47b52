//! A checkpoint store.

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::host::Host;
use super::outcome::{later, reply};
use super::repository::RepositoryHandle;
use super::request::Request;
use crate::call::Scope;
use crate::checkpoint::Checkpoint;
use crate::diff::FileDiff;
use crate::path;
use crate::repository::CheckpointStore;
use crate::text::Text;
use crate::wire::{self, Reply};

#[napi]
pub struct CheckpointsHandle(CheckpointStore);

#[napi]
pub fn open_checkpoints<'env>(
    env: &'env Env,
    repository: &RepositoryHandle,
    request: &Request,
) -> napi::Result<Object<'env>> {
    let RepositoryHandle(repository) = repository;
    later(env, &repository.scope, || {
        let options = request.arguments()?;
        let call = request.call(&repository.scope)?;
        let repository = repository.clone();
        Ok(async move { CheckpointStore::open(repository, options, &call).await.map(CheckpointsHandle) })
    })
}

#[napi]
pub fn open_folder<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    struct Arguments {
        folder: Text,
    }
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let folder = path::absolute("folder", &request.arguments::<Arguments>()?.folder)?;
        let options = request.arguments()?;
        let git = request.arguments()?;
        let inherited = wire::arguments(&process_env)?;
        Ok(async move {
            CheckpointStore::open_folder(folder, git, options, inherited, &call).await.map(CheckpointsHandle)
        })
    })
}

#[napi]
impl CheckpointsHandle {
    #[napi(catch_unwind)]
    pub fn root(&self) -> Buffer {
        Reply::new(&Text::from(self.0.repository.repo.root.as_path())).into()
    }

    #[napi]
    pub fn create<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let store = self.0.clone();
        let filter = request.arguments();
        reply(env, self.scope(), request, |options, call| async move {
            Ok(store.create(filter?, options, &call).await?.reply())
        })
    }

    #[napi]
    pub fn list<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let store = self.0.clone();
        reply(env, self.scope(), request, |_: IgnoredAny, call| async move {
            let all = store.list(&call).await?;
            call.blocking(move || Checkpoint::list_reply(&all)).await
        })
    }

    #[napi]
    pub fn diff<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let store = self.0.clone();
        let range = request.arguments();
        reply(env, self.scope(), request, |options, call| async move {
            let diffs = store.diff(range?, options, &call).await?;
            call.blocking(move || FileDiff::reply(diffs)).await
        })
    }

    #[napi]
    pub fn read<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            id: String,
            path: Text,
        }
        later(env, self.scope(), || {
            let Arguments { id, path } = request.arguments()?;
            let call = request.call(self.scope())?;
            let store = self.0.clone();
            Ok(async move { Ok(store.read(id, path, &call).await?.map(Buffer::from)) })
        })
    }

    #[napi]
    pub fn restore<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            id: String,
        }
        let store = self.0.clone();
        let options = request.arguments();
        reply(env, self.scope(), request, |Arguments { id }, call| async move {
            Ok(store.restore(id, None, options?, &call).await?.reply())
        })
    }

    #[napi]
    pub fn revert<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            from: String,
            to: String,
        }
        let store = self.0.clone();
        let options = request.arguments();
        reply(env, self.scope(), request, |Arguments { from, to }, call| async move {
            Ok(store.restore(from, Some(to), options?, &call).await?.reply())
        })
    }

    #[napi]
    pub fn remove<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            ids: Vec<String>,
        }
        let store = self.0.clone();
        reply(env, self.scope(), request, |Arguments { ids }, call| async move {
            Ok(Reply::new(&store.remove(ids, &call).await?))
        })
    }

    fn scope(&self) -> &Scope {
        &self.0.repository.scope
    }
}
