//! Tells whether two paths are one file, as on a file system that ignores case or Unicode form. Blocks.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct Spellings<'a> {
    root: &'a Path,
    by_directory: HashMap<RepoPathBuf, HashSet<RepoPathBuf>>,
}

impl<'a> Spellings<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, by_directory: HashMap::default() }
    }

    /// Both names lead somewhere, yet their directory lists only one. Inode numbers can differ by spelling.
    pub fn are_one_file(&mut self, left: &RepoPath, right: &RepoPath) -> Result<bool> {
        let is_missing = |path: &RepoPath| path.on_disk(self.root).symlink_metadata().is_err();
        if left.folded() != right.folded() || is_missing(left) || is_missing(right) {
            return Ok(false);
        }
        let steps = |path| RepoPath::ancestors(path).chain([path]);
        for (left, right) in steps(left).zip(steps(right)) {
            let (directory, name) = left.parent_and_name();
            let other_name = right.name();
            if name != other_name && self.lists(left)? && self.lists(&directory.join(other_name))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn lists(&mut self, path: &RepoPath) -> Result<bool> {
        let directory = path.parent();
        if !self.by_directory.contains_key(directory) {
            let paths = super::list(self.root, directory)?.into_iter().map(|(path, _)| path);
            self.by_directory.insert(directory.into(), paths.collect());
        }
        Ok(self.by_directory[directory].contains(path))
    }
}
