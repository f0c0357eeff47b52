//! One watcher's part in the watch on a work tree.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::file_log::{ChangedSince, FileLog};
use super::listeners::Listener;
use super::shared::TreeWatch;
use super::tracker::{Depth, Tracker};
use crate::call::{Call, lock};
use crate::engine::{Coverage, Engine};
use crate::error::Result;
use crate::ignore::Matcher;
use crate::repo_path::RepoPath;
use crate::status::FileEvent;
use crate::watch::event::WatchEvent;
use crate::watch::source::{StartSource, start_source};

pub struct TreeListener {
    watch: Mutex<Arc<TreeWatch>>,
    /// Keeps every use of the watch from overlapping a move to another.
    staying: tokio::sync::RwLock<()>,
    /// `None` once stopped.
    membership: Mutex<Option<Arc<Membership>>>,
    listener: Arc<Listener>,
    /// The tree's `last_dirtied` when the events were last taken.
    last_dirtied: Arc<Mutex<u64>>,
}

/// Shared by the listeners of one watch, which ends with the last of them.
struct Membership(Arc<TreeWatch>);

/// The watch that a new listener of an engine's work tree joins.
#[derive(Default)]
struct OpenWatch(Mutex<Weak<Membership>>);

/// The events that have yet to be passed on.
pub struct PendingEvents {
    pub notices: Vec<WatchEvent>,
    pub files: Vec<FileEvent>,
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.scope.close();
    }
}

impl Membership {
    /// A watch that polls is not shared, since each listener has its own pace and a later one may get events.
    fn of(engine: &Arc<Engine>, use_events: bool) -> Result<Arc<Self>> {
        let new = |start: Option<StartSource>| Ok(Arc::new(Self(TreeWatch::new(engine.clone(), start)?)));
        if !use_events {
            return new(None);
        }
        let open = engine.attachment::<OpenWatch>();
        let mut open = lock(&open.0);
        if let Some(known) = open.upgrade().filter(|known| known.0.coverage().is_some()) {
            return Ok(known);
        }
        new(Some(Box::new(start_source))).inspect(|new| *open = Arc::downgrade(new))
    }

    async fn join(&self, listener: &Arc<Listener>, call: &Call) -> Result<u64> {
        let (watch, listener) = (self.0.clone(), listener.clone());
        call.reading(move |call| watch.join(&listener, call)).await
    }
}

impl TreeListener {
    /// Resolves once no later change can be missed. Paths that `muted` ignores give no file events.
    pub async fn start(engine: &Arc<Engine>, muted: Matcher, use_events: bool, call: &Call) -> Result<Self> {
        let (membership, listener) = (Membership::of(engine, use_events)?, Listener::new(muted));
        let last_dirtied = membership.join(&listener, call).await?;
        Ok(Self {
            watch: membership.0.clone().into(),
            staying: tokio::sync::RwLock::default(),
            membership: Some(membership).into(),
            listener,
            last_dirtied: Arc::new(last_dirtied.into()),
        })
    }

    /// Follows the same folder by another engine's rules. The two watches overlap, so no change is missed, and they
    /// record into one batch, so none comes twice.
    pub async fn move_to(&self, engine: &Arc<Engine>, use_events: bool, call: &Call) -> Result<()> {
        let _alone = call.wait(self.staying.write()).await?;
        let membership = Membership::of(engine, use_events)?;
        membership.join(&self.listener, call).await?;
        let watches = [self.watch(), membership.0.clone()];
        let listener = self.listener.clone();
        let hand_over = move |_: &Call| {
            // The old rules are not read again, since their repository may have gone.
            let catch_up =
                |watch: &TreeWatch| watch.with_tracker(|it| it.catch_up(Depth::Everything, RepoPath::ROOT));
            catch_up(&watches[0])?;
            watches[0].dismiss(&listener);
            catch_up(&watches[1])
        };
        call.reading(hand_over).await?;
        self.stop().await;
        *lock(&self.watch) = membership.0.clone();
        *lock(&self.membership) = Some(membership);
        self.wake();
        Ok(())
    }

    fn watch(&self) -> Arc<TreeWatch> {
        lock(&self.watch).clone()
    }

    pub fn is_polling(&self) -> bool {
        self.watch().coverage().is_none()
    }

    /// Whether an event can come late, or never.
    pub fn has_only_hints(&self) -> bool {
        self.watch().coverage() == Some(Coverage::Hints)
    }

    /// Resolves when there may be events to report, or after `poll` when polling.
    pub async fn woken(&self, poll: Duration) {
        tokio::select! {
            () = self.listener.wake.notified() => {}
            () = tokio::time::sleep(poll), if self.is_polling() => {}
        }
    }

    pub fn wake(&self) {
        self.listener.wake.notify_one();
    }

    /// Returns whether a file came or went, which may be half of an editor's save.
    pub async fn catch_up(&self, depth: Depth, call: &Call) -> Result<bool> {
        self.after_catching_up(depth, call, |log| log.has_added_or_removed_files()).await
    }

    /// Without `with_files` the file events stay in the log, and merge with later ones.
    pub async fn take_events(&self, with_files: bool, call: &Call) -> Result<PendingEvents> {
        let _staying = call.wait(self.staying.read()).await?;
        let (watch, listener, seen) = (self.watch(), self.listener.clone(), self.last_dirtied.clone());
        let take = move |Tracker { tree, .. }: &mut Tracker| {
            let mut notices = std::mem::take(&mut *lock(&listener.notices));
            let is_dirtied =
                std::mem::replace(&mut *lock(&seen), tree.log.last_dirtied) != tree.log.last_dirtied;
            notices.extend(is_dirtied.then_some(WatchEvent::StatusInput));
            PendingEvents {
                notices,
                files: if with_files { lock(&listener.files).take_batch() } else { Vec::new() },
            }
        };
        call.reading(move |_| watch.with_tracker(take)).await
    }

    pub async fn mark(&self, call: &Call) -> Result<String> {
        self.after_catching_up(Depth::Everything, call, FileLog::mark).await
    }

    pub async fn changed_since(&self, mark: String, call: &Call) -> Result<ChangedSince> {
        self.after_catching_up(Depth::Everything, call, move |log| log.changed_since(&mark)).await?
    }

    /// Leaves the watch. The last listener to do so frees its watches now, even if others still hold this value.
    pub async fn stop(&self) {
        let was_last = lock(&self.membership).take().and_then(Arc::into_inner).is_some();
        if was_last {
            let watch = self.watch();
            let stopping = tokio::task::spawn_blocking(move || watch.stop());
            // Only a dead mount takes this long, and closing must not hang on one.
            let _ = tokio::time::timeout(Duration::from_secs(2), stopping).await;
        }
        self.watch().dismiss(&self.listener);
    }

    async fn after_catching_up<T: Send + 'static>(
        &self,
        depth: Depth,
        call: &Call,
        read: impl FnOnce(&mut FileLog) -> T + Send + 'static,
    ) -> Result<T> {
        let _staying = call.wait(self.staying.read()).await?;
        let (watch, listener) = (self.watch(), self.listener.clone());
        call.reading(move |call| watch.after_catching_up(depth, call, |_| read(&mut lock(&listener.files))))
            .await
    }
}
