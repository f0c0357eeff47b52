//! A watcher handle. Rust only says that events are waiting, and JavaScript takes them when it is ready.

use std::sync::Arc;

use napi::bindgen_prelude::{Buffer, Object};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};
use napi_derive::napi;
use serde::Deserialize;

use super::host::Host;
use super::outcome::later;
use super::repository::RepositoryHandle;
use super::request::Request;
use crate::call::Call;
use crate::git::Head;
use crate::path;
use crate::subscription::{Folder, Outbox, Subscription};
use crate::text::Text;
use crate::wire::{self, Reply};

/// The callback is weak, so that JavaScript alone decides whether a watcher keeps the process alive.
type WakeListener = ThreadsafeFunction<(), (), (), Status, false, true>;

#[napi]
pub struct WatcherHandle {
    subscription: Arc<Subscription>,
    first_head: Head,
}

#[napi]
pub fn watch<'env>(
    env: &'env Env,
    repository: &RepositoryHandle,
    request: &Request,
    wake_listener: WakeListener,
) -> napi::Result<Object<'env>> {
    later(env, &repository.0.scope, || {
        let call = request.call(&repository.0.scope)?;
        let options = request.arguments()?;
        let repository = repository.0.clone();
        Ok(async move {
            Subscription::of_repository(repository, options, outbox(wake_listener), &call)
                .await
                .map(WatcherHandle::new)
        })
    })
}

#[napi]
pub fn watch_folder<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
    wake_listener: WakeListener,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    struct Arguments {
        folder: Text,
    }
    later(env, &host.scope, move || {
        let folder = path::absolute("folder", &request.arguments::<Arguments>()?.folder)?;
        let (options, git, inherited) =
            (request.arguments()?, request.arguments()?, wire::arguments(&process_env)?);
        let call = request.call(&host.scope.child().reading_from(&folder))?;
        let open = move |call: &Call| Folder::open(&folder, git, inherited, call);
        Ok(async move {
            Subscription::of_folder(open, options, outbox(wake_listener), &call).await.map(WatcherHandle::new)
        })
    })
}

fn outbox(wake_listener: WakeListener) -> Outbox {
    Outbox::new(move || {
        wake_listener.call((), ThreadsafeFunctionCallMode::NonBlocking);
    })
}

impl WatcherHandle {
    fn new((subscription, first_head): (Arc<Subscription>, Head)) -> Self {
        Self { subscription, first_head }
    }
}

#[napi]
impl WatcherHandle {
    #[napi(catch_unwind)]
    pub fn first_head(&self) -> Buffer {
        Reply::new(&self.first_head).into()
    }

    #[napi(catch_unwind)]
    pub fn is_polling(&self) -> bool {
        self.subscription.is_polling()
    }

    #[napi(catch_unwind)]
    pub fn want_status(&self, wanted: bool) {
        self.subscription.want_status(wanted);
    }

    #[napi(catch_unwind)]
    pub fn take_events(&self) -> Vec<(&'static str, Buffer)> {
        self.subscription
            .outbox()
            .take()
            .into_iter()
            .map(|(name, argument)| (name, argument.into()))
            .collect()
    }

    #[napi]
    pub fn flush<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        let subscription = self.subscription.clone();
        later(env, self.subscription.scope(), || Ok(async move { subscription.flush().await }))
    }

    #[napi]
    pub fn mark<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        let subscription = self.subscription.clone();
        later(env, self.subscription.scope(), || Ok(async move { subscription.mark().await }))
    }

    #[napi]
    pub fn changed_since<'env>(&self, env: &'env Env, request: &Request) -> napi::Result<Object<'env>> {
        #[derive(Deserialize)]
        struct Arguments {
            mark: String,
        }
        later(env, self.subscription.scope(), || {
            let subscription = self.subscription.clone();
            let Arguments { mark } = request.arguments()?;
            Ok(
                async move { subscription.changed_since(mark).await.map(|changed| Buffer::from(changed.reply())) },
            )
        })
    }

    #[napi]
    pub fn close<'env>(&self, env: &'env Env, host: &Host) -> napi::Result<Object<'env>> {
        let scope = self.subscription.scope().clone();
        scope.close();
        later(env, &host.scope, || {
            Ok(async move {
                scope.finished().await;
                Ok(())
            })
        })
    }
}
