//! The watched directories and what is known of their files. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use super::change_log::ChangeLog;
use super::file_version::VersionDetail;
use super::filter::PathFilter;
use super::known_directory::KnownDirectory;
use super::listeners::Listeners;
use crate::call::{Call, Scope};
use crate::engine::{Coverage, LogPosition, WatchedChanges};
use crate::git::{Repo, common_dir_of, git_dir_at, layout_files};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::event::WatchEvent;
use crate::watch::source::EventSource;

pub type KnownDirectories = BTreeMap<RepoPathBuf, KnownDirectory>;

pub struct WatchedTree {
    pub root: PathBuf,
    /// The root's inode when it got its watch, which follows that directory and not the path.
    pub root_inode: Option<u64>,
    /// `None` while polling.
    pub source: Option<Box<dyn EventSource>>,
    pub filter: PathFilter,
    pub log: ChangeLog,
    pub listeners: Arc<Listeners>,
    pub listings: KnownDirectories,
    /// Directories that hold a `.git`, and whether that makes them a repository.
    pub nested: BTreeMap<RepoPathBuf, bool>,
    /// Directories in which a change could be missed or misjudged.
    pub doubtful: BTreeSet<RepoPathBuf>,
    /// Files that can be written with no event under this name: mounted ones, and those with several links.
    pub uncovered: BTreeSet<RepoPathBuf>,
    /// Whether a file may have gained a link unnoticed, so that every file must be looked at once.
    pub is_distrusted: bool,
    /// Ignored files that have changed, and whether each existed before. They are reported if they later become tracked
    /// or stop being ignored.
    pub ignored_changes: HashMap<RepoPathBuf, bool>,
    pub started: SystemTime,
    /// The call that the first walk is made for, while that is under way.
    pub starting: Option<Call>,
    scope: Scope,
}

impl WatchedTree {
    pub fn new(filter: PathFilter, listeners: Arc<Listeners>, scope: Scope) -> Self {
        Self {
            root: filter.repo().root.clone(),
            root_inode: None,
            source: None,
            filter,
            log: ChangeLog::new(),
            listeners,
            listings: KnownDirectories::new(),
            nested: BTreeMap::new(),
            doubtful: BTreeSet::new(),
            uncovered: BTreeSet::new(),
            is_distrusted: false,
            started: SystemTime::now(),
            ignored_changes: HashMap::default(),
            starting: None,
            scope,
        }
    }

    /// `None` while polling.
    pub fn coverage(&self) -> Option<Coverage> {
        Some(match self.source.as_ref()?.coverage() {
            // Without `core.fscache`, git asks each file and not its directory's listing.
            Coverage::Listings if !self.filter.inputs().settings.fs_cache => Coverage::Hints,
            coverage => coverage,
        })
    }

    pub fn has_barrier(&self) -> bool {
        self.coverage() == Some(Coverage::Files)
    }

    /// Whether the watcher has closed. A walk then stops halfway, so nothing here can be trusted.
    pub fn is_abandoned(&self) -> bool {
        self.scope.is_closed() || self.starting.as_ref().is_some_and(|call| call.check().is_err())
    }

    /// The changes after `since` in `repo`, whose root is `directory`. The caller has applied all events, under a filter
    /// that is current.
    pub fn changes_in(
        &mut self,
        directory: &RepoPath,
        repo: &Repo,
        since: Option<LogPosition>,
        needs: Coverage,
    ) -> Option<WatchedChanges> {
        let (own_repo, inputs) = self.filter.repository_at(directory)?;
        let is_watched = self.coverage() >= Some(needs) && self.listings.contains_key(directory);
        if !is_watched || own_repo.git_dir != repo.git_dir || !inputs.config.can_be_followed() {
            return None;
        }
        let from_directory = |path: &RepoPath| match path.strip_directory(directory) {
            Some(inner) => Some(RepoPathBuf::from(inner)),
            None => {
                (path == directory || directory.strip_directory(path).is_some()).then(RepoPathBuf::default)
            }
        };
        let unwatched = self.doubtful.iter().cloned().chain(self.filter.unfollowed_submodules());
        let unwatched: Vec<_> = unwatched.filter_map(|path| from_directory(&path)).collect();
        let is_covered = unwatched.is_empty() && self.uncovered.is_empty() && self.has_barrier();
        let [mut dirty, dirty_ignored] = self
            .log
            .dirty_since(since)
            .map(|paths| paths.iter().filter_map(|path| from_directory(path)).collect::<Vec<_>>());
        dirty.extend(unwatched);
        let inner_files = (is_covered && directory.is_empty()).then(|| self.inner_files()).flatten();
        Some(WatchedChanges { now: self.log.now, repo: own_repo, inputs, dirty, dirty_ignored, inner_files })
    }

    /// The files outside the watched directories that say what the inner repositories are.
    fn inner_files(&self) -> Option<Vec<PathBuf>> {
        let mut files = self.filter.submodule_files()?;
        for root in self.nested.keys().map(|directory| directory.on_disk(&self.root)) {
            let git_dir = git_dir_at(&root).ok()??;
            files.extend(layout_files(&root, &git_dir, &common_dir_of(&git_dir).ok()?));
        }
        Some(files)
    }

    pub fn degrade(&mut self, reason: String) {
        self.source = None;
        self.listeners.report_loss(&WatchEvent::Degraded(reason));
    }

    pub fn distrust(&mut self) {
        self.is_distrusted = self.has_barrier();
        self.source.as_ref().inspect(|source| source.alert_sentries());
    }

    /// Whether names are composed as git does it on macOS, where both spellings lead to the file.
    pub fn precomposes(&self) -> bool {
        self.filter.inputs().config.precomposes_names()
    }

    pub fn version_detail(&self) -> VersionDetail {
        if self.has_barrier() { VersionDetail::Stamp } else { VersionDetail::ContentIfRacy }
    }
}

/// The known directories at and under `top`.
pub fn subtree<'a>(
    listings: &'a KnownDirectories,
    top: &RepoPath,
) -> impl Iterator<Item = (&'a RepoPathBuf, &'a KnownDirectory)> + use<'a> {
    let prefix = top.as_prefix();
    let own = listings.get_key_value(top).filter(|_| !top.is_empty());
    own.into_iter().chain(
        listings.range(prefix.clone()..).take_while(move |(directory, _)| directory.starts_with(&prefix)),
    )
}
