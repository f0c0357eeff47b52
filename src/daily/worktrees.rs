//! `addWorktree` and `removeWorktree`.

use std::cell::Cell;
use std::path::PathBuf;

use serde::Deserialize;

use super::context::Context;
use super::switch::find_target;
use crate::error::{Error, Result};
use crate::git::{BranchName, comes_back_to};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::path;
use crate::text::Text;
use crate::workspace::{self, SetUpOptions, check_branch};

#[derive(Deserialize)]
pub struct AddOptions {
    dir: Text,
    branch: Option<BranchName>,
    create: Option<bool>,
    from: Option<Text>,
}

#[derive(Deserialize)]
pub struct RemoveOptions {
    dir: Text,
    discard: Option<bool>,
}

/// A relative path starts at the root, as for a git that runs there.
fn folder(context: Context<'_>, dir: &Text) -> Result<PathBuf> {
    Ok(path::resolve(&context.repo.root.join(path::expanded("dir", dir)?)))
}

pub fn add_worktree(
    context: Context<'_>,
    options: &AddOptions,
    set_up: &SetUpOptions,
) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    let AddOptions { dir, branch, create, from } = options;
    let dir = &folder(context, dir)?;
    let Some(branch) = branch else {
        if *create == Some(true) {
            return Err(Error::invalid("Invalid `create`: it needs `branch`.").into());
        }
        let commit = repo.required_commit(from.as_ref().unwrap_or(&"HEAD".into()), call)?;
        return workspace::add_worktree(repo, (dir, &commit), set_up, || Ok(None), call);
    };
    check_branch("branch", branch)?;
    let target = find_target(context, branch, *create, from.as_ref())?;
    let is_claimed = Cell::new(false);
    let claim = || {
        if repo.is_on_branch(&branch.to_ref(), call)? || comes_back_to(&repo.git_dir, branch)? {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }
        target.claim(context, &repo.for_hooks())?;
        is_claimed.set(true);
        Ok(Some(branch.clone()))
    };
    let added = workspace::add_worktree(repo, (dir, &target.commit), set_up, claim, call);
    if added.is_err() && is_claimed.get() && !dir.join(".git").exists() {
        target.give_up(context);
    }
    added
}

pub fn remove_worktree(
    context: Context<'_>,
    RemoveOptions { dir, discard }: &RemoveOptions,
) -> StepResult<Outcome> {
    workspace::remove_worktree(context.repo, &folder(context, dir)?, *discard == Some(true), context.call)
}
