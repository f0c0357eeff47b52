//! The part of a move that changes nothing: proving that it overwrites no work, and having git write the new files.

use std::collections::BTreeSet;
use std::fs;

use super::context::Checkout;
use super::files::look;
use super::journal::{self, DISPLACED, JournalEntry, MoveJournal, PathVersion, STAGED};
use super::obstacles::untracked_in_the_way;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Mode, RawChange, RefChange};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::status::{IgnoreSubmodules, Selection, Untracked, has_entries};
use crate::workspace::index::{self, IndexCopy};
use crate::workspace::outcome::{BlockReason, EarlyExit, TaskResult};

/// Which uncommitted changes to tracked files stop a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blockers {
    AnyChange,
    ChangesInTheWay,
}

pub fn stage(checkout: &Checkout<'_>, change: &RefChange, blockers: Blockers) -> TaskResult<MoveJournal> {
    let staged = checkout.folder().join(STAGED);
    for folder in [&staged, &checkout.folder().join(DISPLACED)] {
        fs::create_dir_all(folder).during("create", folder)?;
    }
    let changes = checkout.git.changes(change.from.as_deref(), &change.to, checkout.call)?;
    let mut journal =
        MoveJournal { work_tree: checkout.dir.as_path().into(), change: change.clone(), files: Vec::new() };
    let Some(hash_kind) = changes.first().map(|change| change.after.id.kind()) else {
        return Ok(journal);
    };

    // The files are read before git judges them, so that any edit which git does not see changes their hash.
    let mut work_tree = Probe::under(&checkout.dir, hash_kind, checkout.call)?;
    let read_old = |change: &RawChange| {
        if change.before.mode.is_blob() { look(&mut work_tree, &change.path) } else { Ok(PathState::Absent) }
    };
    let old_files = changes.iter().map(read_old).collect::<Result<Vec<_>>>()?;
    let index = IndexCopy::new(&checkout.git, &checkout.git_dir, &checkout.project.scratch, checkout.call)?;
    let mut in_the_way = changes_in_the_way(checkout, &index, &changes, blockers)?;
    in_the_way.extend(untracked_in_the_way(&checkout.dir, &changes, checkout.call)?);
    let unreadable = changes.iter().zip(&old_files).filter(|(_, old)| **old == PathState::Unknown);
    in_the_way.extend(unreadable.map(|(change, _)| change.path.clone()));
    if !in_the_way.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::LocalChanges, in_the_way.into_iter().collect()));
    }
    if index.entries.values().any(|entry| entry.is_unmerged) {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
    }

    let from = checkout.git.commit_or_empty_tree(change.from.as_deref())?;
    index.git.check_out_changes(&from, &change.to, &staged, &checkout.dir, checkout.call)?;
    let new_entries = index.git.index_entries(checkout.call)?;
    let mut new_files = Probe::under(&staged, hash_kind, checkout.call)?;
    for (number, (change, old_file)) in changes.into_iter().zip(old_files).enumerate() {
        let RawChange { path, before, after, .. } = change;
        let was_skipped = index.entries.get(&path).is_some_and(|entry| entry.skips_worktree);
        let is_skipped = new_entries.get(&path).is_some_and(|entry| entry.skips_worktree);
        let new_file = if after.mode.is_blob() { look(&mut new_files, &path)? } else { PathState::Absent };
        if after.mode.is_blob() && !is_skipped && new_file.content().is_none() {
            return Err(Error::new(Code::GitFailed, format!("Git did not write {path}.")).at(path).into());
        }
        let old = PathVersion::new(before, was_skipped, old_file);
        let new = PathVersion::new(after, after.mode != Mode::NONE && (is_skipped || was_skipped), new_file);
        let is_respelling =
            new.has_file() && !old.has_file() && look(&mut work_tree, &path)? != PathState::Absent;
        journal.files.push(JournalEntry { number, path, old, new, is_respelling });
    }
    Ok(journal)
}

fn changes_in_the_way(
    checkout: &Checkout<'_>,
    index: &IndexCopy,
    changes: &[RawChange],
    blockers: Blockers,
) -> Result<BTreeSet<RepoPathBuf>> {
    let paths = || changes.iter().map(|change| &change.path);
    index.reveal(&checkout.dir, paths(), checkout.call)?;
    let engine = index::engine(&index.git, checkout.call)?;
    let status = index::status(&engine, Untracked::No, IgnoreSubmodules::All, checkout.call)?;
    has_entries(&status)?;
    let changing = Selection::exactly(paths().cloned());
    let blocks = |path: &RepoPathBuf| blockers == Blockers::AnyChange || changing.touches(path);
    // That status leaves out submodules, whose staged pointers are work too.
    let is_staged =
        |change: &&RawChange| !journal::is_listed_as(change.before, index.entries.get(&change.path));
    let staged = changes.iter().filter(is_staged).map(|change| change.path.clone());
    Ok(status.entries.into_iter().map(|entry| entry.path).filter(blocks).chain(staged).collect())
}
