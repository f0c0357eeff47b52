//! `continue` and `abort`, and how any merge or rebase by git has ended.

use std::time::{Duration, Instant};

use super::context::Context;
use super::discard::reset_paths;
use super::staging::staged_paths;
use crate::error::{Error, Result};
use crate::git::{Attempted, CommitId, FailedCommand, HookTrace, Operation, Repo, Resumption, Selection};
use crate::outcome::{BlockReason, EarlyExit, Outcome, RejectedBy, StepResult};
use crate::repo_path::RepoPathBuf;
use crate::status::{StatusCode, Untracked};
use crate::workspace::unknown_in_the_way;

/// An editor's `git status` holds the index for a moment, and git itself does not wait for it.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_PAUSE: Duration = Duration::from_millis(2);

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
    run_git(context, &git, open.kind != Operation::Merge, |git| git.resume(open.kind, how, call))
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

/// Runs a git that merges, and reads how it has ended. If it `needs_clean_tree`, any local change explains a failure.
pub(super) fn run_git(
    context: Context<'_>,
    git: &Repo,
    needs_clean_tree: bool,
    command: impl FnOnce(&Repo) -> Attempted<()>,
) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    wait_for_index(context)?;
    let began_at = repo.sequence_position(call)?;
    let hooks = HookTrace::begin(git, call)?;
    let attempt = command(&hooks.git)?;
    let call = &call.past_stopping();
    let context = Context { call, ..context };
    let is_open = repo.open_operation(call)?.is_some();
    let config = repo.config(call)?;
    // After a success only the edits that an autostash brings back can be in conflict.
    let may_conflict = is_open
        || attempt.is_err()
        || config.keys().any(|key| key.ends_with(b".autostash") || key.ends_with(b".mergeoptions"));
    let paths = if may_conflict { context.unmerged_paths()? } else { Vec::new() };
    let failed = match attempt {
        Err(failed) if paths.is_empty() => failed,
        Ok(()) if paths.is_empty() && !is_open => return Ok(Outcome::DONE),
        _ => return Ok(Outcome::Conflict { paths }),
    };
    if failed.output.exit.code.is_none() {
        return Err(failed.into_error().into());
    }
    if repo.index_lock_file().exists() {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
    }
    // A merge that refuses to begin exits with 2, and with a hook's refusal it stays open.
    if needs_clean_tree || (!is_open && failed.output.exit.code == Some(2)) {
        let changed = local_changes(context, is_open)?;
        if !changed.is_empty() {
            return Err(EarlyExit::blocked(BlockReason::LocalChanges, changed));
        }
    }
    if failed.was_aborted_by_hook() || hooks.has_refusal() {
        return Err(EarlyExit::rejected(RejectedBy::Hook, &failed.output));
    }
    // Git has resolved the conflicts from its records, or the next pick is empty.
    let is_waiting = is_open
        && failed.output.exit.code == Some(1)
        && repo.sequence_position(call)? != began_at
        && !config.is_true("commit.gpgsign");
    if is_waiting { Ok(Outcome::Conflict { paths }) } else { Err(failed.into_error().into()) }
}

/// During an operation, what is staged is its own.
fn local_changes(context: Context<'_>, is_open: bool) -> Result<Vec<RepoPathBuf>> {
    let mut entries = context.entries(Selection::everything(), Untracked::No)?;
    entries.retain(|entry| {
        !is_open || entry.tracked.as_ref().is_some_and(|it| it.worktree != StatusCode::Unchanged)
    });
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

fn wait_for_index(context: Context<'_>) -> StepResult<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    while context.repo.index_lock_file().exists() {
        context.call.check()?;
        if Instant::now() >= deadline {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }
        std::thread::sleep(LOCK_PAUSE);
    }
    Ok(())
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
