//! Turns what a watcher's background tasks find, and their errors, into events in the outbox.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use super::outbox::{Event, Outbox};
use crate::call::Scope;
use crate::error::{Code, Result};
use crate::watch::WatchEvent;

/// The message of a background task's last error. Polling meets a lasting fault on every round, but reports it once.
#[derive(Default)]
pub struct LastError(Option<String>);

pub struct Reporter {
    scope: Scope,
    pub outbox: Outbox,
    /// Whether the status may have changed since it was last published.
    pub status_due: AtomicBool,
    pub status_wake: Notify,
    /// Whether `degraded` was emitted. The git watch and the tree watch can both fail for one reason, which is reported
    /// once.
    degraded: AtomicBool,
}

impl Reporter {
    /// Errors are reported only until `scope` closes.
    pub fn new(outbox: Outbox, scope: Scope) -> Self {
        Self { scope, outbox, status_due: false.into(), status_wake: Notify::new(), degraded: false.into() }
    }

    pub fn report(&self, change: WatchEvent) {
        self.outbox.push(match change {
            WatchEvent::Head(head) => Event::Head(head),
            WatchEvent::Index => Event::Index,
            WatchEvent::Refs => Event::Refs,
            WatchEvent::Rescan(reason) => Event::Rescan(reason),
            WatchEvent::Degraded(_) if self.degraded.swap(true, Ordering::SeqCst) => return,
            WatchEvent::Degraded(reason) => Event::Degraded(reason),
            WatchEvent::StatusInput => {
                self.status_due.store(true, Ordering::SeqCst);
                return self.status_wake.notify_one();
            }
        });
    }

    pub fn report_once(&self, last_error: &mut LastError, outcome: Result<()>) {
        let last =
            std::mem::replace(&mut last_error.0, outcome.as_ref().err().map(|error| error.message.clone()));
        // A deleted repository is for `follow_git` to report, as the watcher's end.
        if last != last_error.0 && !outcome.as_ref().is_err_and(|error| error.code == Code::NotARepository) {
            self.report_failure(outcome);
        }
    }

    pub fn report_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome
            && !self.scope.is_closed()
        {
            self.outbox.push(Event::Error(error));
        }
    }
}
