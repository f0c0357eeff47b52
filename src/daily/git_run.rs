//! Runs a git that merges or rebases, and reads from the repository how it has ended.

use std::time::{Duration, Instant};

use super::context::Context;
use crate::error::Result;
use crate::git::{Attempted, FailedCommand, HookTrace, Repo, Selection};
use crate::outcome::{BlockReason, EarlyExit, Outcome, RejectedBy, StepResult};
use crate::repo_path::RepoPathBuf;
use crate::status::{StatusCode, Untracked};

/// An editor's `git status` holds the index for a moment, and git itself does not wait for it.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_PAUSE: Duration = Duration::from_millis(2);
/// The exit code of a merge that refuses to begin. After a hook's refusal, a merge stays open instead.
pub(super) const MERGE_REFUSED: i32 = 2;

pub(super) struct GitRun {
    pub attempt: std::result::Result<(), FailedCommand>,
    hooks: HookTrace,
    began_at: u128,
}

impl GitRun {
    pub fn of(
        context: Context<'_>,
        git: &Repo,
        command: impl FnOnce(&Repo) -> Attempted<()>,
    ) -> StepResult<Self> {
        let Context { repo, call, .. } = context;
        wait_for_index(context)?;
        let began_at = repo.sequence_position(call)?;
        let hooks = HookTrace::begin(git, call)?;
        Ok(Self { attempt: command(&hooks.git)?, hooks, began_at })
    }

    pub fn is_refused_by_hook(&self) -> bool {
        self.attempt.as_ref().is_err_and(|failed| failed.was_aborted_by_hook() || self.hooks.has_refusal())
    }

    /// If the command `needs_clean_tree`, any local change explains a failure.
    pub fn outcome(self, context: Context<'_>, needs_clean_tree: bool) -> StepResult<Outcome> {
        let Context { repo, call, .. } = context;
        let call = &call.past_stopping();
        let context = Context { call, ..context };
        let is_open = repo.open_operation(call)?.is_some();
        let config = repo.config(call)?;
        // After a success only the edits that an autostash brings back can be in conflict.
        let may_conflict = is_open
            || self.attempt.is_err()
            || config.keys().any(|key| key.ends_with(b".autostash") || key.ends_with(b".mergeoptions"));
        let paths = if may_conflict { context.unmerged_paths()? } else { Vec::new() };
        let is_refused = self.is_refused_by_hook();
        let failed = match self.attempt {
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
        if needs_clean_tree || (!is_open && failed.output.exit.code == Some(MERGE_REFUSED)) {
            let changed = local_changes(context, is_open)?;
            if !changed.is_empty() {
                return Err(EarlyExit::blocked(BlockReason::LocalChanges, changed));
            }
        }
        if is_refused {
            return Err(EarlyExit::rejected(RejectedBy::Hook, &failed.output));
        }
        // Git has resolved the conflicts from its records, or the next pick is empty.
        let is_waiting = is_open
            && failed.output.exit.code == Some(1)
            && repo.sequence_position(call)? != self.began_at
            && !config.is_true("commit.gpgsign");
        if is_waiting { Ok(Outcome::Conflict { paths }) } else { Err(failed.into_error().into()) }
    }
}

/// During an operation, what is staged is its own.
fn local_changes(context: Context<'_>, is_open: bool) -> Result<Vec<RepoPathBuf>> {
    let mut entries = context.entries(Selection::everything(), Untracked::No)?;
    entries.retain(|entry| {
        !is_open || entry.tracked.as_ref().is_some_and(|it| it.worktree != StatusCode::Unchanged)
    });
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

pub(super) fn wait_for_index(context: Context<'_>) -> StepResult<()> {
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
