//! What a commit is to hold, and what the index is to hold afterwards.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::{Blob, CleanFile};
use crate::repo_path::{RepoPath, RepoPathBuf};

#[derive(Default)]
pub(super) struct CommitPlan {
    /// Each path at which the commit differs from HEAD. `None` is a deletion.
    pub commit: BTreeMap<RepoPathBuf, Option<Blob>>,
    /// The index's new entries. Whatever else is staged stays.
    pub index: BTreeMap<RepoPathBuf, NewEntry>,
    pub warnings: Vec<String>,
    /// The new secret files, dependency folders and ignored files that stay out.
    pub left_out: BTreeSet<RepoPathBuf>,
    /// Whether the commit is of just what is staged.
    pub is_of_index: bool,
}

#[derive(Clone, Copy)]
pub struct NewEntry {
    pub blob: Option<Blob>,
    /// Set if the blob has just been made of the file on disk.
    pub file: Option<CleanFile>,
}

impl From<Option<Blob>> for NewEntry {
    fn from(blob: Option<Blob>) -> Self {
        Self { blob, file: None }
    }
}

impl CommitPlan {
    /// Has the commit hold `blob` at `path`, where HEAD has `committed`.
    pub fn set(&mut self, path: &RepoPath, committed: Option<Blob>, blob: Option<Blob>) {
        if blob == committed {
            self.commit.remove(path);
        } else {
            self.commit.insert(path.into(), blob);
        }
    }
}
