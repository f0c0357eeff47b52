//! What each daily call works with.

use std::sync::Arc;

use crate::call::{Call, NETWORK_TIMEOUT};
use crate::checkpoint::CheckpointedTree;
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{Repo, Selection};
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::repo_path::RepoPathBuf;
use crate::status::{Entry, IgnoreSubmodules, StatusOptions, Untracked, has_entries};
use crate::write::{Transaction, WriteTurn};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// It runs the repository's filters.
    pub engine: &'a Engine,
    pub repo: &'a Repo,
    pub checkpointed: &'a Arc<CheckpointedTree>,
    /// It has no default timeout, so that each git gets its own.
    pub call: &'a Call,
}

impl<'a> Context<'a> {
    /// Waits for the work tree's turn. Also gives the repository as hooks are to see it during that turn.
    pub(super) fn begin(self) -> StepResult<(Transaction<'a>, Repo)> {
        let transaction =
            Transaction::begin(self.repo, WriteTurn::take_blocking(self.repo, self.call)?, self.call)?;
        let mut git = self.repo.for_hooks();
        transaction.tell_hooks(&mut git.env);
        // The caller's `env` may name an editor, for commands of their own.
        git.env.set_all(&[("GIT_EDITOR", ":"), ("GIT_SEQUENCE_EDITOR", ":")]);
        Ok((transaction, git))
    }

    pub(super) fn unmerged_paths(self) -> Result<Vec<RepoPathBuf>> {
        Ok(self.repo.index_covering(&Selection::exactly([]), self.call)?.unmerged_paths())
    }

    /// Ends the call if a merge or the like is open, or a conflict is unresolved.
    pub(super) fn check_idle(self) -> StepResult<()> {
        let unmerged = self.unmerged_paths()?;
        if unmerged.is_empty() && self.repo.open_operation(self.call)?.is_none() {
            return Ok(());
        }
        Err(EarlyExit::blocked(BlockReason::OperationInProgress, unmerged))
    }

    /// The status of the selected paths, without renames or the work inside submodules.
    pub(super) fn entries(self, selection: Selection, untracked: Untracked) -> Result<Vec<Entry>> {
        let options = StatusOptions {
            untracked: Some(untracked),
            ignore_submodules: Some(IgnoreSubmodules::Dirty),
            ..StatusOptions::without_renames(None)
        };
        let status = self.engine.entries_in(selection, &options, &self.call.or_timeout(NETWORK_TIMEOUT))?;
        has_entries(&status).map(|_| status.entries)
    }
}
