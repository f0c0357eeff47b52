//! Adds and removes the watches of whole subtrees, as directories come, go or change their relevance. Everything here
//! blocks.

use super::file_changes::KeptFiles;
use super::known_directory::{self, DirectoryRead, KnownDirectory};
use super::watched_tree::{KnownDirectories, WatchedTree, subtree};
use crate::disk;
use crate::engine::PathTree;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::source::Placed;

const DIRECTORIES_PER_BATCH: usize = 16;

impl WatchedTree {
    /// Watches and lists `top` and all that matters under it, a level at a time.
    pub fn watch_subtree(&mut self, top: &RepoPath, ignored: bool) {
        let mut level = vec![(RepoPathBuf::from(top), ignored)];
        while !level.is_empty() && !self.is_abandoned() {
            // A directory is watched before it is listed, so that no file can appear unnoticed in between.
            for (directory, _) in &level {
                self.watch_directory(directory);
            }
            let (root, detail, precomposes) = (&self.root, self.version_detail(), self.precomposes());
            let read = |(directory, _): &(RepoPathBuf, _)| {
                known_directory::read(&directory.on_disk(root), Some(detail), precomposes)
            };
            let found = disk::in_parallel(&level, DIRECTORIES_PER_BATCH, |batch| {
                Ok(batch.iter().map(read).collect())
            });
            let found = level.into_iter().zip(found.expect("listing a directory gives no error"));
            level = found
                .flat_map(|((directory, ignored), found)| self.add_directory(directory, ignored, found))
                .collect();
        }
    }

    fn watch_directory(&mut self, directory: &RepoPath) {
        match self.source.as_mut().map(|source| source.watch(directory)) {
            Some(Ok(Placed::Uncovered)) => drop(self.doubtful.insert(directory.into())),
            // No parent reports when the root comes back.
            Some(Ok(Placed::Gone)) if directory.is_empty() => {
                self.root_inode = None;
                self.doubtful.insert(directory.into());
            }
            Some(Err(reason)) => self.degrade(reason),
            _ => {}
        }
    }

    /// Records one directory and reads its rules. Returns the subdirectories to watch next, and whether each is ignored.
    fn add_directory(
        &mut self,
        directory: RepoPathBuf,
        ignored: bool,
        DirectoryRead { listing, has_dot_git, readable, linked }: DirectoryRead,
    ) -> Vec<(RepoPathBuf, bool)> {
        self.read_rules(&directory, listing.has_rules());
        if !readable {
            self.doubtful.insert(directory.clone());
        }
        if has_dot_git {
            self.follow_dot_git(&directory);
        }
        if let Some(source) = self.source.as_ref().filter(|_| self.has_barrier()) {
            let is_file_here =
                |point: &&RepoPath| point.parent() == &*directory && listing.files.contains_key(point.name());
            self.uncovered
                .extend(source.mount_points().into_iter().filter(is_file_here).map(RepoPathBuf::from));
            for name in linked {
                self.note_link(directory.join(&name));
            }
        }
        let subdirectories = listing.subdirectories.iter().map(|name| directory.join(name));
        let judged = subdirectories.map(|path| (self.filter.relevance(&path, true, ignored), path));
        let next = judged
            .filter(|(relevance, _)| relevance.matters)
            .map(|(relevance, path)| (path, relevance.ignored))
            .collect();
        self.listings.insert(directory, KnownDirectory { ignored, ..listing });
        next
    }

    /// Stops watching `top` and all under it, and returns what was known of them.
    pub fn unwatch_subtree(&mut self, top: &RepoPath) -> KnownDirectories {
        let directories: Vec<_> =
            subtree(&self.listings, top).map(|(directory, _)| directory.clone()).collect();
        if let Some(source) = &mut self.source {
            source.unwatch(&directories);
        }
        if !directories.is_empty() {
            self.uncovered.retain(|file| file.strip_directory(top).is_none());
        }
        for directory in &directories {
            self.nested.remove(directory);
            if self.doubtful.remove(directory) {
                self.log.dirty(directory);
            }
        }
        directories.into_iter().filter_map(|directory| self.listings.remove_entry(&directory)).collect()
    }

    pub fn relist(&mut self, top: &RepoPath) {
        let ignored = self.listings.get(top).is_some_and(|listing| listing.ignored);
        let nested = self.nested.clone();
        let old = self.unwatch_subtree(top);
        self.watch_subtree(top, ignored);
        self.is_distrusted &= !top.is_empty();
        if self.record_difference(top, &old, KeptFiles::Compare) || self.nested != nested {
            self.log.dirty(top);
        }
    }

    /// Adds and removes watches after a change to the rules or the index, for the paths under `top` that `scope`
    /// touches.
    pub fn update_watches(&mut self, top: &RepoPath, scope: &PathTree) {
        let mut pending = vec![RepoPathBuf::from(top)];
        while let Some(directory) = pending.pop() {
            let Some(listing) = self.listings.get(&directory) else { continue };
            if self.filter.is_hidden_by_sparseness(&directory, listing.has_rules()) {
                self.doubtful.insert(directory.clone());
            }
            let subdirectories = listing.subdirectories.clone();
            let in_ignored = listing.ignored;
            let paths = subdirectories.iter().map(|name| directory.join(name));
            for path in paths.filter(|path| scope.touches(path)) {
                let relevance = self.filter.relevance(&path, true, in_ignored);
                match (self.listings.get_mut(&path), relevance.matters) {
                    (Some(listing), true) => {
                        listing.ignored = relevance.ignored;
                        pending.push(path);
                    }
                    (Some(_), false) => {
                        let old = self.unwatch_subtree(&path);
                        self.forget_rules(&old);
                    }
                    (None, true) => {
                        self.watch_subtree(&path, relevance.ignored);
                        self.record_revealed(&path);
                        self.log.dirty(&path);
                    }
                    (None, false) => {}
                }
            }
        }
        self.recheck_ignored_changes(scope);
    }
}
