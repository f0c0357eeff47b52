//! Keeps the filter's `.gitignore` rules in step with the watched directories. Everything here blocks.

use super::watched_tree::{KnownDirectories, WatchedTree};
use crate::repo_path::RepoPath;

impl WatchedTree {
    pub fn read_all_rules(&mut self) {
        let with_rules = self.listings.iter().filter(|(_, listing)| listing.has_rules());
        for directory in with_rules.map(|(directory, _)| directory.clone()).collect::<Vec<_>>() {
            self.read_rules(&directory, true);
        }
    }

    pub fn read_rules(&mut self, directory: &RepoPath, may_have_any: bool) {
        let has_rules = self.filter.set_rules(directory, may_have_any);
        if !has_rules.is_ok_and(|has_rules| !self.filter.is_hidden_by_sparseness(directory, has_rules)) {
            self.doubtful.insert(directory.into());
        }
    }

    /// Forgets the rules of the directories that are no longer watched.
    pub fn forget_rules(&mut self, old: &KnownDirectories) {
        for directory in old.keys().filter(|directory| !self.listings.contains_key(*directory)) {
            // Forgetting rules reads no file, and so cannot fail.
            let _ = self.filter.set_rules(directory, false);
        }
    }
}
