//! What the filter takes and gives.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

pub const DEFAULT_IGNORED_NAMES: &[&str] = &[
    "node_modules",
    ".venv",
    "venv",
    "env",
    ".env",
    "dist",
    "build",
    ".pytest_cache",
    ".mypy_cache",
    ".cache",
    ".tox",
    "__pycache__",
];

pub struct Limits {
    pub ignored_names: HashSet<Text>,
    pub large_directory_files: usize,
    pub large_file_bytes: u64,
    pub max_files: usize,
    pub max_bytes: u64,
    pub names_skip: NameRule,
}

/// What `ignored_names` skip.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameRule {
    Anything,
    /// Only a folder that holds no tracked file.
    UntrackedFolders,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UntrackedPath {
    /// A directory's path ends in "/".
    pub path: RepoPathBuf,
    pub kind: UntrackedKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UntrackedKind {
    ForcedFile,
    File,
    /// A secret file or a dependency folder.
    Local,
    NestedRepository,
    UnreadableDirectory,
}

/// What the filter needs to know of the index.
pub trait IndexLookup {
    fn holds_tracked_files(&self, directory: &RepoPath) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SkipReason {
    IgnoredName,
    LargeFile,
    LargeDirectory,
    NestedRepository,
    Budget,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: RepoPathBuf,
    pub reason: SkipReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip)]
    pub files: Vec<RepoPathBuf>,
}

impl Skipped {
    pub fn new(path: &RepoPath, reason: SkipReason, size: Option<u64>) -> Self {
        Self { path: path.into(), reason, size, files: Vec::new() }
    }

    pub(super) fn covers(&self, path: &RepoPath) -> bool {
        self.path.ends_with(b"/") && path.starts_with(&self.path)
    }
}

/// Both lists are sorted by path, and no skipped entry lies under another.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Filtered {
    pub kept: Vec<RepoPathBuf>,
    pub skipped: Vec<Skipped>,
}
