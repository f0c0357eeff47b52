//! Follows the files that can be written with no event under their name. Everything here blocks.

use super::file_version::{FileVersion, VersionDetail};
use super::watched_tree::WatchedTree;
use crate::disk::{self, Stat};
use crate::repo_path::{RepoPath, RepoPathBuf};

pub const FILES_PER_BATCH: usize = 512;

impl WatchedTree {
    /// Records whether events cover what is at `path` now.
    pub fn note_coverage(&mut self, path: &RepoPath, file: Option<Stat>) {
        let is_mounted = || self.source.as_ref().is_some_and(|source| source.mount_points().contains(&path));
        match file.filter(|_| self.has_barrier()) {
            Some(stat) if stat.has_other_names => self.note_link(path.into()),
            Some(_) if is_mounted() => drop(self.uncovered.insert(path.into())),
            _ => drop(self.uncovered.remove(path)),
        }
    }

    /// A new link gives an event only under its own name, so the file's other names must be searched for.
    pub fn note_link(&mut self, path: RepoPathBuf) {
        self.is_distrusted |= self.uncovered.insert(path);
    }

    /// The uncovered files whose version is not the known one.
    pub fn changed_uncovered_files(&self) -> Vec<RepoPathBuf> {
        let (root, listings) = (&self.root, &self.listings);
        let has_changed = |path: &&&RepoPathBuf| {
            let (directory, name) = path.parent_and_name();
            let file = path.on_disk(root);
            let now = Stat::of(&file)
                .ok()
                .map(|stat| FileVersion::of(&stat, VersionDetail::ContentIfRacy, || file));
            listings.get(directory).and_then(|listing| listing.files.get(name)) != Some(&now)
        };
        let all: Vec<_> = self.uncovered.iter().collect();
        let changed = disk::in_parallel(&all, FILES_PER_BATCH, |batch| {
            Ok(batch.iter().filter(has_changed).copied().collect())
        });
        changed.unwrap_or(all).into_iter().cloned().collect()
    }
}
