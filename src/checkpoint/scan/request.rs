//! What a scan is asked for.

use std::sync::Arc;

use crate::checkpoint::exclusions::Exclusions;
use crate::error::Result;
use crate::snapshot::{FilterDefaults, Limits, NameRule, SnapshotOptions};
use crate::status::Selection;

/// A larger file is only measured at first, and is read once it is known to fit.
pub const LARGE_FILE_BYTES: u64 = 10 << 20;

/// Each purpose needs all that the ones before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Diff,
    /// It needs what is staged.
    Restore,
    /// It needs the inodes of what is not held.
    Save,
}

pub struct ScanRequest<'a> {
    /// Its paths must be relative and normal.
    pub options: &'a SnapshotOptions,
    pub exclusions: &'a Arc<Exclusions>,
    /// The bytes that one checkpoint may hold.
    pub budget: u64,
    pub purpose: Purpose,
    /// Paths that are looked at even if the watcher reports no change there.
    pub named: &'a Selection,
    /// Whether to filter as `captureSnapshot` does and enter no repository, as checkpoints of version 1 did.
    pub follows_version_1: bool,
}

impl ScanRequest<'_> {
    pub(super) fn limits(&self) -> Result<Limits> {
        let of_version_1 = FilterDefaults { names_skip: NameRule::Anything, ..FilterDefaults::SNAPSHOT };
        self.options.limits(if self.follows_version_1 { of_version_1 } else { FilterDefaults::NONE })
    }

    pub(super) fn large_file_bytes(&self) -> u64 {
        self.options.large_file_bytes().unwrap_or(LARGE_FILE_BYTES)
    }
}
