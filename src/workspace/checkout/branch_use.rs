//! Finds the work tree that is using a branch, since such a branch cannot simply be moved or deleted.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::{BranchName, Operation, comes_back_to, linked_git_dirs, repository_at};
use crate::workspace::task::context::TaskContext;

pub enum BranchUse {
    /// The branch is checked out in one work tree, which is idle.
    At { dir: PathBuf, git_dir: PathBuf },
    /// The work tree is in the middle of a merge, a rebase or the like, or its folder is away, or there are several.
    Busy,
}

/// `None` if no work tree uses the branch.
pub fn find(task: &TaskContext<'_>, branch: &BranchName) -> Result<Option<BranchUse>> {
    let common_dir = &task.project.common_dir;
    for git_dir in linked_git_dirs(common_dir)?.iter().chain([common_dir]) {
        if comes_back_to(git_dir, branch)? {
            return Ok(Some(BranchUse::Busy));
        }
    }
    let mut found = task.git.worktrees_on(branch, task.call)?;
    let Some(dir) = found.pop() else { return Ok(None) };
    Ok(Some(match repository_at(&dir)? {
        Some(git_dir) if found.is_empty() && Operation::from_files(&git_dir).is_none() => {
            BranchUse::At { dir, git_dir }
        }
        _ => BranchUse::Busy,
    }))
}
