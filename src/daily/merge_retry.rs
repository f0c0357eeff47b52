//! Takes back a merge that git has broken off, and tries it again.
//!
//! Git takes and drops the index's lock several times in one merge, and gives up if an editor's `git status` has it just
//! then. It may leave the merged files staged with no merge open. Git 2.39 may leave a merge open with nothing merged, and
//! a commit of that would drop the other side's work.

use super::context::Context;
use super::git_run::{GitRun, MERGE_REFUSED, wait_for_index};
use super::sides::Sides;
use crate::error::{Code, Error, Result};
use crate::git::{CommitId, RawChange, RefName, Selection, explain_lock};
use crate::outcome::{Outcome, StepResult};
use crate::workspace::{Blockers, Checkout};
use crate::write::Transaction;

/// No exit code tells a busy index from a lasting failure, so this many tries bound the cost of both.
const TRIES: usize = 6;

pub(super) enum Try {
    Ended(Outcome),
    /// Git has failed, and everything is as it was.
    TakenBack(Error),
}

pub(super) fn with_retries(try_once: impl Fn() -> StepResult<Try>) -> StepResult<Outcome> {
    let mut tries = 0;
    loop {
        tries += 1;
        match try_once()? {
            Try::Ended(outcome) => return Ok(outcome),
            // Git has already waited for a locked branch, so another try would only wait again.
            Try::TakenBack(error) if tries == TRIES || error.code == Code::Locked => return Err(error.into()),
            Try::TakenBack(_) => {}
        }
    }
}

impl Try {
    pub fn of(
        context: Context<'_>,
        transaction: &mut Transaction<'_>,
        sides: &Sides,
        staged_before: &Selection,
        run: GitRun,
    ) -> StepResult<Self> {
        let context = Context { call: &context.call.past_stopping(), ..context };
        let code = run.attempt.as_ref().err().and_then(|failed| failed.output.exit.code);
        let is_taken_back = code.is_some_and(|code| code != MERGE_REFUSED)
            && !run.is_refused_by_hook()
            && take_back(context, transaction, sides, staged_before)?;
        match run.attempt {
            Err(failed) if is_taken_back => {
                let branch = context.repo.last_name(&RefName::new("HEAD"), context.call)?;
                Ok(Self::TakenBack(explain_lock(failed.into_error(), &context.repo.common_dir, &branch)))
            }
            _ => run.outcome(context, false).map(Self::Ended),
        }
    }
}

/// Changes nothing, and is false, unless the index has either all of the merge or none of it. What was
/// `staged_before` is the user's, and stays.
fn take_back(
    context: Context<'_>,
    transaction: &mut Transaction<'_>,
    sides: &Sides,
    staged_before: &Selection,
) -> StepResult<bool> {
    let Context { engine, repo, call, .. } = context;
    let Some(ours) = &sides.ours else { return Ok(false) };
    if !context.unmerged_paths()?.is_empty() || repo.resolve("HEAD", call)? != sides.ours {
        return Ok(false);
    }
    let Some(merged) = merged(context, ours, sides)? else { return Ok(false) };
    // These lead from the merge back to our side.
    let mut changes = repo.commit_changes([Some(&merged), Some(ours)], call)?;
    changes.retain(|change| !staged_before.names(&change.path));
    let staged = engine.staged_changes(call)?.1;
    let staged: foldhash::HashMap<_, _> =
        staged.iter().map(|change| (&change.path, change.after.if_present())).collect();
    let is_untouched = changes.iter().all(|change| !staged.contains_key(&change.path));
    let is_staged = |change: &RawChange| staged.get(&change.path) == Some(&change.before.if_present());
    if repo.open_operation(call)?.is_some() {
        // Someone else may have begun what is open, or rerere may have resolved every conflict to our side.
        let pending = repo.pending_commit(call)?;
        let is_ours = pending.merged == std::slice::from_ref(&sides.theirs);
        if !is_ours || !is_untouched || changes.is_empty() || repo.config(call)?.is_true("rerere.autoupdate")
        {
            return Ok(false);
        }
        repo.clear_pending(&pending, call)?;
    } else if !is_untouched {
        if !changes.iter().all(is_staged) {
            return Ok(false);
        }
        let checkout = Checkout { repo, blockers: Blockers::ChangesInTheWay, call };
        checkout.plan_changes(transaction, (Some(&merged), ours), changes)?;
        transaction.run(call)?;
        transaction.unlock_index();
    }
    wait_for_index(context)?;
    if repo.apply_merge_autostash(call)? {
        return Ok(true);
    }
    Err(Error::new(
        Code::GitFailed,
        "Git broke off the merge. The edits that it had put away are kept as a stash.",
    )
    .into())
}

/// What the merge checks out.
fn merged(
    Context { repo, call, .. }: Context<'_>,
    ours: &CommitId,
    sides: &Sides,
) -> Result<Option<CommitId>> {
    if sides.can_fast_forward() {
        Ok(Some(sides.theirs.clone()))
    } else {
        repo.merged_tree([ours, &sides.theirs], call)
    }
}
