//! The watch on one work tree, which its listeners and all reads of the tree share. Everything here blocks.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use super::filter::PathFilter;
use super::listeners::{Listener, Listeners};
use super::tracker::{Depth, Tracker};
use super::watched_tree::WatchedTree;
use crate::call::{Call, Scope, lock};
use crate::engine::{Coverage, Engine, LogPosition, Sentry, Watch, WatchedChanges};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::repo_path::{self, RepoPath};
use crate::watch::source::StartSource;

/// How many times a read updates the watches for a changing index before it gives up and sweeps.
const ATTEMPTS: usize = 3;

pub struct TreeWatch {
    engine: Arc<Engine>,
    /// Closing it ends a walk that is under way, and makes the watch useless.
    pub scope: Scope,
    listeners: Arc<Listeners>,
    /// `None` while polling.
    start_source: Option<Arc<StartSource>>,
    /// `None` until the first listener has joined, and once stopped.
    tracker: Mutex<Option<Tracker>>,
    /// `None` while polling. It can be read without waiting for the tracker.
    coverage: Mutex<Option<Coverage>>,
    /// Held while the filter is reloaded. That can run git, so it is done without the tracker's lock.
    reloading: tokio::sync::Mutex<()>,
    this: Weak<dyn Watch>,
}

impl TreeWatch {
    pub fn new(engine: Arc<Engine>, start_source: Option<StartSource>) -> Result<Arc<Self>> {
        let scope = Scope::process()?.child();
        Ok(Arc::new_cyclic(|this: &Weak<Self>| Self {
            engine,
            scope,
            listeners: Arc::default(),
            coverage: Mutex::new(start_source.is_some().then_some(Coverage::Hints)),
            start_source: start_source.map(Arc::new),
            tracker: Mutex::default(),
            reloading: tokio::sync::Mutex::default(),
            this: this.clone(),
        }))
    }

    pub fn coverage(&self) -> Option<Coverage> {
        *lock(&self.coverage)
    }

    /// Returns once the new listener can miss no later change, with the tree's `last_dirtied`.
    pub fn join(&self, listener: &Arc<Listener>, call: &Call) -> Result<u64> {
        let one_at_a_time = call.block_on(call.wait(self.reloading.lock()))?;
        if lock(&self.tracker).is_some() {
            drop(one_at_a_time);
            let join = |tree: &mut WatchedTree| {
                self.listeners.add(listener);
                tree.log.last_dirtied
            };
            return self.after_catching_up(Depth::Everything, call, join);
        }
        self.listeners.add(listener);
        let filter = PathFilter::load(&self.engine, &[], call)?;
        let engines = filter.engines();
        let tree = WatchedTree::new(filter, self.listeners.clone(), self.scope.clone());
        let tracker = Tracker::start(tree, self.start_source.clone(), call)?;
        *lock(&self.coverage) = tracker.tree.coverage();
        *lock(&self.tracker) = Some(tracker);
        self.serve(&engines);
        // Wakes once at the start, to catch an index that changed during the walk.
        listener.wake.notify_one();
        Ok(0)
    }

    fn serve(&self, engines: &[Arc<Engine>]) {
        for engine in engines {
            engine.attach(&self.this);
        }
    }

    /// Stops recording changes for a listener, which JavaScript may keep for long.
    pub fn dismiss(&self, listener: &Arc<Listener>) {
        self.listeners.remove(listener);
    }

    /// Frees the watches now, even if others still hold this value.
    pub fn stop(&self) {
        drop(lock(&self.tracker).take());
    }

    pub fn after_catching_up<T>(
        &self,
        depth: Depth,
        call: &Call,
        read: impl FnOnce(&mut WatchedTree) -> T,
    ) -> Result<T> {
        self.follow_rules(call)?;
        self.with_tracker(|tracker| {
            tracker.catch_up(depth, RepoPath::ROOT);
            read(&mut tracker.tree)
        })
    }

    /// Moves the watches after a change to the index, the config or the shared rules.
    fn follow_rules(&self, call: &Call) -> Result<()> {
        let _one_at_a_time = call.block_on(call.wait(self.reloading.lock()))?;
        let outdated = |Tracker { tree, .. }: &mut Tracker| {
            (!tree.filter.is_current(RepoPath::ROOT)).then(|| tree.filter.repository_inputs())
        };
        let Some(known) = self.with_tracker(outdated)? else { return Ok(()) };
        let filter = PathFilter::load(&self.engine, &known, call)?;
        self.serve(&filter.engines());
        self.with_tracker(|tracker| tracker.replace_filter(filter))
    }

    pub fn with_tracker<T>(&self, work: impl FnOnce(&mut Tracker) -> T) -> Result<T> {
        // A poisoned lock counts as closed: after a panic the tracker may be half updated.
        let mut tracker = self.tracker.lock().map_err(|_| Error::closed())?;
        let tracker = tracker.as_mut().ok_or_else(Error::closed)?;
        let before = tracker.tree.log.last_dirtied;
        let value = work(tracker);
        if tracker.tree.is_abandoned() {
            return Err(Error::closed());
        }
        *lock(&self.coverage) = tracker.tree.coverage();
        if let Some(source) = &mut tracker.tree.source {
            source.drop_unwatched();
            // No event has woken the listeners for what was found by looking.
            if tracker.tree.log.last_dirtied != before {
                self.listeners.wake();
            }
        }
        Ok(value)
    }
}

impl Watch for TreeWatch {
    fn observe(
        &self,
        repo: &Repo,
        since: Option<LogPosition>,
        needs: Coverage,
        call: &Call,
    ) -> Result<Option<WatchedChanges>> {
        let directory = repo.root.strip_prefix(&self.engine.repo.root).ok().and_then(repo_path::normalize);
        let Some(directory) = directory.filter(|_| self.coverage() >= Some(needs)) else { return Ok(None) };
        for _ in 0..ATTEMPTS {
            let observe = |tracker: &mut Tracker| {
                if needs > Coverage::Hints
                    && !tracker.tree.source.as_mut().is_some_and(|source| source.sync())
                {
                    return Some(None);
                }
                let is_current = tracker.catch_up(Depth::Covered, &directory);
                is_current.then(|| tracker.tree.changes_in(&directory, repo, since, needs))
            };
            match self.with_tracker(observe)? {
                Some(changes) => return Ok(changes),
                None => self.follow_rules(call)?,
            }
        }
        Ok(None)
    }

    fn distrust(&self) {
        // A watch that has closed is asked nothing any more.
        let _ = self.with_tracker(|tracker| tracker.tree.distrust());
    }

    fn post_sentry(&self, repo: &Repo, files: &[PathBuf]) -> Option<Weak<dyn Sentry>> {
        let owner = std::ptr::from_ref(repo).addr();
        self.with_tracker(|tracker| tracker.tree.source.as_mut()?.post_sentry(owner, files)).ok()?
    }
}
