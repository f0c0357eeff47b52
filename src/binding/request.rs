//! One call as JavaScript has made it.

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::call::{Call, Scope, SharedTrace, Transfers, lock};
use crate::error::Result;
use crate::wire::{self, Reply};

/// A call's arguments, and the means to abort it. The steps of a one-shot call share one, and so its timeout.
#[napi]
pub struct Request {
    json: String,
    aborted: CancellationToken,
    made: Instant,
    trace: SharedTrace,
    transfers: Option<Transfers>,
}

#[napi]
impl Request {
    #[napi(constructor)]
    pub fn new(json: String) -> Self {
        Self {
            json,
            aborted: CancellationToken::new(),
            made: Instant::now(),
            trace: SharedTrace::default(),
            transfers: None,
        }
    }

    #[napi(catch_unwind)]
    pub fn abort(&self) {
        self.aborted.cancel();
    }

    /// Has the call record its progress. It comes before the call starts.
    #[napi(catch_unwind)]
    pub fn want_progress(&mut self) {
        self.transfers = Some(Transfers::default());
    }

    #[napi(catch_unwind)]
    pub fn take_progress(&self) -> Buffer {
        Reply::list(
            &self.transfers.as_ref().map(|waiting| std::mem::take(&mut *lock(waiting))).unwrap_or_default(),
        )
        .into()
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
            .tracing_to(self.trace.clone())
            .reporting_to(self.transfers.clone());
        call.check().map(|()| call)
    }
}
