//! What a survey is asked for, and the filter's defaults that follow from it.

use std::sync::Arc;

use crate::checkpoint::exclusions::Exclusions;
use crate::snapshot::{Defaults, SnapshotOptions};

/// In a plain folder, and in all nested repositories together. A first checkpoint of more would near its timeout.
pub const MAX_SOURCE_FILES: usize = 100_000;

pub struct Request<'a> {
    /// With paths that are relative and normal.
    pub options: &'a SnapshotOptions,
    pub exclusions: &'a Arc<Exclusions>,
    pub store_bytes: u64,
    /// Whether it is for a new checkpoint, which needs the index, and fails on a file that the store cannot hold.
    pub is_saved: bool,
    /// Whether to go by the watcher, which misses a few kinds of write.
    pub trusts_watcher: bool,
    /// Whether to filter as `captureSnapshot` does and enter no repository, as checkpoints of version 1 did.
    pub follows_version_1: bool,
}

impl Request<'_> {
    /// Where nothing is tracked, the number of a directory's files does not tell source from output.
    pub(super) fn defaults(&self, tracks_nothing: bool) -> Defaults {
        let usual = Defaults { spares_source: !self.follows_version_1, ..Defaults::SNAPSHOT };
        if tracks_nothing && usual.spares_source {
            Defaults { large_directory_files: usize::MAX, ..usual }
        } else {
            usual
        }
    }

    /// All of a plain folder's source is untracked, so it may fill half of the store.
    pub(super) fn defaults_of_folder(&self) -> Defaults {
        let usual = self.defaults(true);
        Defaults {
            max_files: MAX_SOURCE_FILES,
            max_bytes: usual.max_bytes.max(self.store_bytes / 2),
            ..usual
        }
    }
}
