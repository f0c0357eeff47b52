//! Moves a branch by compare-and-swap. After a failure the branch is read again, because git's words do not prove
//! whether it moved.

use std::path::Path;

use super::outcome::{BlockReason, EarlyExit, RejectedBy, TaskResult};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::{CommitId, RefChange, Repo, explain_lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwapResult {
    Done,
    /// Someone else moved the ref first.
    Overtaken,
}

impl SwapResult {
    pub fn or_blocked(self) -> TaskResult<()> {
        if self == Self::Done {
            Ok(())
        } else {
            Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()))
        }
    }
}

/// What has become of the change if the ref is at `now`. `None` if the ref has not moved.
pub fn result_at(
    change: &RefChange,
    now: Option<&CommitId>,
    git: &Repo,
    call: &Call,
) -> Result<Option<SwapResult>> {
    if now == change.from.as_ref() {
        return Ok(None);
    }
    let Some(now) = now else { return Ok(Some(SwapResult::Overtaken)) };
    // If the change was to move the ref back, any descendant of `from` contains `to`, which then proves nothing.
    let only_advanced =
        |from| Ok::<_, Error>(git.contains(now, from, call)? && git.contains(from, &change.to, call)?);
    let is_done = *now == change.to
        || (git.contains(now, &change.to, call)?
            && !change.from.as_ref().map_or(Ok(false), only_advanced)?);
    Ok(Some(if is_done { SwapResult::Done } else { SwapResult::Overtaken }))
}

/// As `result_at`, for the ref in this repository.
pub fn result(change: &RefChange, git: &Repo, call: &Call) -> Result<Option<SwapResult>> {
    result_at(change, git.resolve(&change.name, call)?.as_ref(), git, call)
}

pub fn apply(change: &RefChange, git: &Repo, common_dir: &Path, call: &Call) -> TaskResult<SwapResult> {
    let Err(failed) = git.compare_and_swap(change, call)? else { return Ok(SwapResult::Done) };
    if let Some(swap) = result(change, git, call)? {
        return Ok(swap);
    }
    if change.runs_hooks && failed.was_aborted_by_hook() {
        return Err(EarlyExit::rejected(RejectedBy::Hook, &failed.output));
    }
    Err(explain_lock(failed.into_error(), common_dir, &change.name).into())
}
