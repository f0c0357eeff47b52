//! Moves a branch together with the files and the index of its checkout. This file proves that the move overwrites no
//! work and chooses who writes the new files, and the transaction does the rest.

use std::sync::Arc;

use super::new_files::NewFiles;
use super::obstacles::changes_in_the_way;
use crate::call::Call;
use crate::disk;
use crate::git::{CommitId, EntryValue, Index, Mode, RawChange, RefChange, Repo, Selection};
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::workspace::worktree::status::{self, IndexCopy};
use crate::write::ref_change::{self, SwapResult};
use crate::write::{Refusal, Transaction, WriteError, WriteTurn};

const FILES_PER_THREAD: usize = 64;

/// Which uncommitted changes to tracked files stop a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blockers {
    AnyChange,
    ChangesInTheWay,
}

pub struct Checkout<'a> {
    pub repo: &'a Repo,
    pub blockers: Blockers,
    pub call: &'a Call,
}

/// The paths that a move is to write, with what it has found there.
pub struct CheckedMove {
    changes: Vec<RawChange>,
    old_files: Vec<PathState>,
    index: Arc<Index>,
    /// The paths that it leaves as they are, since they have their new version staged.
    pub staged_already: Vec<RepoPathBuf>,
}

impl Checkout<'_> {
    /// The caller has seen HEAD on the branch. Unless the result is `Done`, everything is as it was.
    pub fn move_branch(&self, change: &RefChange, turn: WriteTurn) -> StepResult<SwapResult> {
        let Self { repo, call, .. } = *self;
        let mut transaction = Transaction::begin(repo, turn, call)?;
        if let Some(swap) = ref_change::result(change, repo, call)? {
            return Ok(swap);
        }
        self.plan(&mut transaction, change.from.as_ref(), &change.to)?;
        // Planning can take long, and someone may have switched branches, committed or begun a merge meanwhile.
        transaction.lock_index(call)?;
        if !repo.is_on_branch(&change.name, call)? || repo.resolve(&change.name, call)? != change.from {
            return Ok(SwapResult::Overtaken);
        }
        if repo.operation(call)?.is_some() {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }
        transaction.move_ref(change.clone());
        if change.runs_hooks {
            transaction.set_orig_head();
        }
        match transaction.run(call) {
            Err(WriteError::Refused(Refusal::Overtaken)) => Ok(SwapResult::Overtaken),
            moved => Ok(moved.map(|()| SwapResult::Done)?),
        }
    }

    /// Ends the call if a move between the commits would overwrite work. `None` if no file differs.
    pub fn check(&self, from: Option<&CommitId>, to: &CommitId) -> StepResult<Option<CheckedMove>> {
        self.check_changes(self.repo.commit_changes([from, Some(to)], self.call)?)
    }

    /// As `check`. As in git, a path that has the new version staged already stays as it is, and a missing file is no work.
    pub fn check_changes(&self, mut changes: Vec<RawChange>) -> StepResult<Option<CheckedMove>> {
        let Self { repo, call, .. } = *self;
        if changes.is_empty() {
            return Ok(None);
        }
        changes.sort_by(|left, right| left.path.cmp(&right.path));
        let changing = Selection::exactly(changes.iter().map(|change| change.path.clone()));
        let index = repo.index_covering(&changing, call)?;
        let is_staged = |change: &mut RawChange| {
            index.has_values(&change.path, &Vec::from_iter(change.after.if_present().map(EntryValue::plain)))
        };
        let staged_already = changes.extract_if(.., is_staged).map(|change| change.path).collect();
        // The files are read before they are judged, so that any edit which the status does not see changes their hash.
        let read_old = |batch: &[RawChange]| {
            let mut work_tree = Probe::new(repo, None, call)?;
            let read = |change: &RawChange| {
                let found = change
                    .before
                    .mode
                    .is_blob()
                    .then(|| work_tree.look(&change.path, u64::MAX))
                    .transpose()?;
                Ok(found
                    .map(|found| found.state)
                    .filter(|state| !state.is_directory())
                    .unwrap_or(PathState::Absent))
            };
            batch.iter().map(read).collect()
        };
        let old_files = disk::in_parallel(&changes, FILES_PER_THREAD, read_old)?;

        // A file with its blob's very bytes needs no judging, unless its mode has changed.
        let is_in_doubt = |(change, old): &(&RawChange, &PathState)| match **old {
            PathState::File { id, mode } => {
                id.0 != change.before.id || Mode::of_file(mode) != change.before.mode
            }
            state => state != PathState::Absent,
        };
        let in_doubt =
            changes.iter().zip(&old_files).filter(is_in_doubt).map(|(change, _)| change.path.clone());
        let judged = match self.blockers {
            Blockers::AnyChange => Selection::everything(),
            Blockers::ChangesInTheWay => Selection::exactly(in_doubt),
        };
        let mut in_the_way = changes_in_the_way(repo, &changes, &judged, call)?;
        let unreadable = changes.iter().zip(&old_files).filter(|(_, old)| **old == PathState::Unknown);
        in_the_way.extend(unreadable.map(|(change, _)| change.path.clone()));
        if !in_the_way.is_empty() {
            return Err(EarlyExit::blocked(BlockReason::LocalChanges, in_the_way.into_iter().collect()));
        }
        if index.has_conflicts() {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }
        Ok(Some(CheckedMove { changes, old_files, index, staged_already }))
    }

    /// Plans to take the files and the index from one commit to another.
    pub fn plan(
        &self,
        transaction: &mut Transaction<'_>,
        from: Option<&CommitId>,
        to: &CommitId,
    ) -> StepResult<()> {
        self.plan_changes(transaction, (from, to), self.repo.commit_changes([from, Some(to)], self.call)?)
    }

    /// As `plan`, for some of the changes between the two commits.
    pub fn plan_changes(
        &self,
        transaction: &mut Transaction<'_>,
        (from, to): (Option<&CommitId>, &CommitId),
        changes: Vec<RawChange>,
    ) -> StepResult<()> {
        let Self { repo, call, .. } = *self;
        let Some(CheckedMove { changes, old_files, index, .. }) = self.check_changes(changes)? else {
            return Ok(());
        };
        if NewFiles::are_plain(&*status::shared_engine(repo, call)?, &changes, call)? {
            return Ok(NewFiles::Blobs.plan(
                transaction,
                (repo, &index),
                changes.into_iter().zip(old_files),
                call,
            )?);
        }
        let (copy, written) = (IndexCopy::new(repo, &repo.scratch, call)?, transaction.make_folder()?);
        copy.reveal(&Selection::exactly(changes.iter().map(|change| change.path.clone())), call)?;
        copy.git.check_out_changes(from, to, &written, call)?;
        let moved = copy.git.whole_index(call)?;
        Ok(NewFiles::Written(&written, &moved).plan(
            transaction,
            (repo, &index),
            changes.into_iter().zip(old_files),
            call,
        )?)
    }
}
