//! Moves a branch together with the files and the index of its checkout. This file proves that the move overwrites no
//! work and has git write the new files, and the transaction does the rest.

use std::collections::BTreeSet;

use super::index::{self, IndexCopy};
use super::obstacles::untracked_in_the_way;
use super::outcome::{BlockReason, EarlyExit, TaskResult};
use crate::call::Call;
use crate::disk::Scratch;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{CleanFile, IndexEdit, Mode, RawChange, RefChange, Repo};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::status::{IgnoreSubmodules, Selection, Untracked, has_entries};
use crate::write::ref_change::{self, SwapResult};
use crate::write::{Refusal, Slot, Transaction, WriteError, WriteTurn};

/// Which uncommitted changes to tracked files stop a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blockers {
    AnyChange,
    ChangesInTheWay,
}

pub struct Checkout<'a> {
    pub repo: &'a Repo,
    pub scratch: &'a Scratch,
    pub blockers: Blockers,
    pub call: &'a Call,
}

impl Checkout<'_> {
    /// The caller has seen HEAD on the branch. Unless the result is `Done`, everything is as it was.
    pub fn move_branch(&self, change: &RefChange, turn: WriteTurn) -> TaskResult<SwapResult> {
        let Self { repo, call, .. } = *self;
        let mut transaction = Transaction::begin(repo, turn, call)?;
        if let Some(swap) = ref_change::result(change, repo, call)? {
            return Ok(swap);
        }
        self.plan(&mut transaction, change)?;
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

    fn plan(&self, transaction: &mut Transaction<'_>, change: &RefChange) -> TaskResult<()> {
        let Self { repo, call, .. } = *self;
        let changes = repo.changes(change.from.as_deref(), &change.to, call)?;
        if changes.is_empty() {
            return Ok(());
        }
        // The files are read before git judges them, so that any edit which git does not see changes their hash.
        let mut work_tree = Probe::new(repo, None, call)?;
        let mut read_old = |change: &RawChange| {
            let found =
                change.before.mode.is_blob().then(|| work_tree.look(&change.path, u64::MAX)).transpose()?;
            Ok(found
                .map(|found| found.state)
                .filter(|state| !state.is_directory())
                .unwrap_or(PathState::Absent))
        };
        let old_files = changes.iter().map(&mut read_old).collect::<Result<Vec<_>>>()?;
        let copy = IndexCopy::new(repo, self.scratch, call)?;
        let mut in_the_way = self.changes_in_the_way(&copy, &changes)?;
        in_the_way.extend(untracked_in_the_way(&repo.root, &changes, call)?);
        let unreadable = changes.iter().zip(&old_files).filter(|(_, old)| **old == PathState::Unknown);
        in_the_way.extend(unreadable.map(|(change, _)| change.path.clone()));
        if !in_the_way.is_empty() {
            return Err(EarlyExit::blocked(BlockReason::LocalChanges, in_the_way.into_iter().collect()));
        }
        if copy.original.has_conflicts() {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }

        let written = transaction.make_folder()?;
        let from = repo.commit_or_empty_tree(change.from.as_deref())?;
        copy.git.check_out_changes(&from, &change.to, &written, &repo.root, call)?;
        let moved_index = copy.git.whole_index(call)?;
        let mut edit = IndexEdit::default();
        let mut submodules = Vec::new();
        for (RawChange { path, before, after, .. }, old) in changes.into_iter().zip(old_files) {
            let mut entry = copy.original.change_to(&path, after.if_present());
            let is_left_out = moved_index.is_left_out(&path);
            entry.new.iter_mut().for_each(|new| new.skips_worktree |= is_left_out);
            let file = path.on_disk(&written);
            if after.mode.is_blob() && file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                let move_in =
                    |slot: &Slot<'_>| slot.move_in(&file).during("write", &path.on_disk(&repo.root));
                entry.file =
                    transaction.write_file(&path, old, move_in, call)?.content().map(CleanFile::WithBytes);
            } else if after.mode.is_blob() && !is_left_out {
                return Err(Error::new(Code::GitFailed, format!("Git did not write {path}."))
                    .at(path)
                    .into());
            } else if old != PathState::Absent {
                transaction.delete_file(&path, old)?;
            }
            // Git keeps an empty directory for a submodule that is not checked out.
            if before.mode == Mode::GITLINK || after.mode == Mode::GITLINK {
                submodules.push((path.clone(), after.mode == Mode::GITLINK && !is_left_out));
            }
            edit.changes.insert(path, entry);
        }
        transaction.edit_index(edit);
        Ok(transaction.imply_directories(&submodules, call)?)
    }

    fn changes_in_the_way(&self, copy: &IndexCopy, changes: &[RawChange]) -> Result<BTreeSet<RepoPathBuf>> {
        let changing = Selection::exactly(changes.iter().map(|change| change.path.clone()));
        copy.reveal(&changing, self.call)?;
        let engine = index::engine(&copy.git, self.call)?;
        let status = index::status(&engine, Untracked::No, IgnoreSubmodules::All, self.call)?;
        has_entries(&status)?;
        let blocks = |path: &RepoPathBuf| self.blockers == Blockers::AnyChange || changing.touches(path);
        // That status leaves out submodules, whose staged pointers are work too.
        let is_staged =
            |change: &&RawChange| copy.original.staged_blob(&change.path) != change.before.if_present();
        let staged = changes.iter().filter(is_staged).map(|change| change.path.clone());
        Ok(status.entries.into_iter().map(|entry| entry.path).filter(blocks).chain(staged).collect())
    }
}
