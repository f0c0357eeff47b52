//! The renames of a move, forwards and back. Each can be cut short and run again.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::context::Checkout;
use super::journal::{DISPLACED, JournalEntry, MoveJournal, OldOrNew, STAGED};
use crate::disk::{self, Cursor};
use crate::error::{IoContext, Result};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPath;
use crate::workspace::outcome::{BlockReason, EarlyExit, TaskResult};

/// The work tree, and the two folders that its files come from and go to.
pub struct MoveFolders<'a> {
    work_tree: Probe<'a>,
    staged: Probe<'a>,
    displaced: Probe<'a>,
}

/// How far the move has come at one path.
#[derive(Clone, Copy)]
pub struct PathProgress {
    pub is_displaced: bool,
    pub is_placed: bool,
    /// What the work tree holds at the path.
    pub now: PathState,
}

/// The state of the file or symlink at `path`. A directory counts as absent.
pub fn look(probe: &mut Probe<'_>, path: &RepoPath) -> Result<PathState> {
    let state = probe.look(path, u64::MAX)?.state;
    Ok(if state.is_directory() { PathState::Absent } else { state })
}

fn has_file(probe: &mut Probe<'_>, path: &RepoPath) -> Result<bool> {
    let found = probe.cursor.locate(path).and_then(|(directory, name)| directory.symlink_metadata(name));
    let found = disk::if_present(found).map_err(|cause| probe.failure("look at", path, &cause))?;
    Ok(found.is_some_and(|found| !found.is_dir()))
}

fn transfer(
    source: &mut Probe<'_>,
    path: &RepoPath,
    target: &mut Probe<'_>,
    new_path: &RepoPath,
) -> io::Result<()> {
    let (from, name) = source.cursor.locate(path)?;
    let (to, new_name) = target.cursor.make_way(new_path)?;
    disk::remove_empty_tree(to, &new_name)?;
    disk::transfer(from, &name, to, &new_name)
}

fn edited(file: &JournalEntry) -> EarlyExit {
    EarlyExit::blocked(BlockReason::LocalChanges, vec![file.path.clone()])
}

impl MoveFolders<'_> {
    pub fn progress(&mut self, file: &JournalEntry) -> Result<PathProgress> {
        let now = look(&mut self.work_tree, &file.path)?;
        let is_displaced = has_file(&mut self.displaced, &file.displaced_path())?;
        // Between file systems a file is copied, and so is in place a moment before its source goes.
        let is_copied =
            now == file.new.on_disk && (is_displaced || !file.old.has_file()) && !file.is_respelling;
        let is_placed = file.new.has_file() && (is_copied || !has_file(&mut self.staged, &file.path)?);
        Ok(PathProgress { is_displaced, is_placed, now })
    }

    /// Puts the old file aside, unless it has been edited.
    fn displace(&mut self, file: &JournalEntry, progress: PathProgress) -> TaskResult<()> {
        let is_as_it_was = progress.now == file.old.on_disk;
        if !progress.is_displaced && !is_as_it_was {
            return Err(edited(file));
        }
        if !file.old.has_file() {
            return Ok(());
        }
        let displaced = file.displaced_path();
        // Once a deleted file is displaced, whatever has its path is another spelling or someone's new file.
        if is_as_it_was && (!progress.is_displaced || file.new.has_file()) {
            transfer(&mut self.work_tree, &file.path, &mut self.displaced, &displaced)
                .map_err(|cause| self.work_tree.failure("replace", &file.path, &cause))?;
        }
        // The file may have been written between its hashing and its rename.
        if look(&mut self.displaced, &displaced)? == file.old.on_disk { Ok(()) } else { Err(edited(file)) }
    }

    fn place(&mut self, file: &JournalEntry) -> TaskResult<()> {
        let progress = self.progress(file)?;
        if progress.is_placed {
            return Ok(());
        }
        self.displace(file, progress)?;
        if has_file(&mut self.work_tree, &file.path)? {
            return Err(edited(file));
        }
        let placed = transfer(&mut self.staged, &file.path, &mut self.work_tree, &file.path);
        Ok(placed.map_err(|cause| self.work_tree.failure("write", &file.path, &cause))?)
    }

    /// Moves the new file back among the staged ones, so that a rerun does not take its absence for an edit.
    fn take_back(&mut self, file: &JournalEntry) -> Result<()> {
        let PathProgress { is_placed, now, .. } = self.progress(file)?;
        if is_placed && now == file.new.on_disk {
            transfer(&mut self.work_tree, &file.path, &mut self.staged, &file.path)
                .map_err(|cause| self.work_tree.failure("put back", &file.path, &cause))?;
        }
        Ok(())
    }

    /// Puts the old file back. If someone has written a file there since, that stays, and the old content is still in
    /// git.
    fn reinstate(&mut self, file: &JournalEntry) -> TaskResult<()> {
        let displaced = file.displaced_path();
        if !has_file(&mut self.displaced, &displaced)? || has_file(&mut self.work_tree, &file.path)? {
            return Ok(());
        }
        match transfer(&mut self.displaced, &displaced, &mut self.work_tree, &file.path) {
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotADirectory
                ) =>
            {
                Err(edited(file))
            }
            moved => Ok(moved.map_err(|cause| self.work_tree.failure("put back", &file.path, &cause))?),
        }
    }
}

/// Visits each file. The directories are opened anew for each pass, since the one before may have removed some.
pub fn for_each<'f>(
    checkout: &Checkout<'_>,
    files: impl Iterator<Item = &'f JournalEntry>,
    mut visit: impl FnMut(&mut MoveFolders<'_>, &'f JournalEntry) -> TaskResult<()>,
) -> TaskResult<()> {
    let mut files = files.peekable();
    let Some(hash_kind) = files.peek().map(|file| file.new.blob().id.kind()) else { return Ok(()) };
    let [staged, displaced]: [PathBuf; 2] = [STAGED, DISPLACED].map(|name| checkout.folder().join(name));
    let mut folders = MoveFolders {
        work_tree: Probe::under(&checkout.dir, hash_kind, checkout.call)?,
        staged: Probe::under(&staged, hash_kind, checkout.call)?,
        displaced: Probe::under(&displaced, hash_kind, checkout.call)?,
    };
    files.try_for_each(|file| visit(&mut folders, file))
}

/// Puts the new files in place. Deletions go first, so that a file, a directory or another spelling can take their
/// place.
pub fn place_files(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<()> {
    let leaving = journal.files.iter().filter(|file| file.old.has_file() && !file.new.has_file());
    for_each(checkout, leaving, |folders, file| {
        let progress = folders.progress(file)?;
        folders.displace(file, progress)
    })?;
    remove_emptied_directories(checkout, journal, OldOrNew::New)?;
    for_each(checkout, journal.files.iter().filter(|file| file.new.has_file()), |folders, file| {
        folders.place(file)
    })?;
    Ok(make_submodule_directories(checkout, journal, OldOrNew::New)?)
}

pub fn put_files_back(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<()> {
    let added = journal.files.iter().filter(|file| file.new.has_file() && !file.old.has_file());
    for_each(checkout, added, |folders, file| Ok(folders.take_back(file)?))?;
    remove_emptied_directories(checkout, journal, OldOrNew::Old)?;
    for_each(checkout, journal.files.iter().filter(|file| file.old.has_file()), |folders, file| {
        folders.take_back(file)?;
        folders.reinstate(file)
    })?;
    Ok(make_submodule_directories(checkout, journal, OldOrNew::Old)?)
}

/// Removes the copies that a kill has left halfway between two file systems.
pub fn remove_partial_copies(checkout: &Checkout<'_>, journal: &MoveJournal) -> Result<()> {
    let mut cursor = Cursor::new(&checkout.dir).during("open", &checkout.dir)?;
    for file in &journal.files {
        let located = cursor.locate(&file.path);
        let removed = located.and_then(|(directory, name)| directory.remove_file(disk::copy_name(&name)));
        disk::if_reachable(removed).during("clean up beside", &file.path.on_disk(&checkout.dir))?;
    }
    Ok(())
}

/// Removes the directories that held only files which `side` lacks. One that is not empty stays, as with git.
fn remove_emptied_directories(checkout: &Checkout<'_>, journal: &MoveJournal, side: OldOrNew) -> Result<()> {
    let mut directories = BTreeSet::new();
    for file in &journal.files {
        let [kept, gone] = [side, side.other()].map(|side| file.version(side));
        let was_there = gone.has_file() || gone.needs_directory();
        if was_there && !kept.has_file() && !kept.needs_directory() {
            directories.extend(file.path.ancestors().skip(1));
            directories.extend(gone.needs_directory().then_some(&*file.path));
        }
    }
    disk::remove_empty_directories(&checkout.dir, directories)
}

fn make_submodule_directories(checkout: &Checkout<'_>, journal: &MoveJournal, side: OldOrNew) -> Result<()> {
    let mut cursor = Cursor::new(&checkout.dir).during("open", &checkout.dir)?;
    for file in journal.files.iter().filter(|file| file.version(side).needs_directory()) {
        match cursor.make_way(&file.path).and_then(|(parent, name)| parent.create_dir(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.during("create", &file.path.on_disk(&checkout.dir))?,
        }
    }
    Ok(())
}
