//! Ends a transaction that has failed or was killed, without touching what anyone has edited or committed since.
//!
//! It is put back, unless only its last step was missing, or someone has built on its new files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::{Mover, Progress, StepFailure};
use super::folder::{self, Folder};
use super::index_lock::{self, IndexLock};
use super::journal::{FileStep, Journal};
use super::journal_v1;
use super::outcome::{Refusal, WriteError, WriteResult};
use super::ref_change::{self, SwapResult};
use super::turn::{WriteTurn, usual_home};
use crate::call::Call;
use crate::disk::record::{self, LoadedRecord};
use crate::error::Result;
use crate::git::{CommitId, EntryChange, IndexEdit, RefName, Repo, ref_lock, remove_abandoned_locks};
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;

/// Whether a transaction is under way in the work tree of `git_dir`, or was killed there.
pub fn is_interrupted(git_dir: &Path) -> bool {
    folder::path_in(&usual_home(git_dir)).exists()
}

/// The work tree and the ref of such a transaction, if it moves one.
pub fn interrupted_move(git_dir: &Path) -> Result<Option<(PathBuf, RefName)>> {
    let file = folder::journal_in(&usual_home(git_dir));
    let journal = match Journal::load(&file)? {
        LoadedRecord::Whole(journal) => Some(journal),
        _ => journal_v1::load(&file)?.map(|old| old.without_files()),
    };
    Ok(journal.and_then(|journal| Some((journal.work_tree.to_path_buf(), journal.change?.name))))
}

/// Ends a killed transaction, unless another writer has the turn, and so has ended it already.
pub fn settle_if_free(repo: &Repo, call: &Call) -> WriteResult<()> {
    let turn = is_interrupted(&repo.git_dir).then(|| WriteTurn::try_take(repo)).transpose()?.flatten();
    turn.map_or(Ok(()), |turn| settle_killed(repo, &turn, call))
}

pub(super) fn settle_killed(repo: &Repo, turn: &WriteTurn, call: &Call) -> WriteResult<()> {
    if !folder::path_in(&turn.home).exists() {
        return Ok(());
    }
    index_lock::remove_if_stranded(repo, turn)?;
    index_lock::remove_unfinished_index(repo);
    // A kill between making the lock and marking it leaves it empty.
    let lock = repo.index_lock_file();
    if lock.metadata().is_ok_and(|found| found.len() == 0) {
        remove_abandoned_locks(&[lock], &repo.common_dir, call)?;
    }
    let mut folder = Folder::left_in(&turn.home, &repo.root)?;
    let Some(journal) = load(repo, &mut folder, call)? else {
        folder.remove(&Journal::default());
        return Ok(());
    };
    if !remove_ref_locks(repo, &journal, call)? {
        return Err(Refusal::Busy.into());
    }
    let needs_lock = !journal.index.changes.is_empty();
    let index_lock = needs_lock.then(|| IndexLock::take(repo, turn, call)).transpose()?;
    let call = &call.last_chance_to_stop()?;
    let unfinished =
        Unfinished { repo, journal: &journal, folder: &folder, index_lock: index_lock.as_ref(), call };
    if !unfinished.try_to_finish()? {
        unfinished.put_back()?;
    }
    folder.forget_journal()?;
    drop(index_lock);
    folder.remove(&journal);
    Ok(())
}

fn load(repo: &Repo, folder: &mut Folder, call: &Call) -> Result<Option<Journal>> {
    let file = folder.journal_file();
    match Journal::load(&file)? {
        LoadedRecord::Whole(journal) => Ok(Some(journal)),
        LoadedRecord::Absent => Ok(None),
        LoadedRecord::Damaged(fault) => {
            let remedy = "The work tree may be half updated, with its old files beside that one. Check it with `git status`, then delete that file.";
            let old = journal_v1::load(&file)?.ok_or_else(|| record::damage(&file, &fault, remedy))?;
            old.migrate(repo, folder, call).map(Some)
        }
    }
}

/// Waits for the locks on the journal's ref, or removes them: its git may have been killed too, or have outlived its
/// host. False if one stays.
pub(super) fn remove_ref_locks(repo: &Repo, journal: &Journal, call: &Call) -> Result<bool> {
    let Some(change) = &journal.change else { return Ok(true) };
    let mut locks = ["HEAD.lock", "ORIG_HEAD.lock"].map(|name| repo.git_dir.join(name)).to_vec();
    locks.push(ref_lock(&repo.common_dir, repo.last_name(&change.name, call)?));
    remove_abandoned_locks(&locks, &repo.common_dir, call)?;
    Ok(!locks.iter().any(|lock| lock.exists()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

/// Whether someone's edit builds on the old file or the new one. `None` if the path holds what the step left there.
fn edited_side(old: PathState, new: PathState, progress: &Progress) -> Option<Side> {
    let Progress { is_placed, now, .. } = *progress;
    match () {
        () if is_placed && now == new => None,
        // Someone has taken the new file back, as `git stash` and `git reset --hard` do.
        () if is_placed && now == old => Some(Side::Old),
        () if is_placed => Some(Side::New),
        // A file written where a deleted one was suits either side.
        () if progress.displaced.is_some() && (now == PathState::Absent || new == PathState::Absent) => None,
        () => (now != old).then_some(Side::Old),
    }
}

/// What has become of a transaction's files.
#[derive(Default)]
struct Survey {
    edited_old: Vec<RepoPathBuf>,
    edited_new: Vec<RepoPathBuf>,
    has_steps_left: bool,
}

pub(super) struct Unfinished<'a> {
    pub repo: &'a Repo,
    pub journal: &'a Journal,
    pub folder: &'a Folder,
    pub index_lock: Option<&'a IndexLock>,
    pub call: &'a Call,
}

impl Unfinished<'_> {
    /// Makes each change whose entry is as expected. Any other entry has it already, or is someone's later change.
    pub fn edit_index(&self, edit: &IndexEdit) -> Result<()> {
        let Some(lock) = self.index_lock else { return Ok(()) };
        let index = self.repo.index_for(edit, self.call)?;
        let mut edit = edit.clone();
        edit.drop_impossible(&index, &*self.repo.config(self.call)?);
        if edit.changes.is_empty() && edit.trees.is_empty() {
            Ok(())
        } else {
            lock.write(self.repo, &index, &edit, self.call)
        }
    }

    /// False if the transaction is not to be finished, or is refused.
    ///
    /// A git that was to move the ref may still be starting. Moving the ref too agrees with it, and putting the index
    /// back would not.
    fn try_to_finish(&self) -> WriteResult<bool> {
        let Self { repo, journal, call, .. } = *self;
        if self.has_lost_its_branch()? {
            return Ok(false);
        }
        let Survey { edited_old, edited_new, has_steps_left } = self.survey()?;
        let index = self.index_lock.map(|_| repo.index_for(&journal.index, call)).transpose()?;
        let has_entry = |(path, change): (&RepoPathBuf, &EntryChange)| {
            index.as_ref().is_some_and(|index| index.has_values(path, &change.new))
        };
        let is_all_but_done = !has_steps_left && journal.index.changes.iter().all(has_entry);
        let is_possible = match &journal.change {
            Some(change) => edited_old.is_empty() && repo.resolve(&change.to, call)?.is_some(),
            None => true,
        };
        if !is_possible || (edited_new.is_empty() && !is_all_but_done) {
            return Ok(false);
        }
        let areas = self.folder.areas();
        let mut is_whole = true;
        Mover::new(repo, journal, &areas, call)?.bring_forward(true, |_, failure| {
            is_whole = false;
            if let StepFailure::Failed(error) = failure { Err(error) } else { Ok(()) }
        })?;
        if !is_whole && journal.change.is_some() {
            return Ok(false);
        }
        self.edit_index(&journal.index)?;
        match journal.change.as_ref().map_or(Ok(()), |change| ref_change::apply(change, repo, call)) {
            Err(WriteError::Refused(_)) => Ok(false),
            moved => moved.and_then(|()| Ok(self.save_strays().map(|()| true)?)),
        }
    }

    /// Undoes whatever steps were taken, unless the ref shows that all were.
    pub fn put_back(&self) -> WriteResult<()> {
        let Self { repo, journal, call, .. } = *self;
        if let Some(change) = &journal.change {
            if ref_change::result(change, repo, call)? == Some(SwapResult::Done) {
                return Ok(self.save_strays()?);
            }
            // With the branch at the old files, an edit of a new one would carry the whole change to that file.
            let Survey { edited_old, edited_new, .. } = self.survey()?;
            if !edited_new.is_empty() && !self.has_lost_its_branch()? {
                let mut paths = [edited_old, edited_new].concat();
                paths.sort();
                return Err(Refusal::Unsettled(paths).into());
            }
        }
        let uncommitted = self.without_committed_paths()?;
        Mover::new(repo, &uncommitted, &self.folder.areas(), call)?.put_back()?;
        self.edit_index(&uncommitted.index.reversed())?;
        Ok(self.save_strays()?)
    }

    /// Whether the ref has moved, or HEAD has left it.
    fn has_lost_its_branch(&self) -> Result<bool> {
        let Some(change) = &self.journal.change else { return Ok(false) };
        let is_checked_out =
            change.name.as_bytes() == b"HEAD" || self.repo.is_on_branch(&change.name, self.call)?;
        Ok(!is_checked_out || self.repo.resolve(&change.name, self.call)? != change.from)
    }

    fn survey(&self) -> Result<Survey> {
        let areas = self.folder.areas();
        let mut mover = Mover::new(self.repo, self.journal, &areas, self.call)?;
        let needs_room = self.journal.needs_room();
        let mut survey = Survey::default();
        for step @ FileStep { path, old, new, .. } in &self.journal.files {
            let progress = mover.progress(step)?;
            survey.has_steps_left |=
                !if step.gets_file() { progress.is_placed } else { progress.displaced.is_some() };
            let is_old_spelling = !step.had_file() && !progress.is_placed && needs_room(path);
            match edited_side(*old, *new, &progress) {
                Some(Side::Old) if !is_old_spelling => survey.edited_old.push(path.clone()),
                Some(Side::New) => survey.edited_new.push(path.clone()),
                _ => {}
            }
        }
        Ok(survey)
    }

    /// The journal without the paths that HEAD has changed since it was written, which are no longer its own to undo.
    fn without_committed_paths(&self) -> Result<Journal> {
        let Self { repo, call, .. } = *self;
        let mut journal = self.journal.clone();
        let then = match (&journal.change, &journal.head) {
            (Some(change), _) => change.from.clone(),
            (None, Some(head)) => head.commit.map(CommitId::from),
            (None, None) => return Ok(journal),
        };
        let now = repo.resolve("HEAD", call)?;
        let is_pruned = then.as_ref().map(|then| repo.resolve(then, call)).transpose()? == Some(None);
        if now != then && !is_pruned {
            let committed =
                repo.changes(then.as_deref(), &repo.commit_or_empty_tree(now.as_deref())?, call)?;
            let committed: HashSet<_> = committed.into_iter().map(|change| change.path).collect();
            journal.files.retain(|step| !committed.contains(&step.path));
            journal.index.changes.retain(|path, _| !committed.contains(path));
        }
        Ok(journal)
    }

    fn save_strays(&self) -> Result<()> {
        let areas = self.folder.areas();
        let mut mover = Mover::new(self.repo, self.journal, &areas, self.call)?;
        self.journal.files.iter().try_for_each(|step| mover.save_strays(step))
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
            ((old, new), false, false, edit, Some(Side::Old)),
            ((old, new), false, false, none, Some(Side::Old)),
            ((old, new), true, false, none, None),
            ((old, new), true, false, edit, Some(Side::Old)),
            ((old, new), true, true, new, None),
            ((old, new), true, true, edit, Some(Side::New)),
            ((old, new), true, true, none, Some(Side::New)),
            ((old, new), true, true, old, Some(Side::Old)),
            ((none, new), false, false, none, None),
            ((none, new), false, false, edit, Some(Side::Old)),
            ((old, none), true, false, edit, None),
            ((old, none), false, false, edit, Some(Side::Old)),
        ] {
            let progress = Progress { displaced: is_displaced.then(RepoPathBuf::default), is_placed, now };
            assert_eq!(
                edited_side(versions.0, versions.1, &progress),
                expected,
                "{versions:?} {is_displaced} {is_placed} {now:?}"
            );
        }
    }
}
