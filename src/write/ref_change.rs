//! Moves a branch by compare-and-swap. After a failure the branch is read again, because git's words do not prove
//! whether it moved.

use super::outcome::{Refusal, WriteResult};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::{CommitId, RefChange, Repo, explain_lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SwapResult {
    Done,
    /// Someone else moved the ref first.
    Overtaken,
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

/// Once git has started, only a hook that takes long is a reason to let `call` stop it.
pub fn apply(change: &RefChange, git: &Repo, call: &Call) -> WriteResult<()> {
    let unstoppable = &call.unstoppable();
    let may_take_long = change.runs_hooks && git.may_have_hook("reference-transaction", unstoppable)?;
    let failure = match git.compare_and_swap(change, if may_take_long { call } else { unstoppable }) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(failed)) if change.runs_hooks && failed.was_aborted_by_hook() => {
            Refusal::Hook(failed.output).into()
        }
        Ok(Err(failed)) => {
            explain_lock(failed.into_error(), &git.common_dir, &git.last_name(&change.name, unstoppable)?)
                .into()
        }
        Err(error) => error.into(),
    };
    match result(change, git, unstoppable)? {
        Some(SwapResult::Done) => Ok(()),
        Some(SwapResult::Overtaken) => Err(Refusal::Overtaken.into()),
        None => Err(failure),
    }
}
