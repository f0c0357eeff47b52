//! One JavaScript environment, the main thread or a worker, and the calls that it makes.

use napi::Env;
use napi_derive::napi;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::outcome::{Outcome, now};
use crate::call::{Call, Scope};
use crate::error::{Code, Error, Result};
use crate::wire;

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
}

#[napi]
impl Request {
    #[napi(constructor)]
    pub fn new(json: String) -> Self {
        Self { json, aborted: CancellationToken::new(), made: Instant::now() }
    }

    #[napi(catch_unwind)]
    pub fn abort(&self) {
        self.aborted.cancel();
    }
}

impl Request {
    pub(super) fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        wire::arguments(&self.json)
    }

    pub(super) fn call(&self, scope: &Scope) -> Result<Call> {
        let call = Call::new(scope, self.aborted.clone(), self.arguments()?, self.made);
        call.check().map(|()| call)
    }
}
