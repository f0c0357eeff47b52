//! A move from beginning to end: staging, the journal, and undoing it after a failure.

use super::context::Checkout;
use super::journal::MoveJournal;
use super::stage::{self, Blockers};
use super::{finish, recover};
use crate::git::RefChange;
use crate::workspace::outcome::{EarlyExit, TaskResult};
use crate::workspace::record;
use crate::workspace::ref_change::{self, SwapResult};

/// The caller has seen HEAD on the branch. Unless the result is `Done`, everything is as it was.
pub fn move_branch(
    checkout: &Checkout<'_>,
    change: &RefChange,
    blockers: Blockers,
) -> TaskResult<SwapResult> {
    let _lock = checkout.lock()?;
    if recover::recover_locked(checkout)?
        && let Some(swap) = ref_change::result(change, &checkout.git, checkout.call)?
    {
        return Ok(swap);
    }
    let staged = stage::stage(checkout, change, blockers).and_then(|journal| {
        // Staging can take long, and someone may have switched branches meanwhile.
        let is_on_branch = checkout.git.is_on_branch(&change.name, checkout.call)?;
        Ok((journal, is_on_branch, checkout.call.last_chance_to_stop()?))
    });
    match staged {
        Ok((journal, true, call)) => carry_out(&checkout.with_call(&call), &journal),
        Ok(_) => Ok(checkout.clean_up().map(|()| SwapResult::Overtaken)?),
        Err(exit) => checkout.clean_up().map_err(EarlyExit::from).and(Err(exit)),
    }
}

fn carry_out(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<SwapResult> {
    if let Err(error) = record::save(&checkout.journal_file(), journal) {
        return checkout.clean_up().and(Err(error)).map_err(EarlyExit::from);
    }
    let outcome = finish::finish(checkout, journal);
    if !matches!(outcome, Ok(SwapResult::Done)) {
        // If this fails too, the journal stays for the next call, and the first failure is the one to report.
        let _ = after_failure(checkout, journal, &outcome);
    }
    outcome
}

fn after_failure(
    checkout: &Checkout<'_>,
    journal: &MoveJournal,
    outcome: &TaskResult<SwapResult>,
) -> TaskResult<()> {
    if matches!(outcome, Err(EarlyExit::Error(error)) if error.is_stop() || error.is_killed_git()) {
        recover::wait_for_locks(checkout, journal)?;
    }
    recover::settle_move(checkout, journal)
}
