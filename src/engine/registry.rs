//! The engines of this process: one for each work tree and set of options, whoever asks for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use tokio::time::Instant;

use super::handle::{Engine, Lease, RELEASED};
use crate::call::{Call, Scope, lock};
use crate::error::Result;
use crate::git::{GitSetup, Repo, nearest_root};
use crate::path;

/// How long an engine is kept after its last lease has ended.
const IDLE_TIME: Duration = Duration::from_secs(10);
/// The bounds on all idle engines together. Those that were used last stay.
const MAX_IDLE_ENGINES: usize = 64;
const MAX_IDLE_PATHS: usize = 200_000;
/// Lets a burst of one-shot calls pass with one look at the idle engines.
const EVICTION_DELAY: Duration = Duration::from_millis(100);

static BY_ROOT: Mutex<BTreeMap<PathBuf, Vec<Arc<Engine>>>> = Mutex::new(BTreeMap::new());

impl Lease {
    /// The engine of the work tree that holds `dir`. Git is asked where that is unless its last answer stands. Blocks.
    pub fn open(dir: &Path, setup: GitSetup, call: &Call) -> Result<Self> {
        let known = |root: PathBuf| {
            let by_root = lock(&BY_ROOT);
            let is_alike = |engine: &&Arc<Engine>| engine.repo.discoverable && engine.repo.has_setup(&setup);
            by_root.get(&root)?.iter().rfind(is_alike).map(Self::on)
        };
        let is_current =
            |known: &Self| path::real(dir).is_ok_and(|dir| known.repo.is_still_found_from(&dir, call));
        match nearest_root(dir).and_then(known).filter(is_current) {
            Some(known) => Ok(known),
            None => Repo::discover(dir, setup, call).map(Self::of),
        }
    }

    /// The engine of a repository that the caller has found.
    pub fn of(repo: Repo) -> Self {
        static EVICTING: Once = Once::new();
        EVICTING.call_once(|| {
            if let Ok(process) = Scope::process() {
                process.spawn(evict_until_exit(process), drop);
            }
        });
        let mut by_root = lock(&BY_ROOT);
        let engines = by_root.entry(repo.root.clone()).or_default();
        let engine = if let Some(at) = engines.iter().position(|engine| engine.repo.is_same_as(&repo)) {
            engines[at].repo.learn_from(&repo);
            engines.remove(at)
        } else {
            Arc::new(match engines.first() {
                Some(other) => other.sibling(repo),
                None => Engine::new(repo),
            })
        };
        Self::on(engines.push_mut(engine))
    }
}

async fn evict_until_exit(process: &Scope) -> Result<()> {
    let evict_in_time = async {
        loop {
            match evict() {
                Some(next_expiry) => drop(tokio::time::timeout_at(next_expiry, RELEASED.notified()).await),
                None => RELEASED.notified().await,
            }
            tokio::time::sleep(EVICTION_DELAY).await;
        }
    };
    tokio::select! {
        () = process.closed() => Ok(()),
        () = evict_in_time => Ok(()),
    }
}

/// Drops the idle engines that have expired or are past the bounds. Returns when the next one expires.
fn evict() -> Option<Instant> {
    let with_time = |engine: &Arc<Engine>| Some((engine.idle_since()?, engine.clone()));
    let mut idle: Vec<_> = lock(&BY_ROOT).values().flatten().filter_map(with_time).collect();
    idle.sort_by_key(|(since, _)| std::cmp::Reverse(*since));
    let mut room = IdleRoom { engines: MAX_IDLE_ENGINES, paths: MAX_IDLE_PATHS };
    let mut next_expiry = None;
    for (since, engine) in idle {
        if since.elapsed() < IDLE_TIME && room.take(engine.remembered_paths()) {
            next_expiry = Some(since + IDLE_TIME);
        } else if let Some(is_last) = unregister(&engine) {
            engine.release(is_last);
        }
    }
    next_expiry
}

struct IdleRoom {
    engines: usize,
    paths: usize,
}

impl IdleRoom {
    /// Whether there was room for one more engine with this many paths.
    fn take(&mut self, paths: usize) -> bool {
        let fits = self.engines > 0 && paths <= self.paths;
        if fits {
            *self = Self { engines: self.engines - 1, paths: self.paths - paths };
        }
        fits
    }
}

/// Whether the engine was the last of its work tree. `None` if it has been leased again, and stays.
fn unregister(engine: &Arc<Engine>) -> Option<bool> {
    let mut by_root = lock(&BY_ROOT);
    engine.idle_since()?;
    let engines = by_root.get_mut(&engine.repo.root)?;
    engines.retain(|other| !Arc::ptr_eq(other, engine));
    let is_last = engines.is_empty();
    if is_last {
        by_root.remove(&engine.repo.root);
    }
    Some(is_last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestRepository;

    #[test]
    fn an_engine_is_shared_while_it_is_leased_and_dropped_once_newer_ones_fill_the_room() {
        let repository = TestRepository::with_files(&["a"]);
        let repo = repository.repo();
        let held = Lease::of(repo.clone());
        let idle = Arc::downgrade(&Lease::of(repo.over(&repository.root.join("idle"))));
        for number in 0..MAX_IDLE_ENGINES {
            drop(Lease::of(repo.over(&repository.root.join(number.to_string()))));
        }
        evict();
        let is_registered = |name: &str| lock(&BY_ROOT).contains_key(&repository.root.join(name));
        assert!(!is_registered("idle"));
        // The background task may be looking at the engine just now.
        while idle.strong_count() > 0 {
            std::thread::yield_now();
        }
        assert!(Arc::ptr_eq(&held, &Lease::of(repo)));
    }

    #[test]
    fn a_tree_that_is_too_large_leaves_the_room_to_smaller_ones() {
        let mut room = IdleRoom { engines: 2, paths: 10 };
        assert_eq!([11, 6, 5, 4, 0].map(|paths| room.take(paths)), [false, true, false, true, false]);
    }
}
