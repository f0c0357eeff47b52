//! Auditing a repository.

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::Deserialize;

use super::host::Host;
use super::outcome::{Outcome, now, reply};
use super::request::Request;
use crate::text::Text;
use crate::wire::{self, Reply};
use crate::{audit, path};

#[napi]
pub fn capture_state<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    struct Arguments {
        dir: Text,
    }
    let dir = request.arguments().and_then(|Arguments { dir }| path::absolute("dir", &dir));
    reply(env, &host.scope, request, |options, call| async move {
        audit::capture_state(dir?, options, wire::arguments(&process_env)?, &call).await
    })
}

#[napi]
pub fn compare_states<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
    states: String,
) -> napi::Result<Object<'env>> {
    reply(env, &host.scope, request, |options, call| async move {
        audit::compare_states(states, options, wire::arguments(&process_env)?, &call).await
    })
}

#[napi]
pub fn judge(request: &Request) -> Outcome<Buffer> {
    now(|| Ok(Reply::new(&audit::judge(&request.arguments()?)).into()))
}

#[napi]
pub fn find_conflicts(request: &Request) -> Outcome<Buffer> {
    now(|| Ok(Reply::new(&audit::find_conflicts(&request.arguments()?)).into()))
}
