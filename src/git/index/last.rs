//! The one copy of each index file that this process keeps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::table::Index;
use crate::call::lock;

/// The version of an index file that was read last.
#[derive(Default)]
pub struct LastIndex(pub(super) Mutex<Option<Arc<Index>>>);

impl LastIndex {
    /// The one that all of this process's readers of `file` share. No option of theirs changes what the file says.
    pub fn shared(file: &Path) -> Arc<Self> {
        static BY_FILE: Mutex<BTreeMap<PathBuf, Weak<LastIndex>>> = Mutex::new(BTreeMap::new());
        let mut by_file = lock(&BY_FILE);
        if let Some(shared) = by_file.get(file).and_then(Weak::upgrade) {
            return shared;
        }
        by_file.retain(|_, shared| shared.strong_count() > 0);
        let shared = Arc::default();
        by_file.insert(file.to_owned(), Arc::downgrade(&shared));
        shared
    }
}
