//! What a project and its tasks keep on disk. A change here is a change to their format: see `docs/formats.md`.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk::{self, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{BranchName, CommitId, RefChange};
use crate::text::Text;
use crate::wire;

const VERSION: u64 = 1;
/// A journal has an entry for each file that its move changes.
const MAX_BYTES: u64 = 1 << 30;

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
    pub moving: Option<(CommitId, CommitId)>,
    /// The commits that this task may have left the remote's copy of the branch at.
    pub pushed: Vec<CommitId>,
    /// Where the branch was pushed. `None` stands for the base's remote.
    pub pushed_to: Option<String>,
    pub pull_request: Option<PullRequest>,
}

/// A sync that is under way, with what the record must say once its branch has moved.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Syncing {
    pub change: RefChange,
    pub onto: CommitId,
    pub landed_as: Option<CommitId>,
}

/// A landing that was tried. If the base contains `commit`, the work up to `tip` has landed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub tip: CommitId,
    /// `None` for a merged pull request whose commit is not known.
    pub commit: Option<CommitId>,
    /// For a deferred landing, everything that it was made from, so that asking again gives the same commit.
    pub recipe: Option<String>,
    /// Whether `commit` is known to have `tip` as a parent, so that the history itself shows what has landed.
    #[serde(default)]
    pub is_merge: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub tip: CommitId,
}

#[derive(Deserialize)]
struct VersionHeader {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct RecordFile<T> {
    version: u64,
    record: T,
}

pub enum LoadedRecord<T> {
    Absent,
    Whole(T),
    /// Holds a sentence that names the file and its fault.
    Damaged(String),
}

/// A file that cannot be parsed is `Damaged`. A newer format, and a failure to read, are errors.
pub fn load<T: DeserializeOwned>(file: &Path) -> Result<LoadedRecord<T>> {
    match disk::if_present(disk::read_start(file, MAX_BYTES)).during("read", file)? {
        Some(bytes) => parse(&bytes, file),
        None => Ok(LoadedRecord::Absent),
    }
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], file: &Path) -> Result<LoadedRecord<T>> {
    let name = Text::from(file);
    match serde_json::from_slice(bytes) {
        Ok(VersionHeader { version }) if version > VERSION => {
            Err(Error::newer_format(&name, version, VERSION).at(name))
        }
        _ => Ok(match serde_json::from_slice::<RecordFile<T>>(bytes) {
            Ok(versioned) => LoadedRecord::Whole(versioned.record),
            Err(cause) => LoadedRecord::Damaged(format!("{name} is damaged: {cause}.")),
        }),
    }
}

/// The error for a damaged record that nothing here can make good.
pub fn damage(file: &Path, fault: &str, remedy: &str) -> Error {
    Error::new(Code::Io, format!("{fault} {remedy}")).at(file)
}

/// Replaces the file by one rename. The caller holds the lock that makes it the only writer.
pub fn save(file: &Path, record: &impl Serialize) -> Result<()> {
    let incoming = file.with_added_extension("new");
    let write = || {
        let mut opened = permissions::private_file().create(true).truncate(true).open(&incoming)?;
        opened.write_all(&wire::to_json(&RecordFile { version: VERSION, record }))?;
        disk::flush_file(&opened)?;
        disk::rename(&incoming, file)
    };
    write().during("write", file)
}
