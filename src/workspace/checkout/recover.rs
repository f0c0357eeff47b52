//! Ending a move that failed or was killed, without touching what anyone has edited since. Everything here blocks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Checkout;
use super::files::Progress;
use super::journal::{self, FileChange, Journal, Side};
use crate::error::Result;
use crate::git::{ref_lock, remove_abandoned_locks};
use crate::probe::PathState;
use crate::text::Text;
use crate::workspace::outcome::{Block, Flow, Halt};
use crate::workspace::record::{self, Loaded};
use crate::workspace::ref_change::Swap;

/// The work tree and the branch of a move that has not ended in `git_dir`.
pub fn interrupted_move(git_dir: &Path) -> Result<Option<(PathBuf, String)>> {
    Ok(load(git_dir)?.map(|journal| (journal.work_tree.to_path_buf(), journal.change.name)))
}

fn load(git_dir: &Path) -> Result<Option<Journal>> {
    let file = journal::file(git_dir);
    match record::load(&file)? {
        Loaded::Whole(journal) => Ok(Some(journal)),
        Loaded::Absent => Ok(None),
        Loaded::Damaged(fault) => {
            let remedy =
                "The work tree may be half updated. Check it with `git status`, then delete that file.";
            Err(record::damage(&file, &fault, remedy))
        }
    }
}

/// The version that someone has built on, if the path holds anything but what the move left there.
fn edited_side(old: PathState, new: PathState, progress: Progress) -> Option<Side> {
    let Progress { is_displaced, is_placed, now } = progress;
    match () {
        () if is_placed && now == new => None,
        // Someone has taken the new file back, as `git stash` and `git reset --hard` do.
        () if is_placed && now == old => Some(Side::Old),
        () if is_placed => Some(Side::New),
        // A file written where a deleted one was suits either side.
        () if is_displaced && (now == PathState::Absent || new == PathState::Absent) => None,
        () => (now != old).then_some(Side::Old),
    }
}

impl Checkout<'_> {
    pub fn recover(&self) -> Flow<()> {
        if self.folder().exists() {
            let _lock = self.lock()?;
            self.recover_locked()?;
        }
        Ok(())
    }

    /// Says whether a move was under way.
    pub(super) fn recover_locked(&self) -> Flow<bool> {
        let Some(journal) = load(&self.git_dir)? else { return Ok(self.clean_up().map(|()| false)?) };
        self.wait_for_locks(&journal)?;
        let call = self.call.commit()?;
        self.with_call(&call).settle(&journal).map(|()| true)
    }

    /// A git of the move may have been killed with its lock, or may have outlived its host.
    pub(super) fn wait_for_locks(&self, journal: &Journal) -> Flow<()> {
        let common_dir = &self.project.common_dir;
        let mut locks =
            ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| self.git_dir.join(name)).to_vec();
        locks.push(ref_lock(common_dir, &journal.change.name));
        remove_abandoned_locks(&locks, common_dir, self.call)?;
        if locks.iter().any(|lock| lock.exists()) {
            return Err(Halt::blocked(Block::OperationInProgress, Vec::new()));
        }
        Ok(())
    }

    /// Puts the move back, unless someone has edited its new files: then only finishing it keeps their edits apart.
    pub(super) fn settle(&self, journal: &Journal) -> Flow<()> {
        self.remove_partial_copies(journal)?;
        let change = &journal.change;
        let outcome = change.outcome(&self.git, self.call)?;
        if outcome == Some(Swap::Done) {
            return Ok(self.clean_up()?);
        }
        if outcome.is_some() || self.git.target_of("HEAD", self.call)?.as_ref() != Some(&change.name) {
            return self.put_back(&self.without_committed_paths(journal)?);
        }
        let [on_old, on_new] = self.edits(journal)?;
        if on_new.is_empty() {
            return self.put_back(journal);
        }
        if on_old.is_empty() && self.git.resolve(&change.to, self.call)?.is_some() {
            match self.finish(journal) {
                Ok(Swap::Done) => return Ok(()),
                Err(Halt::Failed(error)) => return Err(error.into()),
                Ok(Swap::Overtaken) | Err(Halt::With(_)) => {}
            }
        }
        let mut paths = [on_old, on_new].concat();
        paths.sort();
        Err(Halt::blocked(Block::LocalChanges, paths))
    }

    /// The paths whose edits build on the old files, and those whose edits build on the new.
    fn edits(&self, journal: &Journal) -> Flow<[Vec<Text>; 2]> {
        let mut edits = [Vec::new(), Vec::new()];
        self.for_each(journal.files.iter(), |places, file| {
            let progress = places.progress(file)?;
            let is_old_spelling = file.is_respelling && !progress.is_placed;
            match edited_side(file.old.on_disk, file.new.on_disk, progress) {
                Some(Side::Old) if !is_old_spelling => edits[0].push(file.path.clone()),
                Some(Side::New) => edits[1].push(file.path.clone()),
                _ => {}
            }
            Ok(())
        })?;
        Ok(edits)
    }

    /// HEAD has gone elsewhere, and the paths that differ there are no longer the move's.
    fn without_committed_paths(&self, journal: &Journal) -> Result<Journal> {
        let head =
            self.git.commit_or_empty_tree(self.git.resolve("HEAD", self.call)?.as_deref(), self.call)?;
        let committed = self.git.changes(journal.change.from.as_deref(), &head, self.call)?;
        let committed: HashSet<_> = committed.into_iter().map(|change| change.path).collect();
        let files: Vec<FileChange> =
            journal.files.iter().filter(|file| !committed.contains(&file.path)).cloned().collect();
        Ok(Journal { work_tree: journal.work_tree.clone(), change: journal.change.clone(), files })
    }

    fn put_back(&self, journal: &Journal) -> Flow<()> {
        self.put_files_back(journal)?;
        self.set_index(journal, Side::Old)?;
        Ok(self.clean_up()?)
    }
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
            let side = edited_side(versions.0, versions.1, Progress { is_displaced, is_placed, now });
            let name = side.map(|side| if matches!(side, Side::Old) { "old" } else { "new" });
            assert_eq!(name, expected, "{versions:?} {is_displaced} {is_placed} {now:?}");
        }
    }
}
