//! Watching the work tree's files.

mod allowance;
mod coverage;
mod directories;
mod journal;
mod listing;
mod source;
mod tracker;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use journal::{ChangedSince, FileChange, FileEvent};
use tokio::sync::Notify;
pub use tracker::Depth;

use self::coverage::Coverage;
use self::directories::Directories;
use self::tracker::Tracker;
use super::Change;
use crate::call::{Call, Scope, lock};
use crate::error::{Error, Result};
use crate::git::{Index, Worktree};
use crate::ignore::Matcher;
use crate::text::Text;

pub struct TreeWatch {
    worktree: Arc<Worktree>,
    /// Locked on blocking threads only. `None` once stopped.
    tracker: Arc<Mutex<Option<Tracker>>>,
    wake: Arc<Notify>,
    polling: AtomicBool,
    has_barrier: AtomicBool,
    reloading: tokio::sync::Mutex<()>,
}

/// Proof that, but for `dirty`, nothing in the work tree that matters to git has changed since an earlier `time`.
pub struct Sighting {
    pub time: u64,
    /// Paths, each with all under it. The root among them means that anything may have changed.
    pub dirty: Vec<Text>,
    /// `None` if the watches lag behind the index or the rules, and so prove nothing until `follow_rules`.
    pub index: Option<Arc<Index>>,
    /// Two sightings that have an index and agree on this saw the same indexes, config and shared ignore files.
    pub epoch: u64,
    /// The top repository, then the submodules that are checked out.
    pub worktrees: Vec<Arc<Worktree>>,
    /// The directories that are repositories, submodules included.
    pub nested: Vec<Text>,
}

/// What there is to tell the listeners.
pub struct News {
    pub notices: Vec<Change>,
    pub files: Vec<FileEvent>,
    /// Grows whenever the status may have changed.
    pub last_dirtied: u64,
}

impl TreeWatch {
    /// Resolves once no later change can be missed. Its walks end early only when `scope` closes.
    pub async fn start(
        worktree: Arc<Worktree>,
        quiet: Matcher,
        use_events: bool,
        scope: &Scope,
        call: &Call,
    ) -> Result<Self> {
        let coverage = Coverage::load(&worktree, Vec::new(), call).await?;
        let wake = Arc::new(Notify::new());
        let start = {
            let (worktree, wake) = (worktree.clone(), wake.clone());
            let tree = Directories::new(worktree.root.clone(), coverage, quiet, scope.clone());
            move || Tracker::start(worktree, tree, use_events, wake)
        };
        let tracker = call.blocking(start).await?;
        let (polling, has_barrier) =
            (tracker.tree.source.is_none().into(), tracker.tree.has_barrier().into());
        // For any notice, and for an index that changed during the walk.
        wake.notify_one();
        Ok(Self {
            worktree,
            tracker: Arc::new(Mutex::new(Some(tracker))),
            wake,
            polling,
            has_barrier,
            reloading: tokio::sync::Mutex::default(),
        })
    }

    pub fn is_polling(&self) -> bool {
        self.polling.load(Ordering::SeqCst)
    }

    /// Resolves when there may be news, or after `poll` if there are no events to go by.
    pub async fn woken(&self, poll: Duration) {
        tokio::select! {
            () = self.wake.notified() => {}
            () = tokio::time::sleep(poll), if self.is_polling() => {}
        }
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Moves the watches after a change to the index, the config or the shared ignore files.
    pub async fn follow_rules(&self, call: &Call) -> Result<()> {
        let _one_at_a_time = call.wait(self.reloading.lock()).await?;
        let outdated = |tracker: &mut Tracker| {
            (!tracker.tree.coverage.is_current()).then(|| tracker.tree.coverage.repositories())
        };
        let Some(known) = self.with(call, outdated).await? else { return Ok(()) };
        let coverage = Coverage::load(&self.worktree, known, call).await?;
        self.with(call, |tracker| tracker.replace_coverage(coverage)).await?;
        self.wake();
        Ok(())
    }

    /// Returns whether a file came or went, which may be half of an editor's save.
    pub async fn catch_up(&self, depth: Depth, call: &Call) -> Result<bool> {
        self.follow_rules(call).await?;
        self.with(call, move |tracker| {
            tracker.catch_up(depth);
            tracker.tree.journal.has_arrivals_or_departures()
        })
        .await
    }

    /// Without `with_files` they stay behind, and merge with later ones.
    pub async fn take_news(&self, with_files: bool, call: &Call) -> Result<News> {
        self.with(call, move |Tracker { tree, .. }| News {
            notices: std::mem::take(&mut tree.notices),
            files: if with_files { tree.journal.take_batch() } else { Vec::new() },
            last_dirtied: tree.journal.last_dirtied(),
        })
        .await
    }

    pub async fn mark(&self, call: &Call) -> Result<String> {
        self.catch_up(Depth::Everything, call).await?;
        self.with(call, |tracker| tracker.tree.journal.mark()).await
    }

    pub async fn changed_since(&self, mark: String, call: &Call) -> Result<ChangedSince> {
        self.catch_up(Depth::Everything, call).await?;
        self.with(call, move |tracker| tracker.tree.journal.changed_since(&mark)).await?
    }

    /// Passes the barrier, then runs `then` in the same trip to a thread. `None` where nothing can be proved.
    pub async fn sight<T: Send + 'static>(
        &self,
        since: u64,
        call: &Call,
        then: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Option<(Sighting, T)>> {
        if !self.has_barrier.load(Ordering::SeqCst) {
            return Ok(None);
        }
        self.with(call, move |tracker| {
            let is_current = tracker.catch_up(Depth::Everything);
            let tree = &mut tracker.tree;
            let sighting = Sighting {
                time: tree.journal.last_dirtied(),
                dirty: tree.journal.dirty_since(since),
                index: tree.coverage.top_index().filter(|_| is_current),
                epoch: tree.coverage.serial(),
                worktrees: tree
                    .coverage
                    .repositories()
                    .into_iter()
                    .map(|repository| repository.worktree)
                    .collect(),
                nested: tree
                    .nested
                    .iter()
                    .filter(|(_, is_repository)| **is_repository)
                    .map(|(path, _)| path.clone())
                    .collect(),
            };
            let is_sure =
                tree.has_barrier() && tree.doubtful.is_empty() && (tree.coverage.is_exact() || !is_current);
            is_sure.then(|| (sighting, then()))
        })
        .await
    }

    /// Frees the watches, however long others hold on to this.
    pub async fn stop(&self) {
        let tracker = self.tracker.clone();
        let stopping = tokio::task::spawn_blocking(move || drop(lock(&tracker).take()));
        // Only a dead mount takes this long, and closing must not hang on one.
        let _ = tokio::time::timeout(Duration::from_secs(2), stopping).await;
    }

    async fn with<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Tracker) -> T + Send + 'static,
    ) -> Result<T> {
        let tracker = self.tracker.clone();
        let work = move || {
            // After a panic the tracker may be half updated, and must prove nothing.
            let mut tracker = tracker.lock().ok()?;
            let tracker = tracker.as_mut()?;
            let value = work(tracker);
            let tree = &tracker.tree;
            (!tree.is_abandoned())
                .then(|| (value, tree.source.is_none(), tree.has_barrier(), !tree.notices.is_empty()))
        };
        let (value, polling, has_barrier, has_notices) =
            call.blocking(work).await?.ok_or_else(Error::closed)?;
        self.polling.store(polling, Ordering::SeqCst);
        self.has_barrier.store(has_barrier, Ordering::SeqCst);
        if has_notices {
            self.wake();
        }
        Ok(value)
    }
}
