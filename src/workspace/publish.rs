//! Moves a base to a landing's commit: on the remote, locally, or with its checkout. If it cannot move, the landing is
//! deferred.
//!
//! After a failure the base is read again, because git's words do not prove whether it moved.

use std::path::PathBuf;

use super::branch_use::{self, BranchUse};
use super::checkout::{self, Blockers, Checkout};
use super::context::TaskContext;
use super::outcome::{BlockReason, EarlyExit, Outcome, TaskResult};
use super::ref_change::{self, SwapResult};
use super::{base, push};
use crate::error::Result;
use crate::git::{CommitId, RefChange};
use crate::ledger;

/// How often to push while another push holds the remote's lock on the branch and has not moved it yet.
const CONTENDED_TRIES: usize = 3;

pub fn push_base(task: &TaskContext<'_>, remote: &str, change: &RefChange) -> TaskResult<SwapResult> {
    push::send_what_is_needed(task, remote, change.from.as_ref(), &change.to)?;
    let mut tries = 0;
    loop {
        let Err(failed) =
            push::push(task, remote, &task.record.base, change.from.as_ref(), Some(&change.to))?
        else {
            return Ok(SwapResult::Done);
        };
        let now = match base::fetch_base(task, remote) {
            Err(EarlyExit::Outcome(_)) => return Err(push::exit_for(task, failed, remote)),
            now => now?,
        };
        if let Some(swap) = ref_change::result_at(change, now.as_ref(), &task.git, task.call)? {
            return Ok(swap);
        }
        tries += 1;
        if tries == CONTENDED_TRIES || !failed.is_contention {
            return Err(push::exit_for(task, failed, remote));
        }
    }
}

/// Moves the local base. `None` if it is checked out and is to be left alone. The caller holds the repository's lock.
pub fn move_base(
    task: &TaskContext<'_>,
    change: &RefChange,
    updates_checkout: bool,
) -> TaskResult<Option<SwapResult>> {
    if let Some(swap) = ref_change::result(change, &task.git, task.call)? {
        return Ok(Some(swap));
    }
    match branch_use::find(task, &task.record.base)? {
        None => ref_change::apply(change, &task.git, &task.project.common_dir, task.call).map(Some),
        // Moving only the ref would stage the reverse, and the user's next commit would undo the landing.
        Some(_) if !updates_checkout => Ok(None),
        Some(BranchUse::At { dir, git_dir }) => fast_forward(task, dir, git_dir, change).map(Some),
        Some(BranchUse::Busy) => Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new())),
    }
}

/// Moves the base together with its checkout, and leaves that as `git merge --ff-only` would.
fn fast_forward(
    task: &TaskContext<'_>,
    dir: PathBuf,
    git_dir: PathBuf,
    change: &RefChange,
) -> TaskResult<SwapResult> {
    let TaskContext { project, call, .. } = *task;
    let git = project.git.at_worktree(&dir, &git_dir);
    if git.operation(call)?.is_some() {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
    }
    // The index goes in the ledger before and after the move, since an audit can begin or end during it.
    let index = git_dir.join("index");
    ledger::note_file(&project.common_dir, &index, change.from.as_ref(), Some(&change.to));
    let checkout = Checkout { project, dir, git_dir, git: git.clone(), call };
    let swap = checkout::move_branch(&checkout, change, Blockers::ChangesInTheWay)?;
    ledger::note_file(&project.common_dir, &index, Some(&change.to), Some(&change.to));
    if swap == SwapResult::Done {
        // The work has landed, whatever becomes of the hook.
        let _ = git.run_hook("post-merge", &["0"], None, &call.unstoppable());
    }
    Ok(swap)
}

/// Whether the landing branch is at a commit of this task's making, and in nobody's work tree.
pub fn owns_landing_branch(task: &TaskContext<'_>, commit: &CommitId) -> Result<bool> {
    let is_ours = task.record.landings.iter().any(|landing| landing.commit.as_ref() == Some(commit));
    Ok(is_ours && branch_use::find(task, &task.landing_branch())?.is_none())
}

/// Puts `commit` on the task's landing branch, for the user to merge into the base that they have checked out.
pub fn defer(task: &mut TaskContext<'_>, commit: CommitId, recipe: String) -> TaskResult<Outcome> {
    task.record
        .landings
        .retain(|landing| landing.commit.as_ref() != Some(&commit) || landing.recipe.is_none());
    if let Some(landing) = task.record.landings.last_mut() {
        landing.recipe = Some(recipe);
    }
    task.save()?;
    let branch = task.landing_branch();
    let earlier = task.resolve(branch.to_ref())?;
    match &earlier {
        Some(earlier) if *earlier == commit => {}
        Some(earlier) if !owns_landing_branch(task, earlier)? => {
            return Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()));
        }
        _ => {
            let change = RefChange::internal(branch.to_ref(), earlier, commit.clone());
            task.note(&change.name, change.from.as_ref(), Some(&commit));
            ref_change::apply(&change, &task.git, &task.project.common_dir, task.call)?.or_blocked()?;
        }
    }
    Ok(Outcome::Deferred { commit, branch })
}
