//! One JavaScript environment: the main thread or a worker.

use napi::Env;
use napi_derive::napi;

use super::outcome::{Outcome, now};
use crate::call::Scope;
use crate::error::{Code, Error};

#[napi]
pub struct Host {
    pub(super) scope: Scope,
}

#[napi]
pub fn create_host(env: Env) -> Outcome<Host> {
    now(|| {
        let scope = Scope::host()?;
        let hook = env.add_env_cleanup_hook(scope.clone(), |scope| exit(&scope));
        hook.map_err(|cause| Error::new(Code::Internal, cause.to_string()))?;
        Ok(Host { scope })
    })
}

#[napi]
impl Host {
    /// For `process.exit()`, which runs no cleanup hook.
    #[napi(catch_unwind)]
    pub fn exit(&self) {
        exit(&self.scope);
    }
}

fn exit(scope: &Scope) {
    scope.exit();
    #[cfg(unix)]
    crate::process::dismiss_idle_guardian();
}
