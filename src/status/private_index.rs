//! A private copy of the index that git may refresh, and keep its untracked cache in.
//!
//! The user's index must not be written, so a file that was merely touched would be read again on
//! every scan. On the copy that is paid once.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use bstr::ByteSlice;

use super::query::{IgnoreSubmodules, Ignored, Query, Renames};
use super::staleness::{Attributes, CachedDirectories};
use crate::call::{Call, lock};
use crate::disk::{self, CLOCK_TICK, ScratchFile, Stamp};
use crate::error::{Code, Result, Streams};
use crate::git::{Config, IndexStamp, Read, Worktree};

/// Rewriting the whole index to save one changed directory costs more than listing that directory again.
const CACHE_SAVE_INTERVAL: Duration = Duration::from_secs(5);

pub struct PrivateIndex {
    worktree: Arc<Worktree>,
    state: Mutex<State>,
}

#[derive(Default)]
enum State {
    #[default]
    Empty,
    /// Scanned once. Making a copy pays only if the same index is scanned again.
    Seen(IndexStamp),
    Copied(Arc<Copy>),
}

/// A copy, and all that its refreshed entries were judged by.
struct Copy {
    source: IndexStamp,
    config: Arc<Config>,
    attributes: Attributes,
    /// Whether a query must not write the copy. It would rewrite each submodule's own index too, and in a
    /// sparse checkout would unmark for good a file that is present only for now.
    refreshed_apart: bool,
    progress: Mutex<Progress>,
}

struct Progress {
    /// `None` once git has failed to read a directory, which it would cache as empty.
    with_cache: Option<Arc<Version>>,
    /// For the queries that cannot use the cache. Saved by one of those, it would look newer than it is.
    without_cache: Arc<Version>,
    cache_saved: Option<Instant>,
    refresh_due: bool,
    quickest_scan: Duration,
}

/// Never modified. Each git gets a hard link of its own, which it replaces if it has something to save.
struct Version {
    file: ScratchFile,
    /// When the scan that wrote it began. `None` for the plain copy, whose cache, if any, is the user's own.
    scanned: Option<SystemTime>,
    directories: OnceLock<Option<CachedDirectories>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cache {
    Off,
    Use,
    Save,
}

impl PrivateIndex {
    pub fn new(worktree: Arc<Worktree>) -> Self {
        Self { worktree, state: Mutex::default() }
    }

    pub fn release(&self) {
        *lock(&self.state) = State::Empty;
    }

    /// Runs the query on the copy where that is sure to give git's answer, else on the user's index.
    pub async fn run(&self, query: &Query, call: &Call) -> Result<Streams> {
        if let Some(copy) = self.current_copy(call).await? {
            match self.run_on(&copy, query, call).await {
                Ok(Some(output)) => return Ok(output),
                Err(error) if error.code != Code::GitFailed => return Err(error),
                // Whatever is wrong, the user's index gives the real answer or the real error.
                Ok(None) | Err(_) => *lock(&self.state) = State::Seen(copy.source.clone()),
            }
        }
        self.worktree.guard_filters(query.command(&self.worktree), call).await?.run(call).await
    }

    async fn current_copy(&self, call: &Call) -> Result<Option<Arc<Copy>>> {
        let worktree = self.worktree.clone();
        let Some(stamp) = call.blocking(move || worktree.index_stamp()).await? else { return Ok(None) };
        let known = match &mut *lock(&self.state) {
            State::Copied(copy) if copy.source == stamp => Some(copy.clone()),
            State::Seen(seen) if *seen == stamp => None,
            state => {
                *state = State::Seen(stamp);
                return Ok(None);
            }
        };
        let config = self.worktree.config(call).await?;
        if let Some(copy) = known.filter(|copy| copy.config.same_settings(&config)) {
            return Ok(Some(copy));
        }
        let worktree = self.worktree.clone();
        let copy = call.blocking(move || Copy::make(&worktree, config).map(Arc::new)).await?;
        *lock(&self.state) = copy.clone().map_or(State::Seen(stamp), State::Copied);
        Ok(copy)
    }

    /// `None` if the copy has turned out stale.
    async fn run_on(&self, copy: &Arc<Copy>, query: &Query, call: &Call) -> Result<Option<Streams>> {
        if !copy.refreshed_apart {
            return self.run_git(copy, query, true, call).await;
        }
        // The refresh is repeated when scans have slowed.
        let whole_tree = query.paths.is_none() && query.ignored == Ignored::No;
        if whole_tree && std::mem::take(&mut lock(&copy.progress).refresh_due) {
            let ignore_submodules = Some(IgnoreSubmodules::All);
            let refresh =
                Query { ignore_submodules, renames: Some(Renames::Off), branch: false, ..query.clone() };
            if self.run_git(copy, &refresh, true, call).await?.is_none() {
                return Ok(None);
            }
            lock(&copy.progress).quickest_scan = Duration::MAX;
        }
        let started = Instant::now();
        let output = self.run_git(copy, query, false, call).await?;
        if whole_tree {
            let mut progress = lock(&copy.progress);
            progress.quickest_scan = progress.quickest_scan.min(started.elapsed());
            progress.refresh_due |= started.elapsed() > progress.quickest_scan.saturating_mul(2) + CLOCK_TICK;
        }
        Ok(output)
    }

    async fn run_git(
        &self,
        copy: &Arc<Copy>,
        query: &Query,
        may_write: bool,
        call: &Call,
    ) -> Result<Option<Streams>> {
        let (version, cache) = {
            let progress = lock(&copy.progress);
            let save_due =
                may_write && progress.cache_saved.is_none_or(|saved| saved.elapsed() > CACHE_SAVE_INTERVAL);
            match progress.with_cache.clone().filter(|_| query.lists_every_untracked_file()) {
                Some(version) => (version, if save_due { Cache::Save } else { Cache::Use }),
                None => (progress.without_cache.clone(), Cache::Off),
            }
        };
        let (worktree, linked) = (self.worktree.clone(), version.clone());
        let Some((link, before)) = call.blocking(move || linked.link(&worktree)).await? else {
            return Ok(None);
        };

        let read = self.worktree.guard_filters(query.command(&self.worktree), call).await?;
        let read = read
            .index_file(link.path())
            .config("core.untrackedCache", if cache == Cache::Off { "false" } else { "true" });
        let read = read.env("GIT_FORCE_UNTRACKED_CACHE", if cache == Cache::Save { "1" } else { "0" });
        let read = if may_write { writable(read, copy) } else { read };
        let (worktree, checked) = (self.worktree.clone(), copy.clone());
        let still_valid =
            move || checked.attributes.hold() && (cache == Cache::Off || version.cache_holds(&worktree));

        let started = SystemTime::now() - CLOCK_TICK;
        // The checks run while git is reading the index, which it does on one core.
        let (output, still_valid) = tokio::join!(read.run(call), call.blocking(still_valid));
        let output = output?;
        if !still_valid? {
            return Ok(None);
        }
        if output.stderr.contains_str("could not open directory") {
            lock(&copy.progress).with_cache = None;
        }
        let copy = copy.clone();
        Ok(call.blocking(move || copy.adopt(link, before, started, cache)).await?.map(|()| output))
    }
}

fn writable(read: Read, copy: &Copy) -> Read {
    let read =
        if copy.refreshed_apart { read.config("sparse.expectFilesOutsideOfPatterns", "true") } else { read };
    copy.config
        .disable_hooks(read)
        .env("GIT_OPTIONAL_LOCKS", "1")
        // Only then does git make a cache that serves a listing of every file.
        .config("status.showUntrackedFiles", "all")
        // A split index would leave its shared part in the user's git directory.
        .config("core.splitIndex", "false")
        .config("index.skipHash", "true")
        .config("core.fsync", "none")
}

impl Copy {
    fn make(worktree: &Worktree, config: Arc<Config>) -> Option<Self> {
        // The untracked cache needs directory times, on this machine's clock.
        if disk::remote_file_system(&worktree.root).is_some() {
            return None;
        }
        let index = worktree.index()?;
        let version = Version::new(worktree.copy_index(&index.stamp)?, None);
        let progress = Progress {
            with_cache: Some(version.clone()),
            without_cache: version,
            cache_saved: None,
            refresh_due: true,
            quickest_scan: Duration::MAX,
        };
        Some(Self {
            source: index.stamp.clone(),
            attributes: Attributes::read(worktree, &config, &index)?,
            refreshed_apart: index.may_have_submodules() || config.is_true("core.sparsecheckout"),
            config,
            progress: Mutex::new(progress),
        })
    }

    /// Keeps what git wrote, if it wrote. `None` if the file has gone, which git takes for an empty index.
    fn adopt(&self, link: ScratchFile, before: Stamp, started: SystemTime, cache: Cache) -> Option<()> {
        if Stamp::of(link.path())?.modified == before.modified {
            return Some(());
        }
        // Git rechecks only what is as new as the index file. Dating the file from the start of the
        // scan makes that cover an edit made just after git had looked.
        std::fs::File::options().write(true).open(link.path()).ok()?.set_modified(started).ok()?;
        let (version, progress) = (Version::new(link, Some(started)), &mut *lock(&self.progress));
        match &mut progress.with_cache {
            Some(with_cache) if cache != Cache::Off => *with_cache = version,
            _ => progress.without_cache = version,
        }
        if cache == Cache::Save {
            progress.cache_saved = Some(Instant::now());
        }
        Some(())
    }
}

impl Version {
    fn new(file: ScratchFile, scanned: Option<SystemTime>) -> Arc<Self> {
        Arc::new(Self { file, scanned, directories: OnceLock::new() })
    }

    fn link(&self, worktree: &Worktree) -> Option<(ScratchFile, Stamp)> {
        let link = worktree.scratch.file().ok()?;
        std::fs::hard_link(self.file.path(), link.path()).ok()?;
        Stamp::of(link.path()).map(|stamp| (link, stamp))
    }

    fn cache_holds(&self, worktree: &Worktree) -> bool {
        let Some(scanned) = self.scanned else { return true };
        let read = || worktree.read_index_file(self.file.path()).map(|index| CachedDirectories::of(&index));
        self.directories
            .get_or_init(read)
            .as_ref()
            .is_some_and(|directories| directories.hold(&worktree.root, scanned))
    }
}
