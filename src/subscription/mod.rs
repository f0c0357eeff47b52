//! A watcher as JavaScript sees it: it joins what `watch` notices to what `status` computes.

mod outbox;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use outbox::Outbox;
use serde::Deserialize;
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use self::outbox::Event;
use crate::call::{Call, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Head;
use crate::repository::Repository;
use crate::status::StatusOptions;
use crate::watch::{Change, GitWatch};
use crate::wire::Amount;

const SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// Git writes the index and HEAD one after the other. This lets one status cover both.
const STATUS_DELAY: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchOptions {
    poll_ms: Option<Amount>,
}

pub struct Subscription {
    repository: Arc<Repository>,
    scope: Scope,
    watch: GitWatch,
    feed: Feed,
    /// Held while a status is computed, so that they are published in order.
    last_status: Mutex<Option<Arc<Vec<u8>>>>,
    status_wanted: AtomicBool,
}

struct Feed {
    outbox: Outbox,
    status_due: AtomicBool,
    status_wake: Notify,
}

impl Feed {
    fn report(&self, change: Change) {
        self.outbox.push(match change {
            Change::Head(head) => Event::Head(head),
            Change::Index => Event::Index,
            Change::Rescan(reason) => Event::Rescan(reason),
            Change::Degraded(reason) => Event::Degraded(reason),
            Change::StatusInput => {
                self.status_due.store(true, Ordering::SeqCst);
                return self.status_wake.notify_one();
            }
        });
    }
}

impl Subscription {
    pub async fn start(
        repository: Arc<Repository>,
        options: WatchOptions,
        outbox: Outbox,
        call: &Call,
    ) -> Result<(Arc<Self>, Head)> {
        let call = call.or_timeout(SETUP_TIMEOUT);
        let poll = options.poll_ms.map(Amount::millis);
        if poll.is_some_and(|interval| interval < Duration::from_millis(1)) {
            return Err(Error::invalid("Invalid `pollMs`: it must be 1 or more."));
        }
        let feed = Feed { outbox, status_due: false.into(), status_wake: Notify::new() };
        let (watch, head) =
            GitWatch::start(repository.worktree.clone(), poll, &call, &|change| feed.report(change)).await?;
        feed.outbox.start_from(head.clone());

        let scope = repository.scope.child();
        let subscription = Arc::new(Self {
            repository,
            scope,
            watch,
            feed,
            last_status: Mutex::default(),
            status_wanted: false.into(),
        });
        subscription.in_background(subscription.clone().follow_git());
        subscription.in_background(subscription.clone().follow_status());
        Ok((subscription, head))
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn outbox(&self) -> &Outbox {
        &self.feed.outbox
    }

    pub fn is_polling(&self) -> bool {
        self.watch.is_polling()
    }

    pub fn want_status(&self, wanted: bool) {
        self.status_wanted.store(wanted, Ordering::SeqCst);
    }

    /// Puts every change made before the call into the outbox.
    pub async fn flush(&self) -> Result<()> {
        self.catch_up().await?;
        self.publish_status().await
    }

    /// Work in the background ends when the scope closes, or with an error that closes it.
    fn in_background(self: &Arc<Self>, work: impl Future<Output = Result<()>> + Send + 'static) {
        let subscription = self.clone();
        self.scope.spawn(work, move |outcome| {
            subscription.report_failure(outcome);
            subscription.scope.close();
            subscription.outbox().push(Event::Ended);
        });
    }

    async fn follow_git(self: Arc<Self>) -> Result<()> {
        let mut last_failure = None;
        let outcome = loop {
            tokio::select! {
                () = self.scope.closed() => break Ok(()),
                () = self.watch.woken() => {}
            }
            match self.catch_up().await {
                Err(error) if error.code == Code::NotARepository => break Err(error),
                // Polling meets a lasting fault again and again.
                Err(error) if last_failure.as_ref() == Some(&error.message) => {}
                outcome => {
                    last_failure = outcome.as_ref().err().map(|error| error.message.clone());
                    self.report_failure(outcome);
                }
            }
        };
        self.watch.stop().await;
        outcome
    }

    async fn follow_status(self: Arc<Self>) -> Result<()> {
        let mut next_allowed = Instant::now();
        loop {
            let due = async {
                self.feed.status_wake.notified().await;
                tokio::time::sleep_until(next_allowed.max(Instant::now() + STATUS_DELAY)).await;
            };
            tokio::select! {
                () = self.scope.closed() => return Ok(()),
                () = due => {}
            }
            let started = Instant::now();
            match self.publish_status().await {
                // `follow_git` reports that one, once.
                Err(error) if error.code == Code::NotARepository => {}
                outcome => self.report_failure(outcome),
            }
            // Under constant change, scanning takes at most half the time.
            next_allowed = Instant::now() + started.elapsed();
        }
    }

    fn report_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome
            && !self.scope.is_closed()
        {
            self.outbox().push(Event::Error(error));
        }
    }

    async fn catch_up(&self) -> Result<()> {
        self.watch.catch_up(&self.scope.call(), &|change| self.feed.report(change)).await
    }

    async fn publish_status(&self) -> Result<()> {
        let mut last = self.last_status.lock().await;
        if !self.feed.status_due.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        if !self.status_wanted.load(Ordering::SeqCst) {
            *last = None;
            return Ok(());
        }
        let call = self.scope.call();
        let status = self.repository.status(StatusOptions::default(), &call).await;
        // After a failure the status is still owed, to the next change or flush.
        let status = status.inspect_err(|_| self.feed.status_due.store(true, Ordering::SeqCst))?;
        let encoded = Arc::new(call.blocking(move || status.reply().into_bytes()).await?);
        if last.as_ref() != Some(&encoded) {
            self.outbox().push(Event::Status(last.insert(encoded).clone()));
        }
        Ok(())
    }
}
