//! Checkpoints of a work tree, and an undo that saves whatever it destroys.
//!
//! `handle.rs` has the calls. `scan/` lists the work tree's files with their hashes, as a manifest. `save.rs` writes a
//! manifest and the files' content to `store/`. `diff.rs` and `restore/` compare a saved manifest with a new scan.

mod arrivals;
mod backup;
mod base;
mod bounds;
mod budget;
mod closed_folders;
mod contents;
mod context;
mod current;
mod diff;
mod exclusions;
mod handle;
mod lfs;
mod manifest;
mod merged;
mod open;
mod restore;
mod save;
mod scan;
mod scope;
mod skipped_paths;
mod staging;
mod store;
#[cfg(test)]
mod tests;
mod tree;

pub use self::backup::{Backup, BackupRequest};
pub use self::diff::CheckpointRange;
pub use self::handle::{Checkpoints, CreateOptions};
pub use self::open::{StoreOptions, open_plain_folder, pins_of_default_store};
pub use self::restore::RestoreOptions;
pub use self::store::Checkpoint;
pub use self::tree::CheckpointedTree;

/// Reads `bytes` as each kind of file in a store.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    use crate::repo_path::RepoPathBuf;

    drop(serde_json::from_slice::<store::CheckpointRecord>(bytes));
    drop(serde_json::from_slice::<Vec<(RepoPathBuf, Vec<crate::git::EntryValue>)>>(bytes));
    if let Ok(rules) = serde_json::from_slice(bytes) {
        crate::ignore::GitRules::from_saved(&rules)
            .ignores(crate::repo_path::RepoPath::new(b"src/deep/kept.log"), false);
    }
    for (path, _) in
        serde_json::from_slice::<Vec<(RepoPathBuf, crate::probe::PathState)>>(bytes).unwrap_or_default()
    {
        path.is_safe();
    }
}
