//! `continue` and `abort`.

use super::context::Context;
use super::discard::reset_paths;
use super::git_run::{GitRun, wait_for_index};
use super::staging::staged_paths;
use crate::error::Error;
use crate::git::{CommitId, FailedCommand, Operation, Resumption, Selection};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::status::Untracked;
use crate::workspace::unknown_in_the_way;

pub fn resume(context: Context<'_>) -> StepResult<Outcome> {
    let Context { engine, repo, call, .. } = context;
    let (_turn, git) = context.begin()?;
    let Some(open) = repo.open_operation(call)? else {
        return Err(Error::invalid("No merge, rebase, cherry-pick or revert is open.").into());
    };
    let paths = context.unmerged_paths()?;
    if !paths.is_empty() {
        return Ok(Outcome::Conflict { paths });
    }
    check_replay(context, &repo.commits_to_replay(call)?)?;
    // Git drops a rebase's pick that the resolution has emptied, and for the others it wants to be told so.
    let is_empty = matches!(open.kind, Operation::CherryPick | Operation::Revert)
        && repo.pending_commit(call)?.concludes()
        && engine.staged_changes(call)?.1.is_empty();
    let how = if is_empty { Resumption::Skip } else { Resumption::Continue };
    GitRun::of(context, &git, |git| git.resume(open.kind, how, call))?
        .outcome(context, open.kind != Operation::Merge)
}

/// Ends the call if replaying `commits` would overwrite an untracked file. Git itself spares no ignored one.
pub(super) fn check_replay(Context { repo, call, .. }: Context<'_>, commits: &[CommitId]) -> StepResult<()> {
    let mut changes = Vec::new();
    for commit in commits {
        changes.extend(repo.commit_changes([repo.parents(commit, call)?.first(), Some(commit)], call)?);
    }
    let found = unknown_in_the_way(repo, changes, call)?;
    if found.is_empty() {
        Ok(())
    } else {
        Err(EarlyExit::blocked(BlockReason::LocalChanges, found.into_iter().collect()))
    }
}

/// First resets, with a backup, each path that git's own abort would overwrite.
pub fn abort(context: Context<'_>) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    let (mut transaction, git) = context.begin()?;
    transaction.lock_index(call)?;
    // A stash or a squash that has conflicted opens no operation, and is taken back as a merge is.
    let is_conflicted = !context.unmerged_paths()?.is_empty();
    let kind = repo.open_operation(call)?.map(|open| open.kind).or(is_conflicted.then_some(Operation::Merge));
    let Some(kind) = kind else { return Ok(Outcome::DONE) };
    let (head, start) = (repo.resolve("HEAD", call)?, repo.commit_before(kind, call)?);
    let returning = repo.commit_changes([head.as_ref(), start.as_ref().or(head.as_ref())], call)?;
    let overwritten = match kind {
        Operation::Rebase => Selection::everything(),
        _ => Selection::exactly(returning.iter().map(|change| change.path.clone())),
    };
    let mut paths = staged_paths(context, &Selection::everything())?;
    paths.extend(context.entries(overwritten, Untracked::No)?.into_iter().map(|entry| entry.path));
    paths.extend(unknown_in_the_way(repo, returning, call)?);
    let backup = reset_paths(context, &mut transaction, paths, "Before aborting")?;
    let call = &call.past_stopping();
    if start.is_none() && kind != Operation::Am {
        repo.clear_pending(&repo.pending_commit(call)?, call)?;
        repo.forget_conflicts(call)?;
        drop(transaction);
        repo.apply_merge_autostash(call)?;
    } else {
        transaction.unlock_index();
        wait_for_index(Context { call, ..context })?;
        git.resume(kind, Resumption::Abort, call)?.map_err(FailedCommand::into_error)?;
    }
    Ok(Outcome::Done { backup, warnings: Vec::new(), left_out: Vec::new() })
}
