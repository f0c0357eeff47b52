//! One call as JavaScript has made it.

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::call::{Call, Scope, SharedTrace, lock};
use crate::error::Result;
use crate::wire::{self, Reply};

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
