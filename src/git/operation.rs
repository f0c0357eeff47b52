//! The merge, rebase or the like that is waiting to be finished.

use std::path::Path;

use serde::Serialize;

use super::Repo;
use crate::call::Call;
use crate::disk;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Merge,
    Rebase,
    CherryPick,
    Revert,
    Bisect,
    Am,
}

/// The names in the git directory that come and go with an operation.
pub const OPERATION_FILES: [&str; 8] = [
    "rebase-apply",
    "rebase-merge",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-apply/applying",
    "sequencer/todo",
    "BISECT_LOG",
];

/// These two are refs, so they have no file in the git directory if the refs are kept in another way.
pub(super) const PICKS: [(&str, Operation); 2] =
    [("CHERRY_PICK_HEAD", Operation::CherryPick), ("REVERT_HEAD", Operation::Revert)];

impl Repo {
    /// Blocks.
    pub fn operation(&self, call: &Call) -> Result<Option<Operation>> {
        let found = Operation::from_files(&self.git_dir);
        if matches!(found, None | Some(Operation::Bisect)) && !self.keeps_refs_in_files() {
            for (name, operation) in PICKS {
                if self.has_ref(name.as_bytes(), call)? {
                    return Ok(Some(operation));
                }
            }
        }
        Ok(found)
    }
}

impl Operation {
    /// A rebase comes first because it merges and picks as it goes. Blocks.
    pub fn from_files(git_dir: &Path) -> Option<Self> {
        let marked = |(name, operation): (&str, Operation)| git_dir.join(name).exists().then_some(operation);
        let markers = [
            ("rebase-apply/applying", Operation::Am),
            ("rebase-apply", Operation::Rebase),
            ("rebase-merge", Operation::Rebase),
            ("MERGE_HEAD", Operation::Merge),
        ];
        let between_picks = || match disk::read_start(&git_dir.join("sequencer/todo"), 4).ok()?.as_slice() {
            b"pick" => Some(Operation::CherryPick),
            b"reve" => Some(Operation::Revert),
            _ => None,
        };
        (markers.into_iter().chain(PICKS).find_map(marked))
            .or_else(between_picks)
            .or_else(|| marked(("BISECT_LOG", Operation::Bisect)))
    }
}
