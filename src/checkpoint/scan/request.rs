//! What a scan is asked for, and the filter's defaults that follow from it.

use std::sync::Arc;

use crate::checkpoint::exclusions::Exclusions;
use crate::snapshot::{FilterDefaults, NameRule, SnapshotOptions};
use crate::status::Selection;

/// The most files to take from a plain folder, or from all nested repositories together. With more, a first
/// checkpoint would come near its timeout.
pub const MAX_SOURCE_FILES: usize = 100_000;

pub struct ScanRequest<'a> {
    /// Its paths must be relative and normal.
    pub options: &'a SnapshotOptions,
    pub exclusions: &'a Arc<Exclusions>,
    pub store_bytes: u64,
    /// Whether the scan is for a new checkpoint. It then includes the index, and fails on a file too large
    /// for the store.
    pub is_saved: bool,
    /// Paths that are looked at even if the watcher reports no change there.
    pub named: &'a Selection,
    /// Whether to filter as `captureSnapshot` does and enter no repository, as checkpoints of version 1 did.
    pub follows_version_1: bool,
}

impl ScanRequest<'_> {
    /// The filter's defaults in a repository. If nothing is tracked, source is untracked too, so no directory
    /// is skipped for its number of files.
    pub(super) fn defaults(&self, tracks_nothing: bool) -> FilterDefaults {
        let names_skip = if self.follows_version_1 { NameRule::Anything } else { NameRule::AllButSource };
        let usual = FilterDefaults { names_skip, ..FilterDefaults::SNAPSHOT };
        if tracks_nothing && !self.follows_version_1 {
            FilterDefaults { large_directory_files: usize::MAX, ..usual }
        } else {
            usual
        }
    }

    /// All of a plain folder's source is untracked, so it may fill half of the store.
    pub(super) fn defaults_of_folder(&self) -> FilterDefaults {
        let usual = self.defaults(true);
        FilterDefaults {
            max_files: MAX_SOURCE_FILES,
            max_bytes: usual.max_bytes.max(self.store_bytes / 2),
            ..usual
        }
    }
}
