//! The renames of a move, forwards and back. Each can be cut short and run again. Everything here blocks.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::Checkout;
use super::journal::{DISPLACED, FileChange, Journal, STAGED, Side};
use crate::disk::{self, Cursor};
use crate::error::{IoContext, Result};
use crate::path;
use crate::probe::{PathState, Probe};
use crate::workspace::outcome::{Block, Flow, Halt};

/// The work tree, and the two folders that its files come from and go to.
pub struct Places<'a> {
    work_tree: Probe<'a>,
    staged: Probe<'a>,
    displaced: Probe<'a>,
}

/// How far one path has come, and what is there now.
#[derive(Clone, Copy)]
pub struct Progress {
    pub is_displaced: bool,
    pub is_placed: bool,
    pub now: PathState,
}

/// The file or symlink at `path`. A directory counts as nothing.
pub fn look(probe: &mut Probe<'_>, path: &[u8]) -> Result<PathState> {
    let state = probe.look(path, u64::MAX)?.state;
    Ok(if state.is_directory() { PathState::Absent } else { state })
}

fn has_file(probe: &mut Probe<'_>, path: &[u8]) -> Result<bool> {
    let found = probe.cursor.locate(path).and_then(|(directory, name)| directory.symlink_metadata(name));
    let found = disk::if_present(found).map_err(|cause| probe.failure("look at", path, &cause))?;
    Ok(found.is_some_and(|found| !found.is_dir()))
}

fn transfer(source: &mut Probe<'_>, path: &[u8], target: &mut Probe<'_>, new_path: &[u8]) -> io::Result<()> {
    let (from, name) = source.cursor.locate(path)?;
    let (to, new_name) = target.cursor.make_way(new_path)?;
    disk::remove_empty_tree(to, &new_name)?;
    disk::transfer(from, &name, to, &new_name)
}

fn edited(file: &FileChange) -> Halt {
    Halt::blocked(Block::LocalChanges, vec![file.path.clone()])
}

impl Places<'_> {
    pub fn progress(&mut self, file: &FileChange) -> Result<Progress> {
        let now = look(&mut self.work_tree, &file.path)?;
        let is_displaced = has_file(&mut self.displaced, file.number.to_string().as_bytes())?;
        // A copy between file systems is in place a moment before its source goes.
        let is_copied =
            now == file.new.on_disk && (is_displaced || !file.old.has_file()) && !file.is_respelling;
        let is_placed = file.new.has_file() && (is_copied || !has_file(&mut self.staged, &file.path)?);
        Ok(Progress { is_displaced, is_placed, now })
    }

    /// Puts the old file aside, unless it has been edited.
    fn displace(&mut self, file: &FileChange, progress: Progress) -> Flow<()> {
        let is_as_it_was = progress.now == file.old.on_disk;
        if !progress.is_displaced && !is_as_it_was {
            return Err(edited(file));
        }
        if !file.old.has_file() {
            return Ok(());
        }
        let number = file.number.to_string();
        // Once a deleted file is displaced, whatever has its path is another spelling or someone's new file.
        if is_as_it_was && (!progress.is_displaced || file.new.has_file()) {
            transfer(&mut self.work_tree, &file.path, &mut self.displaced, number.as_bytes())
                .map_err(|cause| self.work_tree.failure("replace", &file.path, &cause))?;
        }
        // It may have been written between the look and the rename.
        if look(&mut self.displaced, number.as_bytes())? == file.old.on_disk {
            Ok(())
        } else {
            Err(edited(file))
        }
    }

    fn place(&mut self, file: &FileChange) -> Flow<()> {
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
    fn take_back(&mut self, file: &FileChange) -> Result<()> {
        let Progress { is_placed, now, .. } = self.progress(file)?;
        if is_placed && now == file.new.on_disk {
            transfer(&mut self.work_tree, &file.path, &mut self.staged, &file.path)
                .map_err(|cause| self.work_tree.failure("put back", &file.path, &cause))?;
        }
        Ok(())
    }

    /// A file that someone has written there since stays. The old one is then still in git.
    fn reinstate(&mut self, file: &FileChange) -> Flow<()> {
        let number = file.number.to_string();
        if !has_file(&mut self.displaced, number.as_bytes())? || has_file(&mut self.work_tree, &file.path)? {
            return Ok(());
        }
        match transfer(&mut self.displaced, number.as_bytes(), &mut self.work_tree, &file.path) {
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

impl Checkout<'_> {
    /// Each pass opens the directories anew, since the one before may have removed some.
    pub(super) fn for_each<'f>(
        &self,
        files: impl Iterator<Item = &'f FileChange>,
        mut visit: impl FnMut(&mut Places<'_>, &'f FileChange) -> Flow<()>,
    ) -> Flow<()> {
        let mut files = files.peekable();
        let Some(hash_kind) = files.peek().map(|file| file.new.blob().id.kind()) else { return Ok(()) };
        let [staged, displaced]: [PathBuf; 2] = [STAGED, DISPLACED].map(|name| self.folder().join(name));
        let mut places = Places {
            work_tree: Probe::under(&self.dir, hash_kind, self.call)?,
            staged: Probe::under(&staged, hash_kind, self.call)?,
            displaced: Probe::under(&displaced, hash_kind, self.call)?,
        };
        files.try_for_each(|file| visit(&mut places, file))
    }

    /// Deletions go first, so that a file, a directory or another spelling can take their place.
    pub(super) fn place_files(&self, journal: &Journal) -> Flow<()> {
        let leaving = journal.files.iter().filter(|file| file.old.has_file() && !file.new.has_file());
        self.for_each(leaving, |places, file| {
            let progress = places.progress(file)?;
            places.displace(file, progress)
        })?;
        self.remove_emptied_directories(journal, Side::New)?;
        self.for_each(journal.files.iter().filter(|file| file.new.has_file()), |places, file| {
            places.place(file)
        })?;
        Ok(self.make_submodule_directories(journal, Side::New)?)
    }

    pub(super) fn put_files_back(&self, journal: &Journal) -> Flow<()> {
        let added = journal.files.iter().filter(|file| file.new.has_file() && !file.old.has_file());
        self.for_each(added, |places, file| Ok(places.take_back(file)?))?;
        self.remove_emptied_directories(journal, Side::Old)?;
        self.for_each(journal.files.iter().filter(|file| file.old.has_file()), |places, file| {
            places.take_back(file)?;
            places.reinstate(file)
        })?;
        Ok(self.make_submodule_directories(journal, Side::Old)?)
    }

    /// Removes the copies that a kill has left halfway between two file systems.
    pub(super) fn remove_partial_copies(&self, journal: &Journal) -> Result<()> {
        let mut cursor = Cursor::new(&self.dir).during("open", &self.dir)?;
        for file in &journal.files {
            let located = cursor.locate(&file.path);
            let removed = located.and_then(|(directory, name)| directory.remove_file(disk::copy_name(&name)));
            disk::if_reachable(removed).during("clean up beside", &path::on_disk(&self.dir, &file.path))?;
        }
        Ok(())
    }

    /// Those that held only what `side` lacks. One that is not empty stays, as with git.
    fn remove_emptied_directories(&self, journal: &Journal, side: Side) -> Result<()> {
        let mut directories = BTreeSet::new();
        for file in &journal.files {
            let [kept, gone] = [side, side.other()].map(|side| file.version(side));
            let was_there = gone.has_file() || gone.needs_directory();
            if was_there && !kept.has_file() && !kept.needs_directory() {
                directories.extend(path::ancestors(&file.path).skip(1));
                directories.extend(gone.needs_directory().then_some(&*file.path));
            }
        }
        disk::remove_empty_directories(&self.dir, directories)
    }

    fn make_submodule_directories(&self, journal: &Journal, side: Side) -> Result<()> {
        let mut cursor = Cursor::new(&self.dir).during("open", &self.dir)?;
        for file in journal.files.iter().filter(|file| file.version(side).needs_directory()) {
            match cursor.make_way(&file.path).and_then(|(parent, name)| parent.create_dir(name)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => made.during("create", &path::on_disk(&self.dir, &file.path))?,
            }
        }
        Ok(())
    }
}
