//! Moves a base to a landing's commit: on the remote, locally, or with its checkout. If it cannot move, the landing is
//! deferred.
//!
//! After a failure the base is read again, because git's words do not prove whether it moved.

use std::path::Path;
use std::time::Duration;

use super::push;
use crate::error::Result;
use crate::git::{CommitId, RefChange};
use crate::ledger;
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::workspace::cause::exit_for_push;
use crate::workspace::checkout::branch_use::{self, BranchUse};
use crate::workspace::checkout::plan::{Blockers, Checkout};
use crate::workspace::project::base;
use crate::workspace::project::landing_record::Recipe;
use crate::workspace::task::context::TaskContext;
use crate::write::ref_change::{self, SwapResult};
use crate::write::{Refusal, WriteError, WriteTurn};

/// How often to push while another push holds the remote's lock on the branch and has not moved it yet.
const CONTENDED_TRIES: usize = 3;
/// A landing holds the repository's lock while it waits for a checkout's turn, so it does not outwait a hook there.
const TURN_PATIENCE: Duration = Duration::from_secs(2);

pub fn push_base(task: &TaskContext<'_>, remote: &str, change: &RefChange) -> StepResult<SwapResult> {
    push::send_what_is_needed(task, remote, change.from.as_ref(), &change.to)?;
    let mut tries = 0;
    loop {
        let Err(failed) =
            push::push(task, remote, &task.record.base, change.from.as_ref(), Some(&change.to))?
        else {
            return Ok(SwapResult::Done);
        };
        let now = match base::fetch_base(task, remote) {
            Err(EarlyExit::Outcome(_)) => return Err(exit_for_push(failed, remote, &task.config)),
            now => now?,
        };
        if let Some(swap) = ref_change::result_at(change, now.as_ref(), &task.git, task.call)? {
            return Ok(swap);
        }
        tries += 1;
        if tries == CONTENDED_TRIES || !failed.is_contention {
            return Err(exit_for_push(failed, remote, &task.config));
        }
    }
}

/// Moves the local base. `None` if it is checked out and is to be left alone. The caller holds the repository's lock.
pub fn move_base(
    task: &TaskContext<'_>,
    change: &RefChange,
    updates_checkout: bool,
) -> StepResult<Option<SwapResult>> {
    if let Some(swap) = ref_change::result(change, &task.git, task.call)? {
        return Ok(Some(swap));
    }
    match branch_use::find(task, &task.record.base)? {
        None => match ref_change::apply(change, &task.git, task.call) {
            Err(WriteError::Refused(Refusal::Overtaken)) => Ok(Some(SwapResult::Overtaken)),
            moved => Ok(moved.map(|()| Some(SwapResult::Done))?),
        },
        // Moving only the ref would stage the reverse, and the user's next commit would undo the landing.
        Some(_) if !updates_checkout => Ok(None),
        Some(BranchUse::At { dir, git_dir }) => fast_forward(task, &dir, &git_dir, change).map(Some),
        Some(BranchUse::Busy) => Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new())),
    }
}

/// Whether `move_base` would move it. It changes nothing.
pub fn could_move_base(
    task: &TaskContext<'_>,
    change: &RefChange,
    updates_checkout: bool,
) -> StepResult<bool> {
    match branch_use::find(task, &task.record.base)? {
        None => Ok(true),
        Some(_) if !updates_checkout => Ok(false),
        Some(BranchUse::At { dir, git_dir }) => {
            let repo = &task.project.git.at_worktree(&dir, &git_dir);
            let checkout = Checkout { repo, blockers: Blockers::ChangesInTheWay, call: task.call };
            checkout.check(change.from.as_ref(), &change.to).map(|_| true)
        }
        Some(BranchUse::Busy) => Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new())),
    }
}

/// Moves the base together with its checkout, and leaves that as `git merge --ff-only` would.
fn fast_forward(
    task: &TaskContext<'_>,
    dir: &Path,
    git_dir: &Path,
    change: &RefChange,
) -> StepResult<SwapResult> {
    let TaskContext { project, call, .. } = *task;
    let repo = &project.git.at_worktree(dir, git_dir);
    let turn =
        call.block_on(async { tokio::time::timeout(TURN_PATIENCE, WriteTurn::take(repo, call)).await });
    let (Ok(turn), None) = (turn, repo.operation(call)?) else {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
    };
    // The index goes in the ledger before and after the move, since an audit can begin or end during it.
    ledger::note_file(&project.common_dir, &repo.index_file, change.from.as_ref(), Some(&change.to));
    let checkout = Checkout { repo, blockers: Blockers::ChangesInTheWay, call };
    let swap = checkout.move_branch(change, turn?)?;
    ledger::note_file(&project.common_dir, &repo.index_file, Some(&change.to), Some(&change.to));
    if swap == SwapResult::Done {
        // The work has landed, whatever becomes of the hook.
        let call = &call.unstoppable();

        if repo.may_have_hook("post-merge", call).unwrap_or(true) {
            let _ = repo.run_hook("post-merge", &["0".into()], call);
        }
    }
    Ok(swap)
}

/// Whether the landing branch is at a commit of this task's making, and in nobody's work tree.
pub fn owns_landing_branch(task: &TaskContext<'_>, commit: &CommitId) -> Result<bool> {
    let is_ours = task.record.landings.iter().any(|landing| landing.commit.as_ref() == Some(commit));
    Ok(is_ours && branch_use::find(task, &task.landing_branch())?.is_none())
}

/// Puts `commit` on the task's landing branch, for the user to merge into the base that they have checked out.
pub fn defer(task: &mut TaskContext<'_>, commit: CommitId, recipe: Recipe) -> StepResult<Outcome> {
    task.record
        .landings
        .retain(|landing| landing.commit.as_ref() != Some(&commit) || landing.deferred.is_none());
    if let Some(landing) = task.record.landings.last_mut() {
        landing.deferred = Some(recipe);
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
            ref_change::apply(&change, &task.git, task.call)?;
        }
    }
    Ok(Outcome::Deferred { commit, branch })
}
