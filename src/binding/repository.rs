//! A repository handle.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::functions::git_request;
use super::host::Host;
use super::ignore::MatcherHandle;
use super::outcome::{Report, later, reply, reply_when_done, when_done};
use super::request::Request;
use crate::call::Call;
use crate::diff::FileDiff;
use crate::error::{Error, Result};
use crate::redact::redact;
use crate::repository::{self, Place, Repository};
use crate::text::{Text, TextWithNul};
use crate::wire::{self, Reply};

#[napi]
pub struct RepositoryHandle(pub(super) Arc<Repository>);

#[derive(Deserialize)]
pub(super) struct BranchesOptions {
    remote: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GitCallOptions {
    read_only: Option<bool>,
}

#[napi]
pub fn open<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    struct Arguments {
        dir: Text,
    }
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let dir = crate::path::absolute("dir", &request.arguments::<Arguments>()?.dir)?;
        let options = request.arguments()?;
        let inherited = wire::arguments(&process_env)?;
        Ok(async move { Repository::open(&dir, options, inherited, &call).await.map(RepositoryHandle) })
    })
}

#[napi]
impl RepositoryHandle {
    #[napi(catch_unwind)]
    pub fn locations(&self) -> Buffer {
        Reply::new(&self.0.locations()).into()
    }

    #[napi]
    pub fn head<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |repository, _: IgnoredAny, call| async move {
            Ok(Reply::new(&repository.head(&call).await?))
        })
    }

    #[napi]
    pub fn has_changes<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        reply_when_done(env, &self.0.scope, request, |options, call, done| {
            self.0.start_has_changes(options, &call, |found| done(found.map(|found| Reply::new(&found))));
        })
    }

    #[napi]
    pub fn status<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        reply_when_done(env, &self.0.scope, request, |options, call, done| {
            self.0.start_status(options, &call, done);
        })
    }

    #[napi]
    pub fn capture_snapshot<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(env, request, |repository, options, call| async move {
            let snapshot = repository.capture_snapshot(options, &call).await?;
            call.reading(move |_| Ok(snapshot.reply())).await
        })
    }

    #[napi]
    pub fn files<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.reply(
            env,
            request,
            |repository, options, call| async move { repository.files(options, &call).await },
        )
    }

    #[napi]
    pub fn ignore_matcher<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        later(env, &self.0.scope, || {
            let repository = self.0.clone();
            let options = request.arguments()?;
            let call = request.call(&self.0.scope)?;
            Ok(async move { repository.ignore_matcher(options, &call).await.map(MatcherHandle) })
        })
    }

    #[napi]
    pub fn diff<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        let range = request.arguments();
        self.read_in_json(env, request, |repository, options, call| {
            repository.diff(&range?, &options, call).map(FileDiff::reply)
        })
    }

    #[napi]
    pub fn log<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.read_in_json(env, request, |repository, options, call| {
            Ok(Reply::list(&repository.log(options, call)?))
        })
    }

    #[napi]
    pub fn read<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            revision: Text,
            path: Text,
        }
        when_done(env, &self.0.scope, request, |Arguments { revision, path }, call, done| {
            let read = move |repository: &Repository, call: &Call| repository.read(&revision, &path, call);
            self.0.clone().start_read(&call, read, |bytes| done(bytes.map(|bytes| bytes.map(Buffer::from))));
        })
    }

    #[napi]
    pub fn read_staged<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        when_done(env, &self.0.scope, request, |file, call, done| {
            let read = move |repository: &Repository, call: &Call| {
                repository::read_staged(&repository.repo, &file, call)
            };
            self.0.clone().start_read(&call, read, |bytes| done(bytes.map(|bytes| bytes.map(Buffer::from))));
        })
    }

    #[napi]
    pub fn resolve<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            revision: Text,
        }
        self.read_in_json(env, request, |repository, Arguments { revision }, call| {
            Ok(Reply::new(&repository.repo.find_commit(&revision, call)?))
        })
    }

    #[napi]
    pub fn compare<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            ours: Text,
            theirs: Text,
        }
        self.read_in_json(env, request, |repository, Arguments { ours, theirs }, call| {
            Ok(Reply::new(&repository::compare(&repository.repo, [&ours, &theirs], call)?))
        })
    }

    #[napi]
    pub fn config<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            key: Text,
        }
        self.read_in_json(env, request, |repository, Arguments { key }, call| {
            let value = repository.repo.config(call)?.value_of(&key)?;
            Ok(Reply::new(&value.map(|value| Text::from(redact(&value)))))
        })
    }

    #[napi]
    pub fn branches<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.read_in_json(env, request, |repository, BranchesOptions { remote }, call| {
            Ok(Reply::list(&repository.repo.branches(remote == Some(true), call)?))
        })
    }

    #[napi]
    pub fn default_branch<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.read_in_json(env, request, |repository, _: IgnoredAny, call| {
            Ok(Reply::new(&repository.default_branch(call)?))
        })
    }

    #[napi]
    pub fn remotes<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.read_in_json(env, request, |repository, _: IgnoredAny, call| {
            Ok(Reply::list(&repository.repo.remotes(call)?))
        })
    }

    #[napi]
    pub fn worktrees<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        self.read_in_json(env, request, |repository, _: IgnoredAny, call| {
            Ok(Reply::list(&repository.repo.worktrees(call)?))
        })
    }

    /// `patch` is JSON of its own, so that a large one is not decoded on the JavaScript thread.
    #[napi]
    pub fn apply<'env>(
        &self,
        env: &'env Env,
        request: &Request,
        patch: String,
    ) -> napi::Result<Object<'env>> {
        self.reply(env, request, |repository, options, call| {
            repository.write(call, Place::Held, move |repository, call| {
                Ok(repository.apply(&decode_patch(&patch)?.ok_or_else(no_patch)?, &options, call)?.reply())
            })
        })
    }

    #[napi]
    pub fn commit<'env>(
        &self,
        env: &'env Env,
        request: &Request,
        patch: String,
    ) -> napi::Result<Object<'env>> {
        self.reply(env, request, |repository, options, call| {
            repository.write(call, Place::Held, move |repository, call| {
                Ok(Reply::new(&repository.commit(&options, decode_patch(&patch)?.as_deref(), call)?))
            })
        })
    }

    #[napi]
    pub fn git<'env>(
        &self,
        env: &'env Env,
        request: &Request,
        process_env: String,
        input: Option<&[u8]>,
    ) -> napi::Result<Object<'env>> {
        later(env, &self.0.scope, move || {
            let read_only = request.arguments::<GitCallOptions>()?.read_only.unwrap_or(false);
            let output = self.0.clone().git(
                git_request(request, &process_env, input)?,
                read_only,
                request.call(&self.0.scope)?,
            );
            Ok(async { output.await.map(Report::from) })
        })
    }

    #[napi]
    pub fn close<'env>(&self, env: &'env Env, host: &Host) -> napi::Result<Object<'env>> {
        later(env, &host.scope, || {
            let closed = self.0.clone().close();
            Ok(async {
                closed.await;
                Ok(())
            })
        })
    }

    fn read_in_json<'env, O: DeserializeOwned + Send + 'static>(
        &self,
        env: &'env Env,
        request: &Request,
        read: impl FnOnce(&Repository, O, &Call) -> Result<Reply> + Send + 'static,
    ) -> napi::Result<Object<'env>> {
        reply_when_done(env, &self.0.scope, request, |options, call, done| {
            self.0.clone().start_read(&call, |repository, call| read(repository, options, call), done);
        })
    }

    fn reply<'env, O: DeserializeOwned, F: Future<Output = Result<Reply>> + Send + 'static>(
        &self,
        env: &'env Env,
        request: &Request,
        work: impl FnOnce(Arc<Repository>, O, Call) -> F,
    ) -> napi::Result<Object<'env>> {
        reply(env, &self.0.scope, request, |options, call| work(self.0.clone(), options, call))
    }
}

fn decode_patch(json: &str) -> Result<Option<Text>> {
    #[derive(Deserialize)]
    struct Arguments {
        patch: Option<TextWithNul>,
    }
    Ok(wire::arguments::<Arguments>(json)?.patch.map(|TextWithNul(patch)| patch))
}

fn no_patch() -> Error {
    Error::invalid("Invalid `patch`: expected a string.")
}
