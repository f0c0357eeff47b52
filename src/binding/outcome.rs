//! Results on their way to JavaScript. A failure is a value, because napi drops an error's own fields.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::Env;
use napi::bindgen_prelude::{Buffer, BufferSlice, Object, ToNapiValue};
use napi_derive::napi;
use serde::de::DeserializeOwned;

use super::request::Request;
use crate::call::{Call, Scope};
use crate::error::{Error, Result};
use crate::process::Output;
use crate::wire::Reply;

pub struct Outcome<T>(Result<T>);

/// A JSON reply with what a program wrote: a run's result, or any failure.
#[napi(object, object_from_js = false)]
pub struct Report {
    pub failed: bool,
    pub reply: Buffer,
    pub stdout: Option<Buffer>,
    pub stderr: Option<Buffer>,
}

impl From<Output> for Report {
    fn from(output: Output) -> Self {
        let stdout = Some(output.streams.stdout.into());
        let stderr = Some(output.streams.stderr.into());
        Self { failed: false, reply: Reply::new(&output.exit).into(), stdout, stderr }
    }
}

impl From<Error> for Report {
    fn from(mut error: Error) -> Self {
        let (stdout, stderr) =
            error.streams.take().map(|streams| (streams.stdout.into(), streams.stderr.into())).unzip();
        Self { failed: true, reply: Reply::new(&error).into(), stdout, stderr }
    }
}

impl From<Reply> for Buffer {
    fn from(reply: Reply) -> Self {
        reply.into_bytes().into()
    }
}

impl<T: ToNapiValue> ToNapiValue for Outcome<T> {
    unsafe fn to_napi_value(env: napi::sys::napi_env, outcome: Self) -> napi::Result<napi::sys::napi_value> {
        // SAFETY: the caller's guarantee about `env` is passed straight on.
        unsafe {
            match outcome.0 {
                Ok(value) => T::to_napi_value(env, value),
                Err(error) => Report::to_napi_value(env, error.into()),
            }
        }
    }
}

/// Bytes that JavaScript gets a copy of. It frees its own buffers sooner than borrowed ones, which matters in a stream.
pub struct Copied(pub Vec<u8>);

impl ToNapiValue for Copied {
    unsafe fn to_napi_value(env: napi::sys::napi_env, bytes: Self) -> napi::Result<napi::sys::napi_value> {
        let buffer = BufferSlice::copy_from(&Env::from_raw(env), bytes.0)?;
        // SAFETY: the caller's guarantee about `env` is passed straight on.
        unsafe { BufferSlice::to_napi_value(env, buffer) }
    }
}

pub fn now<T>(work: impl FnOnce() -> Result<T>) -> Outcome<T> {
    Outcome(
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref()))),
    )
}

/// A promise of the outcome. `begin` runs at once, on the JavaScript thread; its future runs in `scope`.
pub fn later<'env, T, F>(
    env: &'env Env,
    scope: &Scope,
    begin: impl FnOnce() -> Result<F>,
) -> napi::Result<Object<'env>>
where
    T: ToNapiValue + Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let (deferred, promise) = env.create_deferred()?;
    let Outcome(work) = now(begin);
    scope.spawn(async { work?.await }, |result| deferred.resolve(|_| Ok(Outcome(result))));
    Ok(promise)
}

/// `later`, for a call that takes its arguments as `O` and answers in JSON.
pub fn reply<'env, O: DeserializeOwned, F: Future<Output = Result<Reply>> + Send + 'static>(
    env: &'env Env,
    scope: &Scope,
    request: &Request,
    work: impl FnOnce(O, Call) -> F,
) -> napi::Result<Object<'env>> {
    later(env, scope, || {
        let reply = work(request.arguments()?, request.call(scope)?);
        Ok(async { reply.await.map(Buffer::from) })
    })
}

/// As `reply`, for work that hands over its outcome itself.
pub fn reply_when_done<'env, O: DeserializeOwned>(
    env: &'env Env,
    scope: &Scope,
    request: &Request,
    start: impl FnOnce(O, Call, Box<dyn FnOnce(Result<Reply>) + Send>),
) -> napi::Result<Object<'env>> {
    when_done(env, scope, request, |options, call, done| {
        start(options, call, Box::new(|reply| done(reply.map(Buffer::from))));
    })
}

/// As `reply_when_done`, for an outcome of any type.
pub fn when_done<'env, O: DeserializeOwned, T: ToNapiValue + Send + 'static>(
    env: &'env Env,
    scope: &Scope,
    request: &Request,
    start: impl FnOnce(O, Call, Box<dyn FnOnce(Result<T>) + Send>),
) -> napi::Result<Object<'env>> {
    let (deferred, promise) = env.create_deferred()?;
    let done: Box<dyn FnOnce(_) + Send> =
        Box::new(|outcome: Result<T>| deferred.resolve(|_| Ok(Outcome(outcome))));
    match now(|| Ok((request.arguments()?, request.call(scope)?))).0 {
        Ok((options, call)) => start(options, call, done),
        Err(error) => done(Err(error)),
    }
    Ok(promise)
}
