//! Carries out a plan in the work tree.
//!
//! Every new file, and a copy of every old one, is written beside the repository first. After that only renames and
//! deletions are left, which need no space and are undone if one fails.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cap_std::fs::{Metadata, OpenOptions};

use super::disk_files::DiskFiles;
use super::plan::FileUpdate;
use super::target::{Existing, FileContent, PatchTarget};
use crate::disk::{self, Cursor, Dir, Scratch, permissions};
use crate::error::{IoContext, Result};
use crate::git::Mode;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// A file's update, with the temporary names of its old and its new content.
struct Replacement<'a> {
    update: &'a FileUpdate,
    old_name: PathBuf,
    new_name: PathBuf,
    phase: WritePhase,
}

/// The order of the writes. New files come before deletions, so that a kill cannot lose a renamed file. Only
/// a file that needs a deleted path's place comes last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum WritePhase {
    Arrives,
    Leaves,
    NeedsRoom,
}

/// Writes every update or none. If a file has changed since it was read, the work tree is left as it was
/// and that file's path is returned.
pub fn write_work_tree(files: &DiskFiles<'_>, updates: &[FileUpdate]) -> Result<Option<RepoPathBuf>> {
    let parent = files.repo.git_dir.join("gitkeel");
    std::fs::create_dir_all(&parent).during("create", &parent)?;
    let folder = Scratch::new(parent).directory()?;
    let staging = disk::open_dir(folder.path()).during("open", folder.path())?;
    let respelled = respelled_directories(updates);
    let replacements = prepare(files, updates, &respelled, &staging)?;
    let mut new_directories = BTreeSet::new();
    for directory in directories_of(updates.iter().filter(|update| update.before.is_none())) {
        new_directories.extend(files.metadata(directory)?.is_none().then_some(directory));
    }

    files.call.last_chance_to_stop()?;
    for (done, replacement) in replacements.iter().enumerate() {
        let FileUpdate { path, before, after, .. } = replacement.update;
        let makes_room = replacement.phase == WritePhase::NeedsRoom
            && replacements[..done].last().is_some_and(|last| last.phase < replacement.phase);
        let room = if makes_room {
            disk::remove_empty_directories(&files.repo.root, respelled.clone())
        } else {
            Ok(())
        };
        let outcome =
            room.and_then(|()| replace(files, path, [before, after], &staging, &replacement.new_name));
        if !matches!(outcome, Ok(true)) {
            undo(files, &replacements[..done], &staging)?;
            disk::remove_empty_directories(&files.repo.root, new_directories)?;
            return outcome.map(|_| Some(path.clone()));
        }
    }
    // The patch is applied, whether or not these can be removed.
    let emptied = directories_of(updates.iter().filter(|update| update.after.is_none()));
    let _ = disk::remove_empty_directories(&files.repo.root, emptied);
    Ok(None)
}

/// Writes the old and the new content of each file to `staging`. Returns the replacements in the order to
/// make them.
fn prepare<'s>(
    files: &DiskFiles<'_>,
    updates: &'s [FileUpdate],
    respelled: &BTreeSet<&RepoPath>,
    staging: &Dir,
) -> Result<Vec<Replacement<'s>>> {
    let leaving = updates.iter().filter(|update| update.after.is_none()).map(|update| &*update.path);
    let leaving: BTreeSet<_> = leaving.chain(respelled.iter().copied()).map(RepoPath::folded).collect();
    let mut replacements = Vec::new();
    for (number, update) in updates.iter().enumerate() {
        files.call.check()?;
        let old_name = PathBuf::from(format!("old-{number}"));
        let new_name = PathBuf::from(format!("new-{number}"));
        let present = files.metadata(&update.path)?;
        let renamed = update.origin.as_ref().map(|origin| files.metadata(origin)).transpose()?.flatten();
        let model = renamed.as_ref().or(present.as_ref().filter(|_| update.before.is_some()));
        for (file, name, model) in
            [(&update.before, &old_name, present.as_ref()), (&update.after, &new_name, model)]
        {
            let leads_to_directory =
                |target: &Path| disk::link_leads_to_directory(&files.repo.root, &update.path, target);
            let written = file
                .as_ref()
                .map_or(Ok(()), |file| write_file(file, staging, name, model, leads_to_directory));
            written.during("write", &update.path.on_disk(&files.repo.root))?;
        }
        let needs_room = update.before.is_none()
            && (present.is_some()
                || update.path.folded().ancestors().any(|directory| leaving.contains(directory)));
        let phase = match update.after {
            None => WritePhase::Leaves,
            Some(_) if needs_room => WritePhase::NeedsRoom,
            Some(_) => WritePhase::Arrives,
        };
        replacements.push(Replacement { update, old_name, new_name, phase });
    }
    replacements.sort_by_key(|replacement| replacement.phase);
    Ok(replacements)
}

/// Puts the staged file `name`, which holds `wanted`, in place of `expected`. False if something else is there.
fn replace(
    files: &DiskFiles<'_>,
    path: &RepoPath,
    [expected, wanted]: [&Option<FileContent>; 2],
    staging: &Dir,
    name: &Path,
) -> Result<bool> {
    let is_as_expected = match (files.get(path)?, expected) {
        (Existing::File(found), Some(expected)) => found.bytes == expected.bytes,
        (found, expected) => matches!(found, Existing::Nothing) && expected.is_none(),
    };
    let swap = || {
        let mut cursor = Cursor::new(&files.repo.root)?;
        let (directory, new_name) = cursor.make_way(path)?;
        if wanted.is_none() {
            return disk::remove_entry(directory, &new_name);
        }
        disk::remove_empty_tree(directory, &new_name)?;
        disk::transfer(staging, name, directory, &new_name)
    };
    if is_as_expected {
        swap().during("write", &path.on_disk(&files.repo.root))?;
    }
    Ok(is_as_expected)
}

/// Puts back the old files, except one that someone has edited since. One failure does not stop the others.
fn undo(files: &DiskFiles<'_>, replacements: &[Replacement<'_>], staging: &Dir) -> Result<()> {
    let put_back = |Replacement { update, old_name, .. }: &Replacement<'_>| {
        replace(files, &update.path, [&update.after, &update.before], staging, old_name).map(drop)
    };
    replacements.iter().rev().map(put_back).fold(Ok(()), Result::and)
}

fn directories_of<'a>(updates: impl Iterator<Item = &'a FileUpdate>) -> BTreeSet<&'a RepoPath> {
    updates.flat_map(|update| update.path.ancestors().skip(1)).collect()
}

/// The directories whose files move to another spelling of the same name. Where case is ignored, the new
/// spelling can be made only after these are removed.
fn respelled_directories(updates: &[FileUpdate]) -> BTreeSet<&RepoPath> {
    let arriving = directories_of(updates.iter().filter(|update| update.after.is_some()));
    let folded: BTreeSet<_> = arriving.iter().copied().map(RepoPath::folded).collect();
    let mut left = directories_of(updates.iter().filter(|update| update.after.is_none()));
    left.retain(|directory| !arriving.contains(directory) && folded.contains(&directory.folded()));
    left
}

/// Writes a file with the owner and the permissions of `model`, except for whether it is executable.
fn write_file(
    file: &FileContent,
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
