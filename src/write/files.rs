//! The renames of a transaction, forwards and back. Each can be cut short and run again.
//!
//! No file is overwritten or deleted in the work tree. It is renamed into a slot, and hashed there, where nobody can
//! open it any more. If it holds a write that has raced with the transaction, it goes back.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::directories::{Directories, is_obstacle};
use super::journal::{DirectoryStep, FileStep, Journal};
use super::slot::nearest_directory;
use crate::call::Call;
use crate::disk::{self, Place, permissions};
use crate::error::{Error, IoContext, Result};
use crate::git::Repo;
use crate::probe::{PathState, Probe};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// How long one transaction waits, in all, for programs that had its old files open for writing.
const WRITER_PATIENCE: Duration = Duration::from_secs(1);
const WRITER_PAUSE: Duration = Duration::from_millis(1);
/// With a suffix, a name of this length still fits every file system.
const KEPT_NAME_BYTES: usize = 200;

/// Why one file's step was not taken. Its path is as it was.
pub(super) enum StepFailure {
    /// Someone has changed the path.
    Edited,
    /// The system refused, because of something at or above the path.
    Obstructed(io::ErrorKind, Error),
    Failed(Error),
}

impl From<Error> for StepFailure {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// How far a step has come.
#[derive(Clone)]
pub(super) struct Progress {
    /// The slot that holds the old file, once that has left the work tree.
    pub displaced: Option<RepoPathBuf>,
    /// Whether the new file has left its slot.
    pub is_placed: bool,
    /// What the work tree holds at the path.
    pub now: PathState,
}

pub(super) struct Mover<'a> {
    repo: &'a Repo,
    journal: &'a Journal,
    tree: Probe<'a>,
    areas: Vec<Probe<'a>>,
    patience: Duration,
    call: &'a Call,
}

/// The state of the file or symlink at `path`. A directory counts as absent.
pub(super) fn look(probe: &mut Probe<'_>, path: &RepoPath) -> Result<PathState> {
    let state = probe.look(path, u64::MAX)?.state;
    Ok(if state.is_directory() { PathState::Absent } else { state })
}

impl<'a> Mover<'a> {
    pub fn new(repo: &'a Repo, journal: &'a Journal, areas: &'a [PathBuf], call: &'a Call) -> Result<Self> {
        let open = |area: &'a PathBuf| {
            // `git clean` may have removed an area since a kill.
            permissions::create_private_directory(area).during("create", area)?;
            Probe::under(area, repo.hash_kind()?, call)
        };
        if journal.files.iter().any(|step| step.area >= areas.len()) {
            return Err(Error::io("read", &areas[0], &io::Error::other("its list of areas is damaged")));
        }
        let areas = areas.iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            repo,
            journal,
            tree: Probe::new(repo, None, call)?,
            areas,
            patience: WRITER_PATIENCE,
            call,
        })
    }

    /// Takes each step. `on_failure` says whether to go on without one. If `is_resumed`, some may be taken already.
    ///
    /// New files come first, so that a kill cannot hide a renamed one. Deletions then make room for the rest.
    pub fn bring_forward<E: From<Error>>(
        &mut self,
        is_resumed: bool,
        mut on_failure: impl FnMut(&RepoPath, StepFailure) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let journal = self.journal;
        let directories = Directories { root: &self.repo.root, steps: &journal.directories };
        let needs_room = journal.needs_room();
        let is_first = |step: &FileStep| !step.had_file() && !needs_room(&step.path);
        let mut take = |mover: &mut Self, is_due: &dyn Fn(&FileStep) -> bool| {
            for step in journal.files.iter().filter(|step| is_due(step)) {
                if let Err(failure) = mover.advance(step, is_resumed) {
                    mover.take_back(step)?;
                    mover.save_strays(step)?;
                    on_failure(&step.path, failure)?;
                }
            }
            Ok::<_, E>(mover.reopen()?)
        };
        directories.open()?;
        directories.make(|path| !needs_room(path))?;
        take(self, &is_first)?;
        take(self, &|step| !step.gets_file())?;
        directories.remove()?;
        directories.make(&needs_room)?;
        take(self, &|step| step.gets_file() && !is_first(step))?;
        Ok(directories.close()?)
    }

    /// Puts the old files back, except where someone has written since.
    pub fn put_back(&mut self) -> Result<()> {
        let journal = self.journal;
        let reversed: Vec<_> = journal.directories.iter().map(DirectoryStep::reversed).collect();
        let directories = Directories { root: &self.repo.root, steps: &reversed };
        directories.open()?;
        journal.files.iter().filter(|step| !step.had_file()).try_for_each(|step| self.take_back(step))?;
        self.reopen()?;
        directories.remove()?;
        directories.make(|_| true)?;
        journal.files.iter().filter(|step| step.had_file()).try_for_each(|step| self.take_back(step))?;
        directories.close()
    }

    /// Lets go of the open directories, since the next step may remove some.
    fn reopen(&mut self) -> Result<()> {
        self.tree = Probe::new(self.repo, None, self.call)?;
        Ok(())
    }

    pub fn progress(&mut self, step: &FileStep) -> Result<Progress> {
        let [new_slot, old_slot] = [self.journal.new_slot(step.number), self.journal.old_slot(step.number)];
        let waiting = self.in_slot(step, &new_slot)?;
        let displaced = if self.in_slot(step, &old_slot)? == PathState::Absent {
            (step.had_file() && ![PathState::Absent, step.new].contains(&waiting)).then_some(new_slot)
        } else {
            Some(old_slot)
        };
        Ok(Progress {
            displaced,
            is_placed: step.gets_file() && waiting != step.new,
            now: look(&mut self.tree, &step.path)?,
        })
    }

    fn advance(&mut self, step: &FileStep, is_resumed: bool) -> std::result::Result<(), StepFailure> {
        let [new_slot, old_slot] = [self.journal.new_slot(step.number), self.journal.old_slot(step.number)];
        let progress = is_resumed.then(|| self.progress(step)).transpose()?;
        if progress.as_ref().is_some_and(|progress| progress.is_placed) {
            return Ok(());
        }
        if step.had_file() && progress.is_none_or(|progress| progress.displaced.is_none()) {
            if look(&mut self.tree, &step.path)? != step.old {
                return Err(StepFailure::Edited);
            }
            let is_exchanged = step.gets_file() && self.between(step, &new_slot, disk::exchange)?;
            if !is_exchanged {
                self.between(step, &old_slot, disk::rename_to_new)?;
            }
            if self.after_last_write(step, if is_exchanged { &new_slot } else { &old_slot })? != step.old {
                return Err(StepFailure::Edited);
            }
            if is_exchanged {
                return Ok(());
            }
        }
        if step.gets_file() { self.place(step, &new_slot) } else { Ok(()) }
    }

    fn take_back(&mut self, step: &FileStep) -> Result<()> {
        let mut take_back = || {
            let Progress { displaced, is_placed, now } = self.progress(step)?;
            let new_slot = self.journal.new_slot(step.number);
            if is_placed && now == step.new && (displaced.is_some() || !step.had_file()) {
                if displaced.as_ref() == Some(&new_slot) {
                    return self.between(step, &new_slot, disk::exchange).map(drop);
                }
                self.between(step, &new_slot, disk::rename_to_new)?;
                if self.after_last_write(step, &new_slot)? != step.new {
                    return self.place(step, &new_slot);
                }
            }
            let Some(slot) = displaced else { return Ok(()) };
            match self.place(step, &slot) {
                Err(StepFailure::Obstructed(..)) => Ok(self.save_beside(step, &slot)?),
                placed => placed,
            }
        };
        match take_back() {
            Err(StepFailure::Failed(error)) => Err(error),
            Ok(()) | Err(StepFailure::Edited | StepFailure::Obstructed(..)) => Ok(()),
        }
    }

    /// Moves what a step's slots hold into the work tree, under a name of its own, unless it is proven to be of no use.
    /// That is left only if someone has written to the old file and to the new one during a single step.
    pub fn save_strays(&mut self, step: &FileStep) -> Result<()> {
        for slot in [self.journal.new_slot(step.number), self.journal.old_slot(step.number)] {
            let held = self.after_last_write(step, &slot)?;
            if [PathState::Absent, step.old, step.new].contains(&held) {
                continue;
            }
            self.save_beside(step, &slot)?;
        }
        Ok(())
    }

    fn save_beside(&mut self, step: &FileStep, slot: &RepoPath) -> Result<()> {
        let name = step.path.name();
        let name = [&name[..name.len().min(KEPT_NAME_BYTES)], b".gitkeel-", slot].concat();
        let mut save = || {
            let directory = nearest_directory(&mut self.tree.cursor, &step.path)?;
            let (area, slot) = self.areas[step.area].cursor.locate(slot)?;
            disk::rename_to_new((area, &slot), (directory, &RepoPath::new(&name).to_path_buf()))
        };
        save().during("save a copy of", &step.path.on_disk(&self.repo.root))
    }

    /// Renames a slot's file to the step's path, at which there may be empty directories, and nothing else.
    fn place(&mut self, step: &FileStep, slot: &RepoPath) -> std::result::Result<(), StepFailure> {
        let mut place = || {
            let (area, slot) = self.areas[step.area].cursor.locate(slot)?;
            let (directory, name) = self.tree.cursor.make_way(&step.path)?;
            disk::remove_empty_tree(directory, &name)?;
            disk::rename_to_new((area, &slot), (directory, &name))
        };
        place().map_err(|cause| failure(&self.repo.root, step, &cause))
    }

    /// Runs `rename` with the step's path and one of its slots.
    fn between<T>(
        &mut self,
        step: &FileStep,
        slot: &RepoPath,
        rename: fn(Place<'_>, Place<'_>) -> io::Result<T>,
    ) -> std::result::Result<T, StepFailure> {
        let mut run = || {
            let (area, slot) = self.areas[step.area].cursor.locate(slot)?;
            let (directory, name) = self.tree.cursor.locate(&step.path)?;
            rename((directory, &name), (area, &slot))
        };
        run().map_err(|cause| failure(&self.repo.root, step, &cause))
    }

    fn in_slot(&mut self, step: &FileStep, slot: &RepoPath) -> Result<PathState> {
        Ok(self.areas[step.area].look(slot, u64::MAX)?.state)
    }

    /// What a slot holds, once a program that opened the file just before its rename has closed it.
    fn after_last_write(&mut self, step: &FileStep, slot: &RepoPath) -> Result<PathState> {
        let cursor = &mut self.areas[step.area].cursor;
        while !self.patience.is_zero()
            && cursor.locate(slot).is_ok_and(|(area, name)| disk::has_writer((area, &name)))
        {
            let began = Instant::now();
            std::thread::sleep(WRITER_PAUSE);
            self.patience = self.patience.saturating_sub(began.elapsed());
        }
        self.in_slot(step, slot)
    }
}

fn failure(root: &Path, step: &FileStep, cause: &io::Error) -> StepFailure {
    let error = Error::io("write", &step.path.on_disk(root), cause);
    match cause.kind() {
        io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound => StepFailure::Edited,
        kind if is_obstacle(cause) => StepFailure::Obstructed(kind, error),
        _ => StepFailure::Failed(error),
    }
}
