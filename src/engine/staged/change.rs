//! One difference between HEAD and the index.

use crate::git::{Blob, RawChange};
use crate::repo_path::RepoPathBuf;
use crate::status::{RenameSource, StatusCode};

/// The staged half of a path's entry in a status. A conflict has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagedChange {
    pub path: RepoPathBuf,
    pub code: StatusCode,
    pub head: Option<Blob>,
    pub index: Option<Blob>,
    pub origin: Option<RenameSource>,
}

impl StagedChange {
    pub(in crate::engine) fn as_change(&self, kind: gix_hash::Kind) -> RawChange {
        let [before, after] = [self.head, self.index].map(|blob| blob.unwrap_or(Blob::none(kind)));
        RawChange { letter: self.code as u8, path: self.path.clone(), before, after, origin: None }
    }

    pub(in crate::engine) fn of(change: RawChange) -> Option<Self> {
        Some(Self {
            path: change.path,
            code: StatusCode::from_letter(change.letter)?,
            head: change.before.if_present(),
            index: change.after.if_present(),
            origin: change.origin.map(|(original_path, score)| RenameSource { original_path, score }),
        })
    }
}
