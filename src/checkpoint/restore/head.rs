//! Decides where a restore takes HEAD, and which operation it ends. It changes nothing. Blocks.

use gix_hash::ObjectId;

use crate::checkpoint::context::Context;
use crate::checkpoint::scan::Scan;
use crate::checkpoint::store::CheckpointRecord;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, Head, OpenOperation, Operation};
use crate::write::{BranchMove, HeadMove};

/// For a revert, `until` is the later checkpoint. Only `takes_commits` lets a branch move.
pub fn plan_head(
    context: &Context<'_>,
    target: &CheckpointRecord,
    until: Option<&CheckpointRecord>,
    now: &Scan,
    takes_commits: bool,
) -> Result<HeadMove> {
    if target.is_backup {
        return redo(context, target, now, takes_commits);
    }
    let repo = context.repo();
    let then = Head { branch: target.checkpoint.head.branch.clone(), commit: target.base.map(|base| base.0) };
    let mut plan = HeadMove::staying_at(&now.head);
    let is_as_the_turn_left_it = until.is_none_or(|until| until.checkpoint.head == now.head);
    plan.ends = now.operation.clone().filter(|open| {
        is_as_the_turn_left_it
            && !was_open(context, target, open)
            && until.is_none_or(|until| was_open(context, until, open))
    });
    if plan.ends.as_ref().is_some_and(|open| open.kind == Operation::Rebase) {
        plan.to = repo.head_before_rebase(context.call)?.unwrap_or(plan.to);
    }
    let stays_open = now.operation != plan.ends;
    if plan.to == then {
        return Ok(plan);
    }
    if takes_commits {
        if !is_as_the_turn_left_it {
            return Err(refusal("HEAD has moved since the later checkpoint"));
        }
        check_idle(stays_open)?;
        let moved =
            then.branch.clone().map(|name| move_branch(context, name, then.commit.map(CommitId::from)));
        return Ok(HeadMove { branch: moved.transpose()?.flatten(), to: then, ..plan });
    }
    // A rebase had only detached HEAD for a while, and there is no going back into it.
    let was_rebasing = target.operation.as_ref().is_some_and(|open| open.kind == Operation::Rebase);
    if stays_open || was_rebasing || !is_as_the_turn_left_it {
        return Ok(plan);
    }
    match &then.branch {
        Some(branch) if plan.to.branch != then.branch => {
            let tip = tip_of(context, branch)?;
            if tip.is_some() && !repo.is_used_elsewhere(branch, context.call)? {
                plan.to = Head { commit: tip, ..then };
            }
        }
        None if plan.to.branch.is_some() || has_switched_since(context, target) => plan.to = then,
        _ => {}
    }
    Ok(plan)
}

/// Takes back what a backup's restore did to HEAD, if nobody has moved it since. An operation is not opened again.
fn redo(
    context: &Context<'_>,
    backup: &CheckpointRecord,
    now: &Scan,
    takes_commits: bool,
) -> Result<HeadMove> {
    let mut plan = HeadMove::staying_at(&now.head);
    let Some(done) = &backup.head_move else { return Ok(plan) };
    if let Some(BranchMove { name, from, .. }) = done.branch.clone().filter(|_| takes_commits) {
        check_idle(now.operation.is_some())?;
        if now.head.branch.as_ref() == Some(&name) {
            plan.to.commit = from.as_ref().map(|commit| commit.0);
        }
        plan.branch = move_branch(context, name, from)?;
    }
    let is_as_it_was_left = |branch: &BranchName| -> Result<bool> {
        let tip = match plan.branch.as_ref().filter(|moved| moved.name == *branch) {
            Some(moved) => moved.to.as_ref().map(|commit| commit.0),
            None => tip_of(context, branch)?,
        };
        Ok(tip == done.from.commit && !context.repo().is_used_elsewhere(branch, context.call)?)
    };
    if now.head == done.to
        && now.operation.is_none()
        && done.from.branch.as_ref().map_or(Ok(true), is_as_it_was_left)?
    {
        plan.to = done.from.clone();
    }
    Ok(plan)
}

/// Before version 3 a checkpoint did not record the operation, so the time of its files must tell.
fn was_open(context: &Context<'_>, record: &CheckpointRecord, open: &OpenOperation) -> bool {
    if record.version >= 3 {
        return record.operation.as_ref() == Some(open);
    }
    context
        .repo()
        .operation_began(open.kind)
        .is_none_or(|began| began <= context.locked.store.time_of(record))
}

/// A detached HEAD also moves with each commit, so only the reflog shows a switch.
fn has_switched_since(context: &Context<'_>, record: &CheckpointRecord) -> bool {
    let reflog = context.repo().head_reflog();
    reflog.0[record.place_in(&reflog)..].iter().any(|entry| entry.message.starts_with(b"checkout: "))
}

/// `None` if the branch is there already.
fn move_branch(context: &Context<'_>, name: BranchName, to: Option<CommitId>) -> Result<Option<BranchMove>> {
    if context.repo().is_used_elsewhere(&name, context.call)? {
        return Err(refusal(&format!("another worktree is using the branch {name}")));
    }
    let from = tip_of(context, &name)?.map(CommitId::from);
    Ok((from != to).then_some(BranchMove { name, from, to }))
}

fn tip_of(context: &Context<'_>, branch: &BranchName) -> Result<Option<ObjectId>> {
    Ok(context.repo().resolve(branch.to_ref(), context.call)?.map(|commit| commit.0))
}

fn check_idle(is_open: bool) -> Result<()> {
    if is_open {
        Err(refusal("a merge, a rebase or the like is open, and is not the turn's"))
    } else {
        Ok(())
    }
}

fn refusal(cause: &str) -> Error {
    Error::new(
        Code::Locked,
        format!("The commits cannot be moved: {cause}. Nothing was changed. Leave out `commits`."),
    )
}
