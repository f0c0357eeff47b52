//! A transaction's last step when it takes HEAD elsewhere, or ends an operation. It runs no hook.

use serde::{Deserialize, Serialize};

use super::outcome::WriteResult;
use super::ref_change;
use crate::call::Call;
use crate::error::Result;
use crate::git::{BranchName, CommitId, Head, OpenOperation, RefChange, Repo};

/// Journals and checkpoints store this: see `docs/formats.md`.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeadMove {
    pub from: Head,
    pub to: Head,
    pub branch: Option<BranchMove>,
    pub ends: Option<OpenOperation>,
}

/// `None` stands for a branch that does not exist.
#[derive(Clone, Serialize, Deserialize)]
pub struct BranchMove {
    pub name: BranchName,
    pub from: Option<CommitId>,
    pub to: Option<CommitId>,
}

impl HeadMove {
    pub fn staying_at(head: &Head) -> Self {
        Self { from: head.clone(), to: head.clone(), branch: None, ends: None }
    }

    pub fn is_nothing(&self) -> bool {
        self.from == self.to && self.branch.is_none() && self.ends.is_none()
    }

    /// The commits that no ref may name afterwards.
    pub fn commits_left(&self) -> impl Iterator<Item = CommitId> {
        let of_branch = self.branch.iter().filter_map(|branch| branch.from.clone());
        let of_operation = self.ends.iter().flat_map(|operation| operation.commits.clone());
        self.from.commit.map(CommitId::from).into_iter().chain(of_branch).chain(of_operation)
    }

    /// Moves the branch and then HEAD. A branch that has moved there already is no obstacle.
    pub(super) fn move_refs(&self, repo: &Repo, call: &Call) -> WriteResult<()> {
        if let Some(BranchMove { name, from, to }) = self.branch.clone() {
            let name = name.to_ref();
            match to {
                Some(to) => {
                    let reason = format!("reset: moving to {to}");
                    ref_change::apply(&RefChange { name, from, to, reason, runs_hooks: false }, repo, call)?;
                }
                None if repo.resolve(&name, call)?.is_none() => {}
                None => repo.delete_refs(&[(name, from)], call)?,
            }
        }
        // `git switch -` finds the last branch by these words.
        let reason = format!("checkout: moving from {} to {}", name_of(&self.from), name_of(&self.to));
        match (&self.to.branch, self.to.commit) {
            (Some(branch), _) if self.from.branch != self.to.branch => {
                repo.set_head(&branch.to_ref(), &reason, call)?;
            }
            (None, Some(commit)) if self.from != self.to => {
                repo.detach_head(&commit.into(), &reason, call)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Leaves alone an operation that someone has begun since.
    pub(super) fn end_operation(&self, repo: &Repo, call: &Call) -> Result<()> {
        match &self.ends {
            Some(operation) if repo.open_operation(call)? == self.ends => repo.quit(operation.kind, call),
            _ => Ok(()),
        }
    }
}

fn name_of(head: &Head) -> String {
    let commit = || head.commit.map(|commit| commit.to_string());
    head.branch.as_ref().map(ToString::to_string).or_else(commit).unwrap_or_default()
}
