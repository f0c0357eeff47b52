//! Streaming children, and the reaper.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::Deserialize;

use super::functions::command;
use super::host::Host;
use super::outcome::{Copied, later};
use super::request::Request;
use crate::call::Scope;
use crate::error::Result;
use crate::process::{self, Outlet, ReapOptions, Stdin, Streaming};
use crate::wire::{self, Reply};

#[napi]
pub struct ChildHandle {
    child: Arc<Streaming>,
    scope: Scope,
}

#[derive(Deserialize)]
pub(super) struct SpawnOptions {
    stdin: Option<Stdin>,
}

#[napi]
pub fn spawn<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let scope = host.scope.clone();
        let SpawnOptions { stdin } = request.arguments()?;
        let (command, capture) = command(request, &process_env, None)?;
        let started = Streaming::spawn(command, stdin.unwrap_or(Stdin::Ignore), capture.grace, call);
        Ok(async { Ok(ChildHandle { child: started.await?, scope }) })
    })
}

#[napi]
pub fn reap<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
) -> napi::Result<Object<'env>> {
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let inherited = wire::arguments(&process_env)?;
        let request = request.arguments::<ReapOptions>()?.request(std::time::Duration::ZERO)?;
        Ok(async move { Ok(Buffer::from(Reply::new(&process::reap(request, inherited, &call).await?))) })
    })
}

#[napi]
impl ChildHandle {
    #[napi(catch_unwind)]
    pub fn pid(&self) -> u32 {
        self.child.pid
    }

    #[napi]
    pub fn read<'env>(&self, env: &'env Env, fd: u32) -> napi::Result<Object<'env>> {
        self.later(env, |child| async move { Ok(outlet(&child, fd).read().await.map(Copied)) })
    }

    #[napi(catch_unwind)]
    pub fn close_output(&self, fd: u32) {
        outlet(&self.child, fd).close();
    }

    #[napi]
    pub fn write<'env>(&self, env: &'env Env, bytes: &[u8]) -> napi::Result<Object<'env>> {
        let bytes = bytes.to_vec();
        self.later(env, |child| async move { child.write(&bytes).await })
    }

    #[napi]
    pub fn end_input<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        self.later(env, |child| async move {
            child.end_input().await;
            Ok(())
        })
    }

    #[napi]
    pub fn wait<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        self.later(env, |child| async move { Ok(Buffer::from(Reply::new(&child.wait().await?))) })
    }

    #[napi]
    pub fn stop<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        self.later(env, |child| async move { Ok(Buffer::from(Reply::new(&child.stop().await))) })
    }

    fn later<'env, T, F>(
        &self,
        env: &'env Env,
        work: impl FnOnce(Arc<Streaming>) -> F,
    ) -> napi::Result<Object<'env>>
    where
        T: napi::bindgen_prelude::ToNapiValue + Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        later(env, &self.scope, || Ok(work(self.child.clone())))
    }
}

fn outlet(child: &Streaming, fd: u32) -> &Outlet {
    if fd == 1 { &child.stdout } else { &child.stderr }
}
