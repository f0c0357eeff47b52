//! A watcher's work-tree half: batches of file events, and marks.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::outbox::Event;
use super::{Subscription, Trouble};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::watch::{Change, ChangedSince, Depth, FALLBACK_POLL, TreeWatch};
use crate::wire::Reply;

/// The wait before reading events, since one save gives several: truncate, write, close.
const WRITE_SETTLING: Duration = Duration::from_millis(2);
/// The longer wait after a file comes or goes, since an editor that saves by rename makes temporary files.
const RENAME_SETTLING: Duration = Duration::from_millis(20);
const BATCH_INTERVAL: Duration = Duration::from_millis(50);
/// After a fall back to polling, the pause between polls is at least this many times as long as the last poll took.
const POLL_REST: u32 = 4;

impl Subscription {
    pub async fn mark(&self) -> Result<String> {
        self.require_tree()?.mark(&self.scope.call()).await
    }

    pub async fn changed_since(&self, mark: String) -> Result<ChangedSince> {
        self.require_tree()?.changed_since(mark, &self.scope.call()).await
    }

    fn require_tree(&self) -> Result<&Arc<TreeWatch>> {
        self.scope.call().check()?;
        let missing = || {
            Error::new(Code::Unsupported, "Marks need the work tree watched. Call watch({ worktree: true }).")
        };
        self.tree.as_ref().ok_or_else(missing)
    }

    pub(super) async fn flush_files(&self, tree: &Arc<TreeWatch>) -> Result<()> {
        let call = self.scope.call();
        tree.catch_up(Depth::Everything, &call).await?;
        self.publish_files(tree, true, &call).await.map(drop)
    }

    pub(super) async fn follow_files(
        self: Arc<Self>,
        tree: Arc<TreeWatch>,
        poll: Option<Duration>,
    ) -> Result<()> {
        let mut trouble = Trouble::default();
        let mut next_batch = Instant::now();
        let mut rest = Duration::ZERO;
        loop {
            let due = async {
                tree.woken(poll.unwrap_or(FALLBACK_POLL.max(rest))).await;
                tokio::time::sleep_until(next_batch.max(Instant::now() + WRITE_SETTLING)).await;
            };
            tokio::select! {
                () = self.scope.closed() => break,
                () = due => {}
            }
            let started = Instant::now();
            let outcome = self.next_batch(&tree).await;
            rest = started.elapsed() * POLL_REST;
            match outcome {
                // The tracker has panicked or been stopped, so no later batch can succeed.
                Err(error) if matches!(error.code, Code::Internal | Code::Closed) => {
                    tree.stop().await;
                    return Err(error);
                }
                Ok(true) => next_batch = Instant::now() + BATCH_INTERVAL,
                outcome => self.report_once(&mut trouble, outcome.map(drop)),
            }
        }
        tree.stop().await;
        Ok(())
    }

    /// Returns whether a batch went out or is being held back.
    async fn next_batch(&self, tree: &Arc<TreeWatch>) -> Result<bool> {
        let call = self.scope.call();
        if tree.catch_up(Depth::Arrived, &call).await? && !tree.is_polling() {
            call.wait(tokio::time::sleep(RENAME_SETTLING)).await?;
            tree.catch_up(Depth::Arrived, &call).await?;
        }
        // While JavaScript has not taken the last batch, the next one merges in Rust.
        let is_behind = self.outbox().holds_files();
        if is_behind {
            tree.wake();
        }
        Ok(self.publish_files(tree, !is_behind, &call).await? || is_behind)
    }

    async fn publish_files(&self, tree: &Arc<TreeWatch>, with_files: bool, call: &Call) -> Result<bool> {
        // The lock is held until the batch is in the outbox, so that a flush cannot overtake it.
        let mut last_dirtied = self.last_dirtied.lock().await;
        let news = tree.take_news(with_files, call).await?;
        let any_files = !news.files.is_empty();
        if any_files {
            self.outbox()
                .push(Event::Files(call.blocking(move || Reply::list(&news.files).into_bytes()).await?));
        }
        let dirtied = std::mem::replace(&mut *last_dirtied, news.last_dirtied) != news.last_dirtied;
        for change in news.notices.into_iter().chain(dirtied.then_some(Change::StatusInput)) {
            self.feed.report(change);
        }
        Ok(any_files)
    }
}
