//! What a move writes down before it touches a file. A change here is a change to a format: see `docs/formats.md`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git::{Blob, ContentId, LsFilesEntry, Mode, RefChange};
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// Under the move's folder: the new files by their paths, until each is put in place.
pub const STAGED: &str = "new";
/// Under the move's folder: the old files by their numbers, once each is put aside.
pub const DISPLACED: &str = "old";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveJournal {
    pub work_tree: Text,
    pub change: RefChange,
    pub files: Vec<JournalEntry>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JournalEntry {
    /// The old file's name in the `DISPLACED` folder.
    pub number: usize,
    pub path: RepoPathBuf,
    pub old: PathVersion,
    pub new: PathVersion,
    /// Whether a file that is leaving answers to this path too, as where case is ignored.
    pub is_respelling: bool,
}

/// One path before or after the move.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PathVersion {
    mode: u32,
    id: ContentId,
    pub skips_worktree: bool,
    /// The bytes on disk, which filters can make differ from the blob. A directory counts as absent.
    pub on_disk: PathState,
}

#[derive(Clone, Copy)]
pub enum OldOrNew {
    Old,
    New,
}

pub fn folder(git_dir: &Path) -> PathBuf {
    git_dir.join("gitkeel").join("move")
}

pub fn file(git_dir: &Path) -> PathBuf {
    folder(git_dir).join("journal.json")
}

impl OldOrNew {
    pub fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }
}

impl JournalEntry {
    pub fn displaced_path(&self) -> RepoPathBuf {
        self.number.to_string().as_str().into()
    }

    pub fn version(&self, side: OldOrNew) -> &PathVersion {
        match side {
            OldOrNew::Old => &self.old,
            OldOrNew::New => &self.new,
        }
    }
}

impl PathVersion {
    pub fn new(blob: Blob, skips_worktree: bool, on_disk: PathState) -> Self {
        Self { mode: blob.mode.0, id: ContentId(blob.id), skips_worktree, on_disk }
    }

    pub fn blob(&self) -> Blob {
        Blob { mode: Mode(self.mode), id: self.id.0 }
    }

    pub fn has_file(&self) -> bool {
        self.on_disk != PathState::Absent
    }

    /// Git keeps an empty directory for a submodule that is not checked out.
    pub fn needs_directory(&self) -> bool {
        Mode(self.mode) == Mode::GITLINK && !self.skips_worktree
    }

    /// Whether the index has this entry, with no conflict.
    pub fn is_listed_as(&self, listed: Option<&LsFilesEntry>) -> bool {
        is_listed_as(self.blob(), listed)
    }
}

pub fn is_listed_as(blob: Blob, listed: Option<&LsFilesEntry>) -> bool {
    listed.map_or(blob.mode == Mode::NONE, |listed| !listed.is_unmerged && listed.blob == blob)
}
