//! Carries out a plan in the work tree.
//!
//! Every new file, and a copy of every old one, is written beside the repository first. After that only renames and
//! deletions are left, which need no space and are undone if one fails.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::{File, Found, Step, Target, WorkTree};
use crate::disk::{self, Cursor, Scratch, permissions};
use crate::error::{IoContext, Result};
use crate::git::Mode;
use crate::path;
use crate::text::Text;

/// A step with the names of its staged files.
struct Swap<'a> {
    step: &'a Step,
    old_name: PathBuf,
    new_name: PathBuf,
    turn: Turn,
}

/// Files arrive before any leaves, so that a kill cannot lose a renamed one. Only those wait that need the room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Arrives,
    Leaves,
    NeedsRoom,
}

impl WorkTree<'_> {
    /// Gives the path of a file that has changed since it was read, if one has. The work tree is then as it was.
    pub fn write(&self, steps: &[Step]) -> Result<Option<Text>> {
        let parent = self.worktree.git_dir.join("gitkeel");
        std::fs::create_dir_all(&parent).during("create", &parent)?;
        let folder = Scratch::new(parent).directory()?;
        let staging = Dir::open_ambient_dir(folder.path(), cap_std::ambient_authority())
            .during("open", folder.path())?;
        let respelled = respelled_directories(steps);
        let swaps = self.stage(steps, &respelled, &staging)?;
        let mut new_directories = BTreeSet::new();
        for directory in directories_of(steps.iter().filter(|step| step.before.is_none())) {
            new_directories.extend(self.metadata(directory)?.is_none().then_some(directory));
        }

        self.call.commit()?;
        for (done, swap) in swaps.iter().enumerate() {
            let Step { path, before, after, .. } = swap.step;
            let makes_room = swap.turn == Turn::NeedsRoom
                && swaps[..done].last().is_some_and(|last| last.turn < swap.turn);
            let room = if makes_room {
                disk::remove_empty_directories(&self.worktree.root, respelled.clone())
            } else {
                Ok(())
            };
            let outcome = room.and_then(|()| self.replace(path, [before, after], &staging, &swap.new_name));
            if !matches!(outcome, Ok(true)) {
                self.undo(&swaps[..done], &staging)?;
                disk::remove_empty_directories(&self.worktree.root, new_directories)?;
                return outcome.map(|_| Some(path.clone()));
            }
        }
        // The patch is applied, whether or not these can be removed.
        let emptied = directories_of(steps.iter().filter(|step| step.after.is_none()));
        let _ = disk::remove_empty_directories(&self.worktree.root, emptied);
        Ok(None)
    }

    /// Gives the swaps in their turns.
    fn stage<'s>(
        &self,
        steps: &'s [Step],
        respelled: &BTreeSet<&[u8]>,
        staging: &Dir,
    ) -> Result<Vec<Swap<'s>>> {
        let leaving = steps.iter().filter(|step| step.after.is_none()).map(|step| &*step.path);
        let leaving: BTreeSet<_> = leaving.chain(respelled.iter().copied()).map(path::fold).collect();
        let mut swaps = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            self.call.check()?;
            let old_name = PathBuf::from(format!("old-{number}"));
            let new_name = PathBuf::from(format!("new-{number}"));
            let present = self.metadata(&step.path)?;
            let renamed = step.origin.as_ref().map(|origin| self.metadata(origin)).transpose()?.flatten();
            let model = renamed.as_ref().or(present.as_ref().filter(|_| step.before.is_some()));
            for (file, name, model) in
                [(&step.before, &old_name, present.as_ref()), (&step.after, &new_name, model)]
            {
                let leads_to_directory =
                    |target: &Path| disk::link_leads_to_directory(&self.worktree.root, &step.path, target);
                let written = file
                    .as_ref()
                    .map_or(Ok(()), |file| write_file(file, staging, name, model, leads_to_directory));
                written.during("write", &path::on_disk(&self.worktree.root, &step.path))?;
            }
            let needs_room = step.before.is_none()
                && (present.is_some()
                    || path::ancestors(&path::fold(&step.path)).any(|directory| leaving.contains(directory)));
            let turn = match step.after {
                None => Turn::Leaves,
                Some(_) if needs_room => Turn::NeedsRoom,
                Some(_) => Turn::Arrives,
            };
            swaps.push(Swap { step, old_name, new_name, turn });
        }
        swaps.sort_by_key(|swap| swap.turn);
        Ok(swaps)
    }

    /// Puts the staged file `name`, which holds `wanted`, in place of `expected`. False if something else is there.
    fn replace(
        &self,
        path: &Text,
        [expected, wanted]: [&Option<File>; 2],
        staging: &Dir,
        name: &Path,
    ) -> Result<bool> {
        let is_as_expected = match (self.get(path)?, expected) {
            (Found::File(found), Some(expected)) => found.bytes == expected.bytes,
            (found, expected) => matches!(found, Found::Nothing) && expected.is_none(),
        };
        let swap = || {
            let mut cursor = Cursor::new(&self.worktree.root)?;
            let (directory, new_name) = cursor.make_way(path)?;
            if wanted.is_none() {
                return disk::remove_entry(directory, &new_name);
            }
            disk::remove_empty_tree(directory, &new_name)?;
            disk::transfer(staging, name, directory, &new_name)
        };
        if is_as_expected {
            swap().during("write", &path::on_disk(&self.worktree.root, path))?;
        }
        Ok(is_as_expected)
    }

    /// A file that someone has edited since stays. Every other is put back, even if one cannot be.
    fn undo(&self, swaps: &[Swap<'_>], staging: &Dir) -> Result<()> {
        let undo = |Swap { step, old_name, .. }: &Swap<'_>| {
            self.replace(&step.path, [&step.after, &step.before], staging, old_name).map(drop)
        };
        swaps.iter().rev().map(undo).fold(Ok(()), Result::and)
    }
}

fn directories_of<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeSet<&'a [u8]> {
    steps.flat_map(|step| path::ancestors(&step.path).skip(1)).collect()
}

/// The directories that files leave for another spelling. Where case is ignored, that can be made only once they go.
fn respelled_directories(steps: &[Step]) -> BTreeSet<&[u8]> {
    let arriving = directories_of(steps.iter().filter(|step| step.after.is_some()));
    let folded: BTreeSet<_> = arriving.iter().copied().map(path::fold).collect();
    let mut left = directories_of(steps.iter().filter(|step| step.after.is_none()));
    left.retain(|directory| !arriving.contains(directory) && folded.contains(&path::fold(directory)));
    left
}

/// The file gets the owner and the permissions of `model`, but for whether it is executable.
fn write_file(
    file: &File,
    directory: &Dir,
    name: &Path,
    model: Option<&Metadata>,
    leads_to_directory: impl FnOnce(&Path) -> bool,
) -> io::Result<()> {
    if file.mode == Mode::SYMLINK {
        let target = file.bytes.to_path_lossy();
        disk::symlink(&target, || leads_to_directory(&target), directory, name)?;
    } else {
        directory.open_with(name, OpenOptions::new().write(true).create_new(true))?.write_all(&file.bytes)?;
    }
    model.inspect(|model| permissions::copy_owner(model, directory, name));
    if file.mode == Mode::SYMLINK {
        return Ok(());
    }
    let fresh = directory.symlink_metadata(name)?;
    let mode = permissions::mode(model.filter(|model| model.is_file()).unwrap_or(&fresh));
    let mode = match file.mode {
        wanted if wanted == Mode::of_file(mode) => mode,
        Mode::EXECUTABLE => mode | (mode & 0o444) >> 2,
        _ => mode & !0o111,
    };
    if mode == permissions::mode(&fresh) { Ok(()) } else { permissions::set_mode(directory, name, mode) }
}
