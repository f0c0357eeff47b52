//! What a project and its tasks keep on disk. A change here is a change to their format: see `docs/formats.md`.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::landing_record::Landing;
use crate::disk::record::{self, Durability};
pub use crate::disk::record::{LoadedRecord, damage};
use crate::error::Result;
use crate::git::{BranchName, CommitId, RefChange};
use crate::text::Text;

pub trait Record: Serialize + DeserializeOwned {
    const VERSION: u64;
}

impl Record for ProjectRecord {
    const VERSION: u64 = 1;
}

impl Record for TaskRecord {
    const VERSION: u64 = 2;
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Clone,
    Link,
    Init,
}

#[derive(Serialize, Deserialize)]
pub struct ProjectRecord {
    /// A random name that sets the project's refs apart from those of another project on the same repository.
    pub id: String,
    pub kind: SourceKind,
    /// A path, or a URL's host and path.
    pub source: Text,
}

/// A task's state. It is saved before each step that it describes, so that a rerun can tell whether that step happened.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskRecord {
    pub id: String,
    /// The name of the task's folder, its record and its private refs.
    #[serde(skip)]
    pub key: String,
    /// Empty only while a new task's start has not chosen it yet.
    pub branch: BranchName,
    pub base: BranchName,
    /// The remote that the caller named with the base, as in `upstream/main`.
    pub base_remote: Option<String>,
    /// Whether its submodules are checked out, and follow each sync.
    #[serde(default)]
    pub has_submodules: bool,
    /// Whether the worktree has yet to get its ignored files, its submodules and its `post-checkout`.
    #[serde(default)]
    pub needs_set_up: bool,
    /// Whether the worktree has been checked out in full.
    pub is_ready: bool,
    /// The commits of the base that the branch builds on. Nothing that they contain is the task's own.
    #[serde(rename = "forks")]
    pub fork_points: Vec<CommitId>,
    pub landings: Vec<Landing>,
    /// The commit of the base that has the landed work which a sync took off the branch.
    pub landed_as: Option<CommitId>,
    pub syncing: Option<Syncing>,
    /// The old and the new tip of a sync that an earlier release left half done, having written in place with no
    /// journal. That release stored an empty string for no commit.
    pub moving: Option<(String, CommitId)>,
    /// The commits that this task may have left the remote's copy of the branch at.
    pub pushed: Vec<CommitId>,
    /// Where the branch was pushed. `None` stands for the base's remote.
    pub pushed_to: Option<String>,
    pub pull_request: Option<PullRequest>,
    /// The copies of the branch that were pushed in its place, without the user's unpushed commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposed_as: Vec<ProposedCopy>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProposedCopy {
    pub tip: CommitId,
    pub commit: CommitId,
}

/// A sync that is under way, with what the record must say once its branch has moved.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Syncing {
    pub change: RefChange,
    pub onto: CommitId,
    pub landed_as: Option<CommitId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub tip: CommitId,
}

pub fn load<T: Record>(file: &Path) -> Result<LoadedRecord<T>> {
    record::load(file, T::VERSION)
}

pub fn save<T: Record>(file: &Path, record: &T) -> Result<()> {
    record::save(file, T::VERSION, record, Durability::Flushed)
}
