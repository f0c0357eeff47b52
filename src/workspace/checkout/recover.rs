//! Ends a move that failed or was killed, without touching what anyone has edited since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::context::Checkout;
use super::files::{self, PathProgress};
use super::finish;
use super::journal::{self, JournalEntry, MoveJournal, OldOrNew};
use crate::error::Result;
use crate::git::{RefName, ref_lock, remove_abandoned_locks};
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;
use crate::workspace::outcome::{BlockReason, EarlyExit, TaskResult};
use crate::workspace::record::{self, LoadedRecord};
use crate::workspace::ref_change::{self, SwapResult};

/// The work tree and the branch of a move that has not ended in `git_dir`.
pub fn interrupted_move(git_dir: &Path) -> Result<Option<(PathBuf, RefName)>> {
    Ok(load(git_dir)?.map(|journal| (journal.work_tree.to_path_buf(), journal.change.name)))
}

fn load(git_dir: &Path) -> Result<Option<MoveJournal>> {
    let file = journal::file(git_dir);
    match record::load(&file)? {
        LoadedRecord::Whole(journal) => Ok(Some(journal)),
        LoadedRecord::Absent => Ok(None),
        LoadedRecord::Damaged(fault) => {
            let remedy =
                "The work tree may be half updated. Check it with `git status`, then delete that file.";
            Err(record::damage(&file, &fault, remedy))
        }
    }
}

/// Whether someone's edit builds on the old file or the new one. `None` if the path holds what the move left there.
fn edited_side(old: PathState, new: PathState, progress: PathProgress) -> Option<OldOrNew> {
    let PathProgress { is_displaced, is_placed, now } = progress;
    match () {
        () if is_placed && now == new => None,
        // Someone has taken the new file back, as `git stash` and `git reset --hard` do.
        () if is_placed && now == old => Some(OldOrNew::Old),
        () if is_placed => Some(OldOrNew::New),
        // A file written where a deleted one was suits either side.
        () if is_displaced && (now == PathState::Absent || new == PathState::Absent) => None,
        () => (now != old).then_some(OldOrNew::Old),
    }
}

pub fn recover(checkout: &Checkout<'_>) -> TaskResult<()> {
    if checkout.folder().exists() {
        let _lock = checkout.lock()?;
        recover_locked(checkout)?;
    }
    Ok(())
}

/// As `recover`, for a caller that has the lock. Says whether a move was under way.
pub fn recover_locked(checkout: &Checkout<'_>) -> TaskResult<bool> {
    let Some(journal) = load(&checkout.git_dir)? else { return Ok(checkout.clean_up().map(|()| false)?) };
    wait_for_locks(checkout, &journal)?;
    let call = checkout.call.last_chance_to_stop()?;
    settle_move(&checkout.with_call(&call), &journal).map(|()| true)
}

/// Waits for git's locks, or removes them. A git of the move may have been killed with its lock, or have outlived its
/// host.
pub fn wait_for_locks(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<()> {
    let common_dir = &checkout.project.common_dir;
    let mut locks =
        ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| checkout.git_dir.join(name)).to_vec();
    locks.push(ref_lock(common_dir, journal.change.name.as_bytes()));
    remove_abandoned_locks(&locks, common_dir, checkout.call)?;
    if locks.iter().any(|lock| lock.exists()) {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
    }
    Ok(())
}

/// Undoes the move. If someone has edited its new files it is finished instead, since only that keeps their edits
/// apart.
pub fn settle_move(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<()> {
    files::remove_partial_copies(checkout, journal)?;
    let change = &journal.change;
    let outcome = ref_change::result(change, &checkout.git, checkout.call)?;
    if outcome == Some(SwapResult::Done) {
        return Ok(checkout.clean_up()?);
    }
    if outcome.is_some() || !checkout.git.is_on_branch(&change.name, checkout.call)? {
        return put_back(checkout, &without_committed_paths(checkout, journal)?);
    }
    let [on_old, on_new] = edited_paths(checkout, journal)?;
    if on_new.is_empty() {
        return put_back(checkout, journal);
    }
    if on_old.is_empty() && checkout.git.resolve(&change.to, checkout.call)?.is_some() {
        match finish::finish(checkout, journal) {
            Ok(SwapResult::Done) => return Ok(()),
            Err(EarlyExit::Error(error)) => return Err(error.into()),
            Ok(SwapResult::Overtaken) | Err(EarlyExit::Outcome(_)) => {}
        }
    }
    let mut paths = [on_old, on_new].concat();
    paths.sort();
    Err(EarlyExit::blocked(BlockReason::LocalChanges, paths))
}

/// The paths whose edits build on the old files, and those whose edits build on the new.
fn edited_paths(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<[Vec<RepoPathBuf>; 2]> {
    let mut edits = [Vec::new(), Vec::new()];
    files::for_each(checkout, journal.files.iter(), |folders, file| {
        let progress = folders.progress(file)?;
        let is_old_spelling = file.is_respelling && !progress.is_placed;
        match edited_side(file.old.on_disk, file.new.on_disk, progress) {
            Some(OldOrNew::Old) if !is_old_spelling => edits[0].push(file.path.clone()),
            Some(OldOrNew::New) => edits[1].push(file.path.clone()),
            _ => {}
        }
        Ok(())
    })?;
    Ok(edits)
}

/// The journal without the paths that HEAD has changed since the move began, which are no longer the move's to undo.
fn without_committed_paths(checkout: &Checkout<'_>, journal: &MoveJournal) -> Result<MoveJournal> {
    let head = checkout.git.commit_or_empty_tree(checkout.git.resolve("HEAD", checkout.call)?.as_deref())?;
    let committed = checkout.git.changes(journal.change.from.as_deref(), &head, checkout.call)?;
    let committed: HashSet<_> = committed.into_iter().map(|change| change.path).collect();
    let files: Vec<JournalEntry> =
        journal.files.iter().filter(|file| !committed.contains(&file.path)).cloned().collect();
    Ok(MoveJournal { work_tree: journal.work_tree.clone(), change: journal.change.clone(), files })
}

fn put_back(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<()> {
    files::put_files_back(checkout, journal)?;
    finish::set_index(checkout, journal, OldOrNew::Old)?;
    Ok(checkout.clean_up()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::ContentId;

    #[test]
    fn an_edit_belongs_to_the_version_that_was_on_disk() {
        let file =
            |bytes| PathState::File { mode: 0o644, id: ContentId::of(gix_hash::Kind::Sha1, bytes).unwrap() };
        let [old, new, edit] = [b"old", b"new", b"own"].map(|bytes| file(bytes));
        let none = PathState::Absent;
        for (versions, is_displaced, is_placed, now, expected) in [
            ((old, new), false, false, old, None),
            ((old, new), false, false, edit, Some("old")),
            ((old, new), false, false, none, Some("old")),
            ((old, new), true, false, none, None),
            ((old, new), true, false, edit, Some("old")),
            ((old, new), true, true, new, None),
            ((old, new), true, true, edit, Some("new")),
            ((old, new), true, true, none, Some("new")),
            ((old, new), true, true, old, Some("old")),
            ((none, new), false, false, none, None),
            ((none, new), false, false, edit, Some("old")),
            ((old, none), true, false, edit, None),
            ((old, none), false, false, edit, Some("old")),
        ] {
            let side = edited_side(versions.0, versions.1, PathProgress { is_displaced, is_placed, now });
            let name = side.map(|side| if matches!(side, OldOrNew::Old) { "old" } else { "new" });
            assert_eq!(name, expected, "{versions:?} {is_displaced} {is_placed} {now:?}");
        }
    }
}
