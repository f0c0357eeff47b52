//! The files that checkpoint stores have saved, among which may be the one that a hunk was made from.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::disk;
use crate::patch::MAX_FILE_BYTES;
use crate::text::Text;

pub struct SavedFiles {
    /// The stores' object folders, in which each file is named by its id.
    folders: Vec<PathBuf>,
    by_id: OnceCell<BTreeMap<Text, PathBuf>>,
}

impl SavedFiles {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, by_id: OnceCell::new() }
    }

    /// The saved files whose ids start with these digits. One that cannot be read is passed over, since it is only a hint.
    pub(super) fn starting_with(&self, digits: &Text) -> impl Iterator<Item = Vec<u8>> {
        let by_id = self.by_id.get_or_init(|| {
            let entries = self.folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
            entries.map(|entry| (entry.file_name().into_encoded_bytes().into(), entry.path())).collect()
        });
        let files = by_id.range(digits.clone()..).take_while(|(id, _)| id.starts_with(digits));
        files.filter_map(|(_, file)| disk::read_start(file, MAX_FILE_BYTES).ok())
    }
}
