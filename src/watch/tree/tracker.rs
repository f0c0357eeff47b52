//! Applies file events to the watched tree. An event only says where to look, and the disk says what happened.
//! Everything here blocks.

use std::sync::Arc;

use foldhash::HashMap;

use super::file_changes::KeptFiles;
use super::file_version::{FileVersion, VersionDetail};
use super::filter::PathFilter;

use super::uncovered::FILES_PER_BATCH;
use super::watched_tree::{KnownDirectories, WatchedTree};
use crate::call::Call;
use crate::disk::{self, Stamp, Stat};
use crate::engine::PathTree;
use crate::error::Result;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::event::WatchEvent;
use crate::watch::source::{PathEvent, PathEvents, StartSource};

/// How far to go in catching up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The events that have arrived.
    Arrived,
    /// Every change made before now that the source's coverage promises. The caller has synced the source.
    Covered,
    /// Every change made before now, by the barrier or else by looking at every file.
    Everything,
}

pub struct Tracker {
    pub tree: WatchedTree,
    start_source: Option<Arc<StartSource>>,
}

impl Tracker {
    /// Without `start_source` it polls.
    pub fn start(tree: WatchedTree, start_source: Option<Arc<StartSource>>, call: &Call) -> Result<Self> {
        let mut tracker = Self { tree, start_source };
        tracker.tree.starting = Some(call.clone());
        tracker.restart_source();
        tracker.tree.watch_subtree(RepoPath::ROOT, false);
        // A file in an ignored directory is judged by its time, should that directory come to matter.
        disk::wait_for_file_clock(tracker.tree.started);
        tracker.tree.starting = None;

        tracker.tree.is_distrusted = false;
        call.check().map(|()| tracker)
    }

    fn restart_source(&mut self) {
        let Self { tree, start_source: Some(start_source) } = self else { return };
        // The old source is dropped first, which returns its watches to the quota.
        tree.source = None;
        tree.root_inode = Stamp::of(&tree.root).map(|stamp| stamp.inode());
        let listeners = tree.listeners.clone();
        match start_source(tree.filter.repo(), Arc::new(move || listeners.wake())) {
            Ok(source) => tree.source = Some(source),
            Err(reason) => tree.degrade(reason),
        }
    }

    /// Applies the waiting events. Returns whether the filter is current for the paths under `directory`.
    pub fn catch_up(&mut self, depth: Depth, directory: &RepoPath) -> bool {
        let mut path_events = self.tree.source.as_mut().map(|source| source.take());
        if let Some(path_events) = path_events.as_mut().filter(|_| depth != Depth::Arrived) {
            for file in self.tree.changed_uncovered_files() {
                path_events.add(file, PathEvent::Closed);
            }
        }
        // The filter is checked after the events are taken: if it is current now, it was current when they happened.
        let directory =
            if path_events.as_ref().is_some_and(PathEvents::is_empty) { directory } else { RepoPath::ROOT };
        let is_current = self.tree.filter.is_current(directory);
        match path_events {
            Some(PathEvents { lost: Some(reason), .. }) => self.recover(reason),
            Some(PathEvents { paths, .. }) if self.is_root_replaced(&paths) => {
                self.recover("The work tree's directory was moved or replaced.".into());
            }
            Some(PathEvents { paths, .. }) if self.tree.has_barrier() => self.apply(&paths, is_current),
            Some(PathEvents { paths, .. }) if depth != Depth::Everything => {
                self.apply_hints(&paths, is_current);
            }
            _ => {
                self.tree.relist(RepoPath::ROOT);
                // A read may have seen a state that has passed since, and whose hints were dropped here or earlier.
                self.tree.log.doubt_everything();
            }
        }
        if self.tree.is_distrusted && depth != Depth::Arrived {
            self.tree.relist(RepoPath::ROOT);
        }
        let is_inside = |nested: &&RepoPathBuf| nested.strip_directory(directory).is_some();
        for nested in self.tree.nested.keys().filter(is_inside).cloned().collect::<Vec<_>>() {
            if self.tree.note_dot_git(&nested) {
                self.tree.log.dirty(&nested);
            }
        }
        is_current
    }

    fn is_root_replaced(&self, arrived: &HashMap<RepoPathBuf, PathEvent>) -> bool {
        let now = Stamp::of(&self.tree.root).map(|stamp| stamp.inode());
        // macOS may repeat the event of the root's creation.
        let is_reported = arrived.get(RepoPath::ROOT) == Some(&PathEvent::Replaced)
            && (self.tree.has_barrier() || now.is_none());
        is_reported || self.tree.root_inode != now
    }

    pub fn apply_hints(&mut self, hinted: &HashMap<RepoPathBuf, PathEvent>, is_current: bool) {
        let arrived = self.tree.confirm(hinted);
        self.apply(&arrived, is_current);
    }

    pub fn replace_filter(&mut self, filter: PathFilter) {
        // Waiting events are applied under the old filter, so that a file deleted and then untracked is still reported.
        self.catch_up(Depth::Arrived, RepoPath::ROOT);
        self.tree.log.note_status_input();
        let old = std::mem::replace(&mut self.tree.filter, filter);
        let changed = self.tree.filter.paths_changed_since(&old);
        let dirty = self.tree.filter.dirty_since(&old);
        if !self.tree.filter.inherit(old) {
            self.tree.read_all_rules();
        }
        let ignore_case = self.tree.filter.inputs().settings.ignore_case;
        self.tree
            .update_watches(RepoPath::ROOT, &PathTree::of(changed.iter().map(|path| &**path), ignore_case));
        for path in &dirty {
            self.tree.log.dirty(path);
        }
    }

    fn recover(&mut self, reason: String) {
        self.restart_source();
        self.tree.relist(RepoPath::ROOT);
        self.tree.log.dirty(RepoPath::ROOT);
        self.tree.listeners.report_loss(&WatchEvent::Rescan(reason));
    }

    fn apply(&mut self, arrived: &HashMap<RepoPathBuf, PathEvent>, is_current: bool) {
        // What lies in a replaced directory is listed anew with it.
        let is_replaced = |directory: &RepoPath| arrived.get(directory) >= Some(&PathEvent::Replaced);
        let mut paths: Vec<_> =
            arrived.iter().filter(|(path, _)| !path.ancestors().any(is_replaced)).collect();
        paths.sort();
        for (directory, name) in paths.iter().map(|(path, _)| path.parent_and_name()) {
            if name.eq_ignore_ascii_case(b".gitignore") && self.tree.listings.contains_key(directory) {
                self.tree.read_rules(directory, true);
                self.tree.update_watches(directory, &PathTree::EVERYTHING);
            }
        }
        // A directory may have moved to where another was, so every old path is unwatched before any new one is watched.
        let replaced: Vec<_> = paths
            .iter()
            .map(|(path, event_kind)| {
                (**event_kind >= PathEvent::Replaced).then(|| self.tree.unwatch_subtree(path))
            })
            .collect();
        let root = &self.tree.root;
        let stats = disk::in_parallel(&paths, FILES_PER_BATCH, |batch| {
            Ok(batch.iter().map(|(path, _)| Stat::of(&path.on_disk(root))).collect())
        });
        let found = stats.expect("each stat keeps its own error").into_iter().zip(replaced);
        for ((path, event_kind), (stat, old)) in paths.into_iter().zip(found) {
            let (directory, name) = path.parent_and_name();
            // A chmod may have made an unreadable directory readable.
            if self.tree.doubtful.contains(path) {
                self.tree.relist(path);
            }
            // A file system that ignores case gives git these files under any spelling.
            match &*name.to_ascii_lowercase() {
                b"" | b".gitmodules" => self.tree.log.dirty(RepoPath::ROOT),
                b".gitignore" | b".gitattributes" => self.tree.log.dirty(directory),
                b".git" if !directory.is_empty() && self.tree.listings.contains_key(directory) => {
                    self.tree.follow_dot_git(directory);
                    self.tree.log.dirty(directory);
                }
                _ => {}
            }
            if matches!(name, b"" | b".git") {
                continue;
            }
            if self.apply_event(path, *event_kind, stat, old.as_ref()) || !is_current {
                self.tree.log.dirty(path);
            } else if *event_kind >= PathEvent::Replaced {
                self.tree.log.dirty_ignored(path);
            }
        }
    }

    /// Applies one event, and returns whether the path matters to git. For a replaced path, `old` is what was known
    /// under it.
    fn apply_event(
        &mut self,
        path: &RepoPath,
        event_kind: PathEvent,
        stat: std::io::Result<Stat>,
        old: Option<&KnownDirectories>,
    ) -> bool {
        let tree = &mut self.tree;
        let (directory, name) = path.parent_and_name();
        let detail =
            if tree.uncovered.contains(path) { VersionDetail::ContentIfRacy } else { tree.version_detail() };
        let Some(parent) = tree.listings.get_mut(directory) else { return false };
        let stat = match stat {
            _ if event_kind == PathEvent::Unlisted => None,
            Err(error) if !disk::is_absence(&error) => {
                tree.doubtful.insert(directory.into());
                return true;
            }
            stat => stat.ok(),
        };
        let file = stat.filter(|stat| stat.kind.has_content());
        let is_directory = stat.is_some_and(|stat| stat.kind.is_directory());
        let version = file.map(|stat| Some(FileVersion::of(&stat, detail, || path.on_disk(&tree.root))));
        let earlier = parent.update(name, version, is_directory);
        let in_ignored = parent.ignored;
        tree.note_coverage(path, file);
        let was_only_opened = |(earlier, now)| {
            event_kind == PathEvent::Closed && !tree.differs(|| path.to_owned(), earlier, now)
        };
        if earlier.zip(version).is_some_and(was_only_opened) {
            // No file event is reported, but the path still becomes dirty: a write through mmap need not change the
            // stat.
            return tree.filter.relevance(path, false, in_ignored).matters;
        }

        // A replaced path may have been a file when a status last saw it, even if it is a directory now.
        let matters_as_file = (old.is_some() || !is_directory)
            && tree.record(path, in_ignored, earlier.is_some(), file.is_some());

        if old.is_none() && !is_directory {
            return matters_as_file;
        }
        let relevance = tree.filter.relevance(path, true, in_ignored);
        if is_directory && relevance.matters && !tree.listings.contains_key(path) {
            tree.watch_subtree(path, relevance.ignored);
        }
        if let Some(old) = old {
            tree.record_difference(path, old, KeptFiles::Changed);
        }
        matters_as_file || relevance.matters
    }
}
