//! Follows the repositories inside the work tree, which git lists as one entry each. Everything here blocks.

use std::path::PathBuf;

use super::watched_tree::WatchedTree;
use crate::git::repository_at;
use crate::path;
use crate::repo_path::RepoPath;

impl WatchedTree {
    /// Watches a `.git` that is new or may have been replaced.
    pub fn follow_dot_git(&mut self, directory: &RepoPath) {
        let on_disk = directory.on_disk(&self.root);
        let git_dir = path::real(&self.repository_at(directory).unwrap_or_else(|| on_disk.join(".git")));
        if !directory.is_empty()
            && let Some(source) = &mut self.source
            && let Ok(git_dir) = git_dir
            && let Err(reason) = source.watch_git_dir(directory, &git_dir)
        {
            self.degrade(reason);
        }
        self.note_dot_git(directory);
    }

    /// The git directory of the repository at `directory`. If its `.git` cannot be read, the directory is marked
    /// doubtful.
    fn repository_at(&mut self, directory: &RepoPath) -> Option<PathBuf> {
        repository_at(&directory.on_disk(&self.root)).unwrap_or_else(|_| {
            self.doubtful.insert(directory.into());
            None
        })
    }

    /// Records whether the directory is a repository, and returns whether that has changed.
    pub fn note_dot_git(&mut self, directory: &RepoPath) -> bool {
        let on_disk = directory.on_disk(&self.root);
        let has_dot_git = !directory.is_empty() && on_disk.join(".git").symlink_metadata().is_ok();
        let is_repository = has_dot_git && self.repository_at(directory).is_some();
        let was = if has_dot_git {
            self.nested.insert(directory.into(), is_repository)
        } else {
            self.nested.remove(directory)
        };
        was.unwrap_or(false) != is_repository
    }
}
