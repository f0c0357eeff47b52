//! The parsed `.gitignore` and `.gitattributes` files of a work tree, each kept while its stat stays the same.

use std::sync::Arc;

use super::memo::Memo;
use super::root::Root;
use crate::error::Result;
use crate::ignore::{Dialect, RulesFile};
use crate::repo_path::RepoPath;
use crate::{disk, text};

pub struct TreeFiles<T>(pub Memo<u128, RulesFile<Arc<T>>>);

impl<T> Default for TreeFiles<T> {
    fn default() -> Self {
        Self(Memo::default())
    }
}

impl<T> TreeFiles<T> {
    /// Blocks.
    pub fn read(
        &self,
        root: &Root,
        path: &RepoPath,
        dialect: Dialect,
        parse: impl FnOnce(Vec<u8>) -> Arc<T>,
    ) -> Result<RulesFile<Arc<T>>> {
        let stat = match disk::if_present(root.directory.stat(path)) {
            Ok(Some(stat)) => stat,
            Ok(None) => return Ok(RulesFile::Absent),
            Err(_) => return Ok(RulesFile::Unusable),
        };
        let key = text::digest(&(path, stat, dialect));
        if let Some(known) = self.0.get(&key) {
            return Ok(known);
        }
        let file = RulesFile::in_tree(&root.directory, &root.path, path)?.map(parse);
        if root.can_remember(&stat) && !file.is_unusable() {
            self.0.insert(key, file.clone());
        }
        Ok(file)
    }
}
