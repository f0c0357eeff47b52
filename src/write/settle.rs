//! Ends a transaction that has failed or was killed, without touching what anyone has edited or committed since.
//!
//! It is put back, unless only its last step was missing, or someone may have built on its new files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::{Mover, StepFailure};
use super::folder::{self, Folder};
use super::head_move::HeadMove;
use super::index_lock::{self, IndexLock};
use super::journal::Journal;
use super::journal_v1;
use super::outcome::{Refusal, WriteError, WriteResult};
use super::ref_change::{self, SwapResult};
use super::survey::Survey;
use super::turn::{WriteTurn, usual_home};
use crate::call::Call;
use crate::disk::Stat;
use crate::disk::record::{self, LoadedRecord};
use crate::error::Result;
use crate::git::{
    CommitId, ContentId, EntryChange, IndexEdit, RefName, Repo, StatData, ref_lock, remove_abandoned_locks,
};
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
    let mut for_hooks = repo.clone();
    turn.tell_hooks(&mut for_hooks.env);
    let unfinished = Unfinished {
        repo: &for_hooks,
        journal: &journal,
        folder: &folder,
        index_lock: index_lock.as_ref(),
        call,
    };
    if let Some(head_move) = &journal.head_move {
        unfinished.settle_head_move(head_move)?;
    } else if journal.change.is_none() {
        unfinished.settle_files()?;
    } else if !unfinished.try_to_finish()? {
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
    let name = match (&journal.change, &journal.head_move) {
        (Some(change), _) => Some(repo.last_name(&change.name, call)?),
        (None, Some(head_move)) => head_move.branch.as_ref().map(|branch| branch.name.to_ref()),
        (None, None) => return Ok(true),
    };
    let mut locks = ["HEAD.lock", "ORIG_HEAD.lock"].map(|name| repo.git_dir.join(name)).to_vec();
    locks.extend(name.map(|name| ref_lock(&repo.common_dir, name)));
    remove_abandoned_locks(&locks, &repo.common_dir, call)?;
    Ok(!locks.iter().any(|lock| lock.exists()))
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

    /// HEAD follows the files, unless someone has taken it elsewhere.
    fn settle_head_move(&self, head_move: &HeadMove) -> WriteResult<()> {
        let Self { repo, call, .. } = *self;
        if self.settle_files()? && repo.head(call)? == head_move.from {
            match head_move.move_refs(repo, call) {
                Err(WriteError::Refused(_)) => return self.put_back(),
                moved => moved?,
            }
        } else if head_move.from == head_move.to || repo.head(call)? != head_move.to {
            return Ok(());
        }
        Ok(head_move.end_operation(repo, call)?)
    }

    /// Ends a killed transaction that moves no ref, and says whether it was finished. A file that agrees with the index may have been staged or checked
    /// out since, so it is never put back.
    fn settle_files(&self) -> WriteResult<bool> {
        let Self { repo, call, .. } = *self;
        let mut journal = self.without_committed_paths()?;
        let Survey { edited_new, has_steps_left, taken, foreign, .. } = self.survey()?;
        let index = repo.whole_index(call)?;
        let is_clean = |(path, now): &&(RepoPathBuf, PathState)| {
            let stat = Stat::of(&path.on_disk(&repo.root)).ok().map(|stat| StatData::of(&stat));
            index.staged_blob(path).map(|blob| ContentId(blob.id)) == now.content()
                || index.get(path).is_some_and(|entry| Some(entry.stat()) == stat)
        };
        let [clean_taken, clean_foreign]: [HashSet<_>; 2] =
            [&taken, &foreign].map(|files| files.iter().filter(is_clean).map(|(path, _)| path).collect());
        let has_new_entries =
            journal.index.changes.iter().any(|(path, change)| index.has_values(path, &change.new));
        let is_built_on =
            !has_steps_left || has_new_entries || !edited_new.is_empty() || !clean_taken.is_empty();
        let is_finished = is_built_on && !self.is_discarded(&journal, &clean_foreign)?;
        if is_finished {
            Unfinished { journal: &journal, ..*self }.take_remaining_steps()?;
            self.edit_index(&journal.index)?;
        } else if has_steps_left {
            journal
                .files
                .retain(|step| !clean_taken.contains(&step.path) && !clean_foreign.contains(&step.path));
            Mover::new(repo, &journal, &self.folder.areas(), call)?.put_back()?;
        }
        Ok(self.save_strays().map(|()| is_finished)?)
    }

    /// Whether someone has left the branch, or had git put one of the `checked_out` files back as it is committed, as
    /// `git stash` and `git reset --hard` do.
    fn is_discarded(&self, uncommitted: &Journal, checked_out: &HashSet<&RepoPathBuf>) -> Result<bool> {
        let Self { repo, call, .. } = *self;
        let Some(then) = &uncommitted.head else { return Ok(false) };
        let now = repo.head(call)?;
        if then.branch != now.branch {
            return Ok(true);
        }
        let mut suspects =
            uncommitted.files.iter().filter(|step| checked_out.contains(&step.path)).peekable();
        if suspects.peek().is_none() {
            return Ok(false);
        }
        let staged = repo.staged_changes(now.commit, call)?;
        let staged: HashSet<_> = staged.iter().map(|change| &change.path).collect();
        Ok(suspects.any(|step| !staged.contains(&step.path)))
    }

    /// False if one had to be left out.
    fn take_remaining_steps(&self) -> Result<bool> {
        let mut is_whole = true;
        Mover::new(self.repo, self.journal, &self.folder.areas(), self.call)?.bring_forward(
            true,
            |_, failure| {
                is_whole = false;
                if let StepFailure::Failed(error) = failure { Err(error) } else { Ok(()) }
            },
        )?;
        Ok(is_whole)
    }

    /// False if the transaction, which moves a ref, is not to be finished, or is refused.
    ///
    /// A git that was to move the ref may still be starting. Moving the ref too agrees with it, and putting the index
    /// back would not.
    fn try_to_finish(&self) -> WriteResult<bool> {
        let Self { repo, journal, call, .. } = *self;
        let Some(change) = &journal.change else { return Ok(false) };
        if self.has_lost_its_branch()? {
            return Ok(false);
        }
        let Survey { edited_old, edited_new, has_steps_left, .. } = self.survey()?;
        let index = self.index_lock.map(|_| repo.index_for(&journal.index, call)).transpose()?;
        let has_entry = |(path, change): (&RepoPathBuf, &EntryChange)| {
            index.as_ref().is_some_and(|index| index.has_values(path, &change.new))
        };
        let is_all_but_done = !has_steps_left && journal.index.changes.iter().all(has_entry);
        let is_possible = edited_old.is_empty() && repo.has_commit(&change.to, call)?;
        if !is_possible || (edited_new.is_empty() && !is_all_but_done) || !self.take_remaining_steps()? {
            return Ok(false);
        }
        self.edit_index(&journal.index)?;
        match ref_change::apply(change, repo, call) {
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
        Survey::of(self.repo, self.journal, self.folder, self.call)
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
        let is_pruned = then.as_ref().map(|then| repo.has_commit(then, call)).transpose()? == Some(false);
        if now != then && !is_pruned {
            let committed = repo.commit_changes([then.as_ref(), now.as_ref()], call)?;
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
