//! Ends whatever an earlier call left half done. Each call on a task does this first.

use std::collections::HashSet;

use super::context::TaskContext;
use crate::error::Result;
use crate::git::{CommitId, linked_git_dirs, repository_at};
use crate::outcome::{BlockReason, EarlyExit, StepResult, best_effort};
use crate::path;
use crate::status::{IgnoreSubmodules, Untracked};
use crate::workspace::project::record::Syncing;
use crate::workspace::worktree::status;
use crate::write::ref_change::{self, SwapResult};
use crate::write::{self, Transaction, interrupted_move};

pub fn recover(task: &mut TaskContext<'_>) -> StepResult<()> {
    if write::is_interrupted(&task.git_dir()?) {
        drop(Transaction::begin(&task.git, task.take_turn()?, task.call)?);
    }
    if let Some(syncing) = &task.record.syncing {
        let result = ref_change::result(&syncing.change, &task.git, task.call)?;
        end_sync(task, result)?;
    }
    if let Some((from, to)) = &task.record.moving {
        if CommitId::or_empty(task.tip()?.as_ref()) == *from && task.has_commit(to)? {
            check_nothing_half_written(task, to)?;
        }
        task.record.moving = None;
        task.save()?;
    }
    Ok(())
}

/// Brings the record in line with what has become of the sync's change to the branch.
pub fn end_sync(task: &mut TaskContext<'_>, outcome: Option<SwapResult>) -> Result<()> {
    if let Some(Syncing { onto, landed_as, .. }) = task.record.syncing.take()
        && outcome == Some(SwapResult::Done)
    {
        task.record.fork_points = vec![onto];
        task.record.landed_as = landed_as;
        task.record.landings.retain(|landing| landing.deferred.is_some());
    }
    task.save()
}

/// Repairs each checkout in which a landing on the base was cut short. One that cannot be repaired blocks its next
/// move.
pub fn recover_checkouts_of_base(task: &TaskContext<'_>) -> Result<()> {
    let TaskContext { project, call, .. } = *task;
    for git_dir in linked_git_dirs(&project.common_dir)?.into_iter().chain([project.common_dir.clone()]) {
        let mend = || -> StepResult<()> {
            let Some((dir, branch)) = interrupted_move(&git_dir)? else { return Ok(()) };
            let is_there =
                repository_at(&dir)?.is_some_and(|found| path::resolve(&found) == path::resolve(&git_dir));
            if branch != task.record.base.to_ref() || !is_there {
                return Ok(());
            }
            Ok(write::settle_if_free(&project.git.at_worktree(&dir, &git_dir), call)?)
        };
        best_effort(mend(), call)?;
    }
    Ok(())
}

/// A sync without a journal cannot tell its own files from edits, so any change where it wrote blocks the call.
fn check_nothing_half_written(task: &TaskContext<'_>, target: &CommitId) -> StepResult<()> {
    let changes = task.git.commit_changes([task.tip()?.as_ref(), Some(target)], task.call)?;
    let engine = status::engine(&task.git, task.call)?;
    let entries = status::status(&engine, Untracked::All, IgnoreSubmodules::All, task.call)?.entries;
    let dirty: HashSet<_> = entries.into_iter().map(|entry| entry.path).collect();
    let paths: Vec<_> =
        changes.into_iter().map(|change| change.path).filter(|path| dirty.contains(path)).collect();
    if paths.is_empty() { Ok(()) } else { Err(EarlyExit::blocked(BlockReason::LocalChanges, paths)) }
}
