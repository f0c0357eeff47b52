//! Watching the work tree's files.

mod change_log;
mod dirty;
mod file_changes;
mod file_version;
mod filter;
mod hints;
mod ignore_files;
mod known_directory;
mod nested;
mod path_events;
#[cfg(target_os = "linux")]
mod quota;
#[cfg_attr(target_os = "linux", path = "inotify.rs")]
#[cfg_attr(not(target_os = "linux"), path = "recursive.rs")]
mod source;
#[cfg(test)]
mod tests;
mod tracker;
mod walk;
mod watched_tree;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use self::change_log::ChangeLog;
pub use self::change_log::ChangedSince;
use self::filter::PathFilter;
use self::source::EventSource;
pub use self::tracker::Depth;
use self::tracker::Tracker;
use self::watched_tree::WatchedTree;
use super::event::WatchEvent;
use crate::call::{Call, Scope, lock};
use crate::engine::{ChangeToken, Observation, Watch};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ignore::Matcher;
use crate::status::FileEvent;

/// How many times a read updates the watches for a changing index before it gives up and sweeps.
const ATTEMPTS: usize = 3;

pub struct TreeWatch {
    repo: Arc<Repo>,
    /// Locked on blocking threads only. `None` once stopped.
    tracker: Mutex<Option<Tracker>>,
    wake: Arc<Notify>,
    polling: AtomicBool,
    /// Held while the filter is reloaded. That can run git, so it is done without the tracker's lock.
    reloading: tokio::sync::Mutex<()>,
}

/// The events that have yet to be passed to the listeners.
pub struct PendingEvents {
    pub notices: Vec<WatchEvent>,
    pub files: Vec<FileEvent>,
    /// Grows whenever the status may have changed.
    pub last_dirtied: u64,
}

impl TreeWatch {
    /// Resolves once no later change can be missed. Paths that `muted` ignores give no file events.
    /// Its walks end early only when `scope` closes.
    pub async fn start(
        repo: Arc<Repo>,
        muted: Matcher,
        use_events: bool,
        scope: &Scope,
        call: &Call,
    ) -> Result<Self> {
        let scope = scope.clone();
        call.reading(move |call| {
            let filter = PathFilter::load(&repo, &[], call)?;
            let wake = Arc::new(Notify::new());
            let tree = WatchedTree::new(repo.root.clone(), filter, muted, scope);
            let tracker = Tracker::start(tree, use_events, wake.clone());
            // Wakes once at the start, to report any notice and to catch an index that changed during the walk.
            wake.notify_one();
            Ok(Self {
                repo,
                polling: tracker.tree.source.is_none().into(),
                tracker: Mutex::new(Some(tracker)),
                wake,
                reloading: tokio::sync::Mutex::default(),
            })
        })
        .await
    }

    pub fn is_polling(&self) -> bool {
        self.polling.load(Ordering::SeqCst)
    }

    /// Resolves when there may be events to report, or after `poll` when polling.
    pub async fn woken(&self, poll: Duration) {
        tokio::select! {
            () = self.wake.notified() => {}
            () = tokio::time::sleep(poll), if self.is_polling() => {}
        }
    }

    pub fn wake(&self) {
        self.wake.notify_one();
    }

    /// Returns whether a file came or went, which may be half of an editor's save.
    pub async fn catch_up(self: &Arc<Self>, depth: Depth, call: &Call) -> Result<bool> {
        self.after_catching_up(depth, call, |log| log.has_added_or_removed_files()).await
    }

    /// Without `with_files` the file events stay in the log, and merge with later ones.
    pub async fn take_events(self: &Arc<Self>, with_files: bool, call: &Call) -> Result<PendingEvents> {
        let take = move |Tracker { tree, .. }: &mut Tracker| PendingEvents {
            notices: std::mem::take(&mut tree.notices),
            files: if with_files { tree.log.take_batch() } else { Vec::new() },
            last_dirtied: tree.log.last_dirtied(),
        };
        let watch = self.clone();
        call.blocking(move || watch.with_tracker(take)).await?
    }

    pub async fn mark(self: &Arc<Self>, call: &Call) -> Result<String> {
        self.after_catching_up(Depth::Everything, call, ChangeLog::mark).await
    }

    pub async fn changed_since(self: &Arc<Self>, mark: String, call: &Call) -> Result<ChangedSince> {
        self.after_catching_up(Depth::Everything, call, move |log| log.changed_since(&mark)).await?
    }

    /// Frees the watches now, even if others still hold this value.
    pub async fn stop(self: &Arc<Self>) {
        let watch = self.clone();
        let stopping = tokio::task::spawn_blocking(move || drop(lock(&watch.tracker).take()));
        // Only a dead mount takes this long, and closing must not hang on one.
        let _ = tokio::time::timeout(Duration::from_secs(2), stopping).await;
    }

    async fn after_catching_up<T: Send + 'static>(
        self: &Arc<Self>,
        depth: Depth,
        call: &Call,
        read: impl FnOnce(&mut ChangeLog) -> T + Send + 'static,
    ) -> Result<T> {
        let watch = self.clone();
        call.reading(move |call| {
            watch.follow_rules(call)?;
            watch.with_tracker(|tracker| {
                tracker.catch_up(depth);
                read(&mut tracker.tree.log)
            })
        })
        .await
    }

    /// Moves the watches after a change to the index, the config or the shared rules. Blocks.
    fn follow_rules(&self, call: &Call) -> Result<()> {
        let _one_at_a_time = call.block_on(call.wait(self.reloading.lock()))?;
        let outdated = |Tracker { tree, .. }: &mut Tracker| {
            (!tree.filter.is_current()).then(|| tree.filter.repository_inputs())
        };
        let Some(known) = self.with_tracker(outdated)? else { return Ok(()) };
        let filter = PathFilter::load(&self.repo, &known, call)?;
        self.with_tracker(|tracker| tracker.replace_filter(filter))?;
        self.wake();
        Ok(())
    }

    /// Blocks.
    fn with_tracker<T>(&self, work: impl FnOnce(&mut Tracker) -> T) -> Result<T> {
        // A poisoned lock counts as closed: after a panic the tracker may be half updated.
        let mut tracker = self.tracker.lock().map_err(|_| Error::closed())?;
        let tracker = tracker.as_mut().ok_or_else(Error::closed)?;
        let value = work(tracker);
        if tracker.tree.is_abandoned() {
            return Err(Error::closed());
        }
        self.polling.store(tracker.tree.source.is_none(), Ordering::SeqCst);
        if !tracker.tree.notices.is_empty() {
            self.wake();
        }
        Ok(value)
    }

    fn try_observe(&self, since: Option<&ChangeToken>, call: &Call) -> Result<Option<Observation>> {
        for _ in 0..ATTEMPTS {
            let observe = |tracker: &mut Tracker| {
                tracker.catch_up(Depth::Everything).then(|| tracker.tree.observe(since))
            };
            match self.with_tracker(observe)? {
                Some(observation) => return Ok(observation),
                None => self.follow_rules(call)?,
            }
        }
        Ok(None)
    }
}

impl Watch for TreeWatch {
    fn observe(&self, since: Option<&ChangeToken>, call: &Call) -> Result<Option<Observation>> {
        if self.is_polling() || !EventSource::IS_BARRIER {
            return Ok(None);
        }
        match self.try_observe(since, call) {
            // If only the watcher has closed, and not the repository, the read goes on without it.
            Err(error) if error.code == Code::Closed => call.check().map(|()| None),
            observed => observed,
        }
    }
}
