//! Tells whether two paths are one file, as on a file system that ignores case or Unicode form. Blocks.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::path;
use crate::text::Text;

pub struct Spellings<'a> {
    root: &'a Path,
    by_directory: HashMap<Text, HashSet<Text>>,
}

impl<'a> Spellings<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, by_directory: HashMap::default() }
    }

    /// Both names lead somewhere, yet their directory lists only one. Inode numbers can differ by spelling.
    pub fn are_one_file(&mut self, left: &[u8], right: &[u8]) -> Result<bool> {
        let is_missing = |path: &[u8]| path::on_disk(self.root, path).symlink_metadata().is_err();
        if path::fold(left) != path::fold(right) || is_missing(left) || is_missing(right) {
            return Ok(false);
        }
        let steps = |path| path::ancestors(path).chain([path]);
        for (left, right) in steps(left).zip(steps(right)) {
            let (directory, name) = path::split(left);
            let other_name = path::split(right).1;
            if name != other_name && self.lists(left)? && self.lists(&path::join(directory, other_name))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn lists(&mut self, path: &[u8]) -> Result<bool> {
        let directory = path::split(path).0;
        if !self.by_directory.contains_key(directory) {
            let paths = super::list(self.root, directory)?.into_iter().map(|(path, _)| path);
            self.by_directory.insert(directory.into(), paths.collect());
        }
        Ok(self.by_directory[directory].contains(path))
    }
}
