//! Publishes the work tree's file events, in batches.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use super::outbox::Event;
use super::reporter::{LastError, Reporter};
use crate::call::{Call, Scope};
use crate::error::{Code, Result};
use crate::watch::{Depth, FALLBACK_POLL, TreeListener};
use crate::wire::Reply;

/// The wait before reading events, since one save gives several: truncate, write, close.
const WRITE_SETTLING: Duration = Duration::from_millis(2);
/// The longer wait after a file comes or goes, since an editor that saves by rename makes temporary files.
const RENAME_SETTLING: Duration = Duration::from_millis(20);
const BATCH_INTERVAL: Duration = Duration::from_millis(50);
/// After a fall back to polling, the pause between polls is at least this many times as long as the last poll took.
const POLL_REST: u32 = 4;

pub struct FileEvents {
    pub tree: TreeListener,
    /// Told of any event in the tree, that of a new `.git` included.
    pub stirred: Notify,
    reporter: Arc<Reporter>,
    scope: Scope,
    /// Held until a batch is in the outbox, so that a flush cannot overtake it.
    publishing: Mutex<()>,
}

impl FileEvents {
    pub fn new(tree: TreeListener, reporter: Arc<Reporter>, scope: Scope) -> Self {
        Self { tree, stirred: Notify::new(), reporter, scope, publishing: Mutex::default() }
    }

    /// Puts every change made before the call into the outbox.
    pub async fn flush(&self) -> Result<()> {
        let call = self.scope.call();
        self.tree.catch_up(Depth::Everything, &call).await?;
        self.publish_files(true, &call).await.map(drop)
    }

    /// Publishes batches until the scope closes.
    pub async fn follow(self: Arc<Self>, poll: Option<Duration>) -> Result<()> {
        let mut last_error = LastError::default();
        let mut next_batch = Instant::now();
        let mut rest = Duration::ZERO;
        loop {
            let due = async {
                self.tree.woken(poll.unwrap_or(FALLBACK_POLL.max(rest))).await;
                tokio::time::sleep_until(next_batch.max(Instant::now() + WRITE_SETTLING)).await;
            };
            tokio::select! {
                () = self.scope.closed() => break,
                () = due => {}
            }
            self.stirred.notify_one();
            let started = Instant::now();
            let outcome = self.next_batch().await;
            rest = started.elapsed() * POLL_REST;
            match outcome {
                // The tracker has panicked or been stopped, so no later batch can succeed.
                Err(error) if matches!(error.code, Code::Internal | Code::Closed) => {
                    self.tree.stop().await;
                    return Err(error);
                }
                Ok(true) => next_batch = Instant::now() + BATCH_INTERVAL,
                outcome => self.reporter.report_once(&mut last_error, outcome.map(drop)),
            }
        }
        self.tree.stop().await;
        Ok(())
    }

    /// Returns whether a batch went out or is being held back.
    async fn next_batch(&self) -> Result<bool> {
        let call = self.scope.call();
        if self.tree.catch_up(Depth::Arrived, &call).await? && !self.tree.is_polling() {
            call.wait(tokio::time::sleep(RENAME_SETTLING)).await?;
            self.tree.catch_up(Depth::Arrived, &call).await?;
        }
        // While JavaScript has not taken the last batch, the next one merges in Rust.
        let is_behind = self.reporter.outbox.holds_files();
        if is_behind {
            self.tree.wake();
        }
        Ok(self.publish_files(!is_behind, &call).await? || is_behind)
    }

    async fn publish_files(&self, with_files: bool, call: &Call) -> Result<bool> {
        let _in_order = self.publishing.lock().await;
        let pending = self.tree.take_events(with_files, call).await?;
        let any_files = !pending.files.is_empty();
        if any_files {
            self.reporter
                .outbox
                .push(Event::Files(call.blocking(move || Reply::list(&pending.files).into_bytes()).await?));
        }
        for change in pending.notices {
            self.reporter.report(change);
        }
        Ok(any_files)
    }
}
