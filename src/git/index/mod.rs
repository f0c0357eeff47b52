//! The index in memory: the file's own bytes, and a table of where each entry is.
//!
//! Nothing is copied out of the bytes, since a status must read the whole index again after every `git add`.

mod bitmap;
mod cache_tree;
mod decode;
mod delta;
mod edit;
mod encode;
mod entry;
mod file;
mod last;
mod refresh;
mod rewrite;
mod stamp;
mod table;
#[cfg(test)]
mod tests;
mod whole;

pub use self::cache_tree::CachedTree;
pub use self::delta::IndexVersion;
pub use self::edit::{EntryChange, IndexEdit, Obstacle};
pub use self::entry::{Blob, EntryValue, IndexEntry, Mode, StatData};
pub(super) use self::last::LastIndex;
pub use self::refresh::CleanFile;
pub use self::rewrite::KnownTrees;
pub use self::stamp::IndexStamp;
pub use self::table::{Index, IndexChild};

/// Reads `bytes` as an index file.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    use crate::repo_path::RepoPath;

    if let Some(index) = decode::decode(bytes.to_vec(), gix_hash::Kind::Sha1, |_| Some(bytes.to_vec())) {
        drop((index.cache_tree(), index.fsmonitor(), index.spellings(RepoPath::new(b"a/B"), true)));
        index.children(RepoPath::ROOT, index.all()).for_each(drop);
        for entry in index.entries(index.all()) {
            std::hint::black_box((entry.id(), entry.skips_worktree()));
        }
    }
}
