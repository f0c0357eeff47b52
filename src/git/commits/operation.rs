//! The merge, rebase or the like that is waiting to be finished.

use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::history::leading_ids;
use crate::git::{BranchName, CommitId, Head, RefName, Repo, read_small};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Merge,
    Rebase,
    CherryPick,
    Revert,
    Bisect,
    Am,
}

/// An operation other than a bisection, with what tells it from another of its kind. Checkpoints and journals store it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenOperation {
    pub kind: Operation,
    /// For a merge, the commits that are being merged.
    pub commits: Vec<CommitId>,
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
pub(in crate::git) const PICKS: [(&str, Operation); 2] =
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

    pub fn open_operation(&self, call: &Call) -> Result<Option<OpenOperation>> {
        let Some(kind) = self.operation(call)?.filter(|kind| *kind != Operation::Bisect) else {
            return Ok(None);
        };
        let mut commits = Vec::new();
        for file in kind.identifying_files() {
            commits.extend(leading_ids(&read_small(&self.git_dir.join(file))?.unwrap_or_default()));
        }
        if let Some((name, _)) = PICKS.iter().find(|(_, pick)| *pick == kind && commits.is_empty()) {
            commits.extend(self.resolve(name, call)?);
        }
        Ok(Some(OpenOperation { kind, commits }))
    }

    /// When the open operation began, if a file tells.
    pub fn operation_began(&self, kind: Operation) -> Option<std::time::SystemTime> {
        let picks = PICKS.iter().filter(|(_, pick)| *pick == kind).map(|(name, _)| name);
        let mut files = kind.identifying_files().iter().chain(picks);
        files.find_map(|file| self.git_dir.join(file).metadata().ok()?.modified().ok())
    }

    /// The branch that the open rebase will come back to.
    pub fn branch_being_rebased(&self) -> Result<Option<BranchName>> {
        for file in ["rebase-merge/head-name", "rebase-apply/head-name"] {
            if let Some(name) = read_small(&self.git_dir.join(file))? {
                return Ok(RefName::new(name.trim_end()).to_branch());
            }
        }
        Ok(None)
    }

    /// Where HEAD was before the open rebase detached it.
    pub fn head_before_rebase(&self, call: &Call) -> Result<Option<Head>> {
        let branch = self.branch_being_rebased()?;
        let commit = match &branch {
            Some(branch) => self.resolve(branch.to_ref(), call)?,
            None => self.commit_before(Operation::Rebase, call)?,
        };
        Ok(commit.map(|commit| Head { branch, commit: Some(commit.0) }))
    }

    /// Ends the operation, and touches neither the files, the index nor HEAD. What it had put away becomes a stash.
    pub fn quit(&self, kind: Operation, call: &Call) -> Result<()> {
        if kind == Operation::Bisect {
            return Ok(());
        }
        self.without_hooks(&[kind.command(), "--quit"], call)?.run()?;
        if matches!(kind, Operation::Rebase | Operation::Am) {
            // These two leave behind the merge or the pick that they had stopped in.
            self.without_hooks(&["cherry-pick", "--quit"], call)?.run()?;
            self.delete_refs(&[(RefName::new("REBASE_HEAD"), None)], call)?;
        }
        Ok(())
    }
}

impl Operation {
    pub(in crate::git) fn command(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Rebase => "rebase",
            Self::CherryPick => "cherry-pick",
            Self::Revert => "revert",
            Self::Am => "am",
            Self::Bisect => "bisect",
        }
    }

    /// The files in the git directory that stay the same from the operation's start to its end.
    fn identifying_files(self) -> &'static [&'static str] {
        match self {
            Self::Merge => &["MERGE_HEAD"],
            Self::Rebase => &[
                "rebase-merge/orig-head",
                "rebase-merge/onto",
                "rebase-apply/orig-head",
                "rebase-apply/onto",
            ],
            Self::CherryPick | Self::Revert => &["sequencer/head"],
            Self::Am => &["rebase-apply/last"],
            Self::Bisect => &[],
        }
    }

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
