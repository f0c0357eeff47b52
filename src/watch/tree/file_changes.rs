//! Works out which files were added, changed or removed, and logs those that matter to git. Everything here blocks.

use std::time::SystemTime;

use super::known_directory::KnownVersion;
use super::watched_tree::{KnownDirectories, WatchedTree, subtree};
use crate::disk::{Stamp, Stat};
use crate::engine::PathTree;
use crate::repo_path::{RepoPath, RepoPathBuf};

const MAX_IGNORED_CHANGES: usize = 50_000;

/// How to treat a file that is in both the old and the new listing of a directory.
#[derive(Clone, Copy, PartialEq)]
pub enum KeptFiles {
    /// The directory was replaced, so the file is another one.
    Changed,
    Compare,
}

impl WatchedTree {
    /// Records how the files now under `top` differ from `old`. Says whether any that matters to git does.
    pub fn record_difference(
        &mut self,
        top: &RepoPath,
        old: &KnownDirectories,
        kept_files: KeptFiles,
    ) -> bool {
        let mut changes = Vec::new();
        for (directory, before) in
            old.iter().filter(|(directory, _)| !was_unwatched(&self.listings, directory))
        {
            let now = self.listings.get(directory);
            let gone =
                before.files.keys().filter(|name| now.is_none_or(|now| !now.files.contains_key(*name)));
            changes.extend(gone.map(|name| (directory.join(name), before.ignored, true, false)));
        }
        for (directory, now) in subtree(&self.listings, top) {
            let before = old.get(directory);
            let was_ignored = was_unwatched(old, directory);
            for (name, version) in &now.files {
                let earlier = before.and_then(|before| before.files.get(name));
                let path = || directory.join(name);
                let has_changed = match earlier {
                    None => !was_ignored || self.changed_since(&path(), self.started),
                    Some(earlier) => {
                        kept_files == KeptFiles::Changed || self.differs(path, *earlier, *version)
                    }
                };
                changes.extend(has_changed.then(|| (path(), now.ignored, earlier.is_some(), true)));
            }
        }
        let mut any_matters = false;
        for (path, in_ignored, existed, exists) in changes {
            any_matters |=
                self.record(&path, in_ignored, existed, exists) || path.name().starts_with(b".git");
        }
        self.forget_rules(old);
        any_matters
    }

    pub fn differs(&self, path: impl Fn() -> RepoPathBuf, earlier: KnownVersion, now: KnownVersion) -> bool {
        match earlier.zip(now) {
            Some((earlier, now)) => earlier.differs_from(now, || path().on_disk(&self.root)),
            None => earlier != now,
        }
    }

    fn changed_since(&self, path: &RepoPath, moment: SystemTime) -> bool {
        Stat::of(&path.on_disk(&self.root)).is_ok_and(|stat| Stamp::from(&stat).changed_since(moment))
    }

    /// Logs a change to a file, unless it is ignored. Returns whether the file matters to git.
    pub fn record(&mut self, path: &RepoPath, in_ignored: bool, existed: bool, exists: bool) -> bool {
        let matters = self.filter.relevance(path, false, in_ignored).matters;
        let existed = self.ignored_changes.remove(path).unwrap_or(existed);
        if !matters && exists && self.ignored_changes.len() < MAX_IGNORED_CHANGES {
            self.ignored_changes.insert(path.to_owned(), existed);
        }
        if matters && (existed || exists) {
            self.listeners.record(path, existed, exists);
        }
        matters
    }

    /// Reports the recently changed files of a newly watched directory. A checkout writes files before the index and
    /// the rules that make them matter, so they had no events.
    pub fn record_revealed(&mut self, top: &RepoPath) {
        let listed = subtree(&self.listings, top);
        let files = listed.flat_map(|(directory, listing)| {
            listing.files.keys().map(|name| (directory.join(name), listing.ignored))
        });
        for (path, in_ignored) in
            files.filter(|(path, _)| self.changed_since(path, self.started)).collect::<Vec<_>>()
        {
            self.record(&path, in_ignored, false, true);
        }
    }

    pub fn recheck_ignored_changes(&mut self, scope: &PathTree) {
        for (path, existed) in
            self.ignored_changes.extract_if(|path, _| scope.contains(path)).collect::<Vec<_>>()
        {
            if let Some(in_ignored) = self.listings.get(path.parent()).map(|listing| listing.ignored) {
                self.record(&path, in_ignored, existed, true);
            }
        }
    }
}

/// Whether the directory was there, but ignored, when `listings` were made. Its files then neither came nor went.
fn was_unwatched(listings: &KnownDirectories, directory: &RepoPath) -> bool {
    let upwards = std::iter::once(directory).chain(directory.ancestors().rev());
    let outermost_missing = upwards
        .take_while(|directory| !listings.contains_key(*directory))
        .last()
        .map(RepoPath::parent_and_name);
    outermost_missing.is_some_and(|(parent, name)| {
        listings.get(parent).is_some_and(|parent| parent.subdirectories.contains(name))
    })
}
