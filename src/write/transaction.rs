//! A transaction from its beginning to its end.

use std::io;
use std::path::{Path, PathBuf};

use super::directories;
use super::files::{Mover, StepFailure, look};
use super::folder::Folder;
use super::head_move::HeadMove;
use super::index_lock::IndexLock;
use super::journal::{DirectoryStep, FileStep, Journal};
use super::outcome::{Refusal, WriteError, WriteResult};
use super::ref_change;
use super::settle::{self, Unfinished};
use super::slot::{self, Slot};
use super::turn::WriteTurn;
use crate::call::Call;
use crate::disk::{self, Cursor};
use crate::error::{Error, IoContext, Result};
use crate::git::{IndexEdit, Obstacle, RefChange, Repo};
use crate::probe::{PathState, Probe};
use crate::process::Env;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Nothing changes until it is run. Dropping it gives up its locks.
pub struct Transaction<'a> {
    repo: &'a Repo,
    journal: Journal,
    /// Whether its journal is on disk, where it must stay for the next transaction.
    is_unsettled: bool,
    sets_orig_head: bool,
    tree: Option<Cursor>,
    index_lock: Option<IndexLock>,
    folder: Folder,
    turn: WriteTurn,
}

/// The files and the entries that `run_what_fits` has left as they were.
#[derive(Default)]
pub struct LeftOut {
    pub files: Vec<(RepoPathBuf, Obstacle)>,
    pub entries: Vec<(RepoPathBuf, Obstacle)>,
}

impl<'a> Transaction<'a> {
    /// First ends the transaction that a kill may have left in this work tree.
    pub fn begin(repo: &'a Repo, turn: WriteTurn, call: &Call) -> WriteResult<Self> {
        settle::settle_killed(repo, &turn, call)?;
        let journal =
            Journal { work_tree: repo.root.as_path().into(), id: disk::random_name()?, ..Journal::default() };
        let folder = Folder::create(&turn.home, &repo.root)?;
        Ok(Self {
            repo,
            journal,
            is_unsettled: false,
            sets_orig_head: false,
            tree: None,
            index_lock: None,
            folder,
            turn,
        })
    }

    /// Keeps every other git from changing the index, and so from committing, merging or switching, until the
    /// transaction is dropped. Without this, the lock is taken only when the transaction runs.
    pub fn lock_index(&mut self, call: &Call) -> WriteResult<()> {
        if !self.index_lock.as_ref().is_some_and(IndexLock::is_held) {
            self.index_lock = None;
            self.index_lock = Some(IndexLock::take(self.repo, &self.turn, call)?);
        }
        Ok(())
    }

    /// Lets a git of the caller's change the index during the rest of the turn.
    pub fn unlock_index(&mut self) {
        self.index_lock = None;
    }

    /// Keeps a gitkeel that a hook starts with `env` from waiting for this transaction, which waits for the hook.
    pub fn tell_hooks(&self, env: &mut Env) {
        self.turn.tell_hooks(env);
    }

    /// A new, empty folder that goes with the transaction.
    pub fn make_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.path.join(format!("{}-files", self.journal.id));
        std::fs::create_dir(&folder).during("create", &folder).map(|()| folder)
    }

    /// The folder that outlasts every transaction of this work tree.
    pub fn home(&self) -> &Path {
        &self.turn.home
    }

    /// Plans to put the file that `fill` makes in the place of `old`. Gives the new file's state.
    pub fn write_file<E: From<Error>>(
        &mut self,
        path: &RepoPath,
        old: PathState,
        fill: impl FnOnce(&Slot<'_>) -> std::result::Result<(), E>,
        call: &Call,
    ) -> std::result::Result<PathState, E> {
        let number = self.journal.files.len();
        let name = self.journal.new_slot(number);
        let area = self.with_slot(path, &name, fill)?;
        let new = look(&mut Probe::under(&self.folder.areas()[area], self.repo.hash_kind()?, call)?, &name)?;
        self.journal.files.push(FileStep { number, path: path.into(), old, new, area });
        Ok(new)
    }

    pub fn delete_file(&mut self, path: &RepoPath, old: PathState) -> Result<()> {
        let number = self.journal.files.len();
        let area = self.with_slot(path, &self.journal.old_slot(number), |_| Result::Ok(()))?;
        self.journal.files.push(FileStep { number, path: path.into(), old, new: PathState::Absent, area });
        Ok(())
    }

    fn with_slot<E: From<Error>>(
        &mut self,
        path: &RepoPath,
        name: &RepoPath,
        fill: impl FnOnce(&Slot<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<usize, E> {
        let root = &self.repo.root;
        let tree = match &mut self.tree {
            Some(tree) => tree,
            None => self.tree.insert(Cursor::new(root).during("open", root)?),
        };
        slot::fill(&mut self.folder, tree, root, (path, name), &self.journal.id, fill)
    }

    /// Drops the steps of the files that are not to change after all.
    pub fn retain_files(&mut self, is_wanted: impl Fn(&RepoPath) -> bool) {
        self.journal.files.retain(|step| is_wanted(&step.path));
    }

    /// `steps` are sorted by path.
    pub fn change_directories(&mut self, steps: Vec<DirectoryStep>) {
        self.journal.directories = steps;
    }

    /// Has directories come and go with the files that are planned so far, as in a checkout. `empty` are those that
    /// stand by themselves, each with whether it is wanted.
    pub fn imply_directories(&mut self, empty: &[(RepoPathBuf, bool)], call: &Call) -> Result<()> {
        let mut probe = Probe::new(self.repo, None, call)?;
        let mode_of = |path: &RepoPath| Ok(probe.look(path, 0)?.state.directory_mode());
        self.journal.directories = directories::implied_by(&self.journal.files, empty, mode_of)?;
        Ok(())
    }

    pub fn edit_index(&mut self, edit: IndexEdit) {
        self.journal.index = edit;
    }

    pub fn move_ref(&mut self, change: RefChange) {
        self.journal.change = Some(change);
    }

    /// The caller has seen HEAD at `from` while holding the index's lock.
    pub fn move_head(&mut self, head_move: HeadMove) {
        self.journal.head_move = Some(head_move);
    }

    /// Has `ORIG_HEAD` name the commit that the ref leaves, as a merge does.
    pub fn set_orig_head(&mut self) {
        self.sets_orig_head = true;
    }

    /// Makes every change, or none.
    pub fn run(&mut self, call: &Call) -> WriteResult<()> {
        let refused = self.drop_impossible_entries(call)?;
        if !refused.is_empty() {
            return Err(Refusal::Edited(refused.into_iter().map(|(path, _)| path).collect()).into());
        }
        self.carry_out(call, |path, failure| {
            Err(match failure {
                StepFailure::Edited
                | StepFailure::Obstructed(
                    io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotADirectory,
                    _,
                ) => Refusal::Edited(vec![path.into()]).into(),
                StepFailure::Obstructed(_, error) | StepFailure::Failed(error) => error.into(),
            })
        })
    }

    /// As `run`, but a path that someone has changed, or that something is in the way of, is left out.
    pub fn run_what_fits(&mut self, call: &Call) -> WriteResult<LeftOut> {
        let mut left_out = LeftOut { entries: self.drop_impossible_entries(call)?, files: Vec::new() };
        self.carry_out(call, |path, failure| {
            let obstacle = match failure {
                StepFailure::Edited => Obstacle::Changed,
                StepFailure::Obstructed(..) => Obstacle::Blocked,
                StepFailure::Failed(error) => return Err(error.into()),
            };
            left_out.files.push((path.into(), obstacle));
            Ok(())
        })?;
        Ok(left_out)
    }

    fn drop_impossible_entries(&mut self, call: &Call) -> WriteResult<Vec<(RepoPathBuf, Obstacle)>> {
        if self.journal.index.changes.is_empty() && self.journal.change.is_none() {
            return Ok(Vec::new());
        }
        self.lock_index(call)?;
        let index = self.repo.index_for(&self.journal.index, call)?;
        Ok(self.journal.index.drop_impossible(&index, &*self.repo.config(call)?))
    }

    fn carry_out(
        &mut self,
        stoppable: &Call,
        on_failure: impl FnMut(&RepoPath, StepFailure) -> WriteResult<()>,
    ) -> WriteResult<()> {
        self.tree = None;
        let call = &stoppable.last_chance_to_stop()?;
        if self.journal.is_needed() {
            let has_own_head = self.journal.change.is_none() && self.repo.has_repository;
            self.journal.head = has_own_head.then(|| self.repo.head(call).ok()).flatten();
            self.journal.save(&self.folder.journal_file())?;
            self.is_unsettled = true;
        }
        let Self { repo, journal, folder, .. } = &*self;
        let unfinished = Unfinished { repo, journal, folder, index_lock: self.index_lock.as_ref(), call };
        let take_steps = || {
            if !journal.files.is_empty() || !journal.directories.is_empty() {
                Mover::new(repo, journal, &folder.areas(), call)?.bring_forward(false, on_failure)?;
            }
            unfinished.edit_index(&journal.index)?;
            journal.head_move.as_ref().map_or(Ok(()), |head_move| head_move.move_refs(repo, call))?;
            let Some(change) = &journal.change else { return Ok(()) };
            let mut for_hooks = (*repo).clone();
            self.tell_hooks(&mut for_hooks.env);
            ref_change::apply(change, &for_hooks, stoppable)
        };
        let outcome = take_steps();
        // `ORIG_HEAD` is only a convenience, but its git too can be killed with a lock.
        let left = journal.change.as_ref().and_then(|change| change.from.as_ref());
        let noted = left
            .filter(|_| self.sets_orig_head && outcome.is_ok())
            .map(|left| repo.set_orig_head(left, call));
        if matches!((&outcome, &noted), (Err(WriteError::Failed(error)), _) | (_, Some(Err(error))) if error.is_killed_git())
        {
            let _ = settle::remove_ref_locks(repo, journal, call);
        }
        // If this fails, the journal stays, and the next transaction ends the operation.
        if let Some(head_move) = journal.head_move.as_ref().filter(|_| outcome.is_ok()) {
            head_move.end_operation(repo, call)?;
        }
        // If settling fails too, the journal stays for the next transaction, and the first failure is the one to report.
        if self.is_unsettled && (outcome.is_ok() || unfinished.put_back().is_ok()) {
            self.is_unsettled = folder.forget_journal().is_err();
        }
        outcome
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Deleting many old files takes long, and other gits need not wait for it.
        self.index_lock = None;
        if !self.is_unsettled {
            self.folder.remove(&self.journal);
        }
    }
}
