//! One JavaScript environment, the main thread or a worker, and the calls that it makes.

use napi::Env;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::outcome::{Outcome, now};
use crate::call::{Call, Scope, SharedTrace, lock};
use crate::error::{Code, Error, Result};
use crate::wire::{self, Reply};

#[napi]
pub struct Host {
    pub(super) scope: Scope,
}

#[napi]
pub fn create_host(env: Env) -> Outcome<Host> {
    now(|| {
        let scope = Scope::host()?;
        let hook = env.add_env_cleanup_hook(scope.clone(), |scope| scope.exit());
        hook.map_err(|cause| Error::new(Code::Internal, cause.to_string()))?;
        Ok(Host { scope })
    })
}

#[napi]
impl Host {
    /// For `process.exit()`, which runs no cleanup hook.
    #[napi(catch_unwind)]
    pub fn exit(&self) {
        self.scope.exit();
    }
}

/// A call's arguments, and the means to abort it. The steps of a one-shot call share one, and so its timeout.
#[napi]
pub struct Request {
    json: String,
    aborted: CancellationToken,
    made: Instant,
    trace: SharedTrace,
}

#[napi]
impl Request {
    #[napi(constructor)]
    pub fn new(json: String) -> Self {
        Self { json, aborted: CancellationToken::new(), made: Instant::now(), trace: SharedTrace::default() }
    }

    #[napi(catch_unwind)]
    pub fn abort(&self) {
        self.aborted.cancel();
    }

    /// How the call read the work tree, if it did.
    #[napi(catch_unwind)]
    pub fn trace(&self) -> Buffer {
        Reply::new(&*lock(&self.trace)).into()
    }
}

impl Request {
    pub(super) fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        wire::arguments(&self.json)
    }

    pub(super) fn call(&self, scope: &Scope) -> Result<Call> {
        let call = Call::new(scope, self.aborted.clone(), self.arguments()?, self.made)
            .tracing_to(self.trace.clone());
        call.check().map(|()| call)
    }
}
