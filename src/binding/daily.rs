//! A repository's daily calls, by their names in JavaScript.

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::outcome::later;
use super::repository::RepositoryHandle;
use super::request::Request;
use crate::daily::{self, Context};
use crate::error::{Error, Result};
use crate::outcome::{Outcome, StepResult};
use crate::repository::Place;
use crate::wire::Reply;

type Work = Box<dyn FnOnce(Context<'_>) -> StepResult<Outcome> + Send>;

fn with_options<O: DeserializeOwned + Send + 'static>(
    request: &Request,
    work: impl FnOnce(Context<'_>, &O) -> StepResult<Outcome> + Send + 'static,
) -> Result<Work> {
    let options = request.arguments()?;
    Ok(Box::new(move |context| work(context, &options)))
}

fn work_of(name: &str, request: &Request) -> Result<(Work, Place)> {
    let work = match name {
        "stage" => with_options(request, daily::stage),
        "unstage" => with_options(request, daily::unstage),
        "discard" => with_options(request, daily::discard),
        "switch" => with_options(request, daily::switch),
        "createBranch" => with_options(request, daily::create_branch),
        "deleteBranch" => with_options(request, daily::delete_branch),
        "merge" => with_options(request, daily::merge),
        "continue" => with_options(request, |context, _: &IgnoredAny| daily::resume(context)),
        "abort" => with_options(request, |context, _: &IgnoredAny| daily::abort(context)),
        "fetch" => with_options(request, daily::fetch),
        "pull" => with_options(request, daily::pull),
        "push" => with_options(request, daily::push),
        "addWorktree" => {
            let set_up = request.arguments()?;
            with_options(request, move |context, options| daily::add_worktree(context, options, &set_up))
        }
        "removeWorktree" => with_options(request, daily::remove_worktree),
        _ => Err(Error::invalid(format!("There is no call named {name}."))),
    };
    Ok((work?, if name == "fetch" { Place::Freed } else { Place::Held }))
}

#[napi]
pub fn daily<'env>(
    env: &'env Env,
    repository: &RepositoryHandle,
    name: String,
    request: &Request,
) -> napi::Result<Object<'env>> {
    later(env, &repository.0.scope, move || {
        let (work, place) = work_of(&name, request)?;
        let call = request.call(&repository.0.scope)?;
        let outcome =
            repository.0.clone().write(call, place, |repository, call| repository.daily(call, work));
        Ok(async { outcome.await.map(|outcome| Buffer::from(Reply::new(&outcome))) })
    })
}
