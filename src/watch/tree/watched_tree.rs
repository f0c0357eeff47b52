//! The watched directories and what is known of their files. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;

use super::change_log::ChangeLog;
use super::file_version::VersionDetail;
use super::filter::PathFilter;
use super::known_directory::{self, DirectoryRead, KnownDirectory};
use super::source::EventSource;
use crate::call::Scope;
use crate::engine::{ChangeToken, Observation};
use crate::ignore::Matcher;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::event::WatchEvent;

pub type KnownDirectories = BTreeMap<RepoPathBuf, KnownDirectory>;

pub struct WatchedTree {
    pub root: PathBuf,
    /// `None` while polling.
    pub source: Option<EventSource>,
    pub filter: PathFilter,
    pub log: ChangeLog,
    pub notices: Vec<WatchEvent>,
    pub listings: KnownDirectories,
    /// Directories that hold a `.git`, and whether that makes them a repository.
    pub nested: BTreeMap<RepoPathBuf, bool>,
    /// Directories in which a change could be missed or misjudged.
    pub doubtful: BTreeSet<RepoPathBuf>,
    /// Whether a `.gitignore` may have been written under another of its names.
    pub rules_may_be_stale: bool,
    /// Ignored files that have changed, and whether each existed before. They are reported if they later become tracked
    /// or stop being ignored.
    pub ignored_changes: HashMap<RepoPathBuf, bool>,
    /// The caller's `ignore` option. Its paths still count for the status, but give no file events.
    pub muted: Matcher,
    pub started: SystemTime,
    scope: Scope,
}

impl WatchedTree {
    pub fn new(root: PathBuf, filter: PathFilter, muted: Matcher, scope: Scope) -> Self {
        Self {
            root,
            source: None,
            filter,
            log: ChangeLog::new(),
            notices: Vec::new(),
            listings: KnownDirectories::new(),
            nested: BTreeMap::new(),
            doubtful: BTreeSet::new(),
            rules_may_be_stale: false,
            muted,
            started: SystemTime::now(),
            ignored_changes: HashMap::default(),
            scope,
        }
    }

    pub fn has_barrier(&self) -> bool {
        self.source.is_some() && EventSource::IS_BARRIER
    }

    /// Whether the watcher has closed. A walk then stops halfway, so nothing here can be trusted.
    pub fn is_abandoned(&self) -> bool {
        self.scope.is_closed()
    }

    /// The paths that have changed after `since`. The caller has applied all events, under a filter that is current.
    pub fn observe(&mut self, since: Option<&ChangeToken>) -> Option<Observation> {
        let inputs = self.filter.inputs().clone();
        if !self.has_barrier() || !inputs.config.can_be_followed() {
            return None;
        }
        let next_token = Some(ChangeToken::Watcher { id: self.log.id(), time: self.log.now() });
        let (mut dirty, dirty_ignored) = match since {
            Some(ChangeToken::Watcher { id, time }) if *id == self.log.id() => self.log.dirty_since(*time),
            _ => return Some(Observation::of_everything(inputs, next_token)),
        };
        dirty.extend(self.doubtful.iter().cloned().chain(self.filter.unfollowed_submodules()));
        dirty.sort();
        Some(Observation { inputs, next_token, dirty, dirty_ignored })
    }

    pub fn degrade(&mut self, reason: String) {
        self.source = None;
        self.log.note_loss();
        self.notices.push(WatchEvent::Degraded(reason));
    }

    /// Whether names are composed as git does it on macOS, where both spellings lead to the file.
    pub fn precomposes(&self) -> bool {
        self.filter.inputs().config.precomposes_names()
    }

    pub fn read_listing(&self, directory: &RepoPath, with_versions: bool) -> DirectoryRead {
        let versions = with_versions.then(|| self.version_detail());
        known_directory::read(&directory.on_disk(&self.root), versions, self.precomposes())
    }

    pub fn version_detail(&self) -> VersionDetail {
        if self.has_barrier() { VersionDetail::Stamp } else { VersionDetail::ContentIfRacy }
    }

    /// Marks everything dirty: a write to a hard-linked file gives an event only for the name that it was opened by.
    pub fn note_hard_link(&mut self) {
        self.log.dirty(RepoPath::ROOT);
        self.rules_may_be_stale = true;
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
