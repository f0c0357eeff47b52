//! What a patch is applied to: the work tree, the index or a commit.

use crate::error::Result;
use crate::git::Mode;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// A file's bytes, a symlink's target, or the line that stands for a submodule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileContent {
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

/// What a target has at a path.
#[derive(Clone)]
pub enum Existing {
    /// Nothing, or a directory.
    Nothing,
    File(FileContent),
    /// A conflict in the index, or a special file.
    Unusable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    WorkTree,
    /// This and the next hold blobs, which git may have converted.
    Index,
    Commit,
}

pub trait PatchTarget {
    fn kind(&self) -> TargetKind;

    fn get(&self, path: &RepoPath) -> Result<Existing>;

    /// The files under `path`, if it is a directory.
    fn files_under(&self, path: &RepoPath) -> Result<Vec<RepoPathBuf>>;

    /// The mode with which it would hold a file of this one.
    fn mode_as_kept(&self, mode: Mode) -> Mode {
        mode
    }

    /// Whether the two are spellings of one name.
    fn is_same_file(&self, _first: &RepoPath, _second: &RepoPath) -> bool {
        false
    }
}
