//! Moves a file or a symlink between open directories, so that it arrives whole or not at all.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::OpenOptions;
use xxhash_rust::xxh3::xxh3_128;

use super::open_dir::Dir;
use super::sharing::{destroy, is_in_use};
use super::{if_present, permissions};
use crate::repo_path::RepoPath;

/// The name of a copy that is on its way to `name`. It is always the same, so a rerun finds what a kill has left.
pub fn copy_name(name: &Path) -> PathBuf {
    format!(".gitkeel-{:032x}.tmp", xxh3_128(name.as_os_str().as_encoded_bytes())).into()
}

/// Renames, or between two file systems copies with the owner and the mode. It replaces whatever has the new name.
pub fn transfer(source: &Dir, name: &Path, target: &Dir, new_name: &Path) -> io::Result<()> {
    let rename_from =
        |source: &Dir, name: &Path| destroy(target, new_name, || replace(source, name, target, new_name));
    match rename_from(source, name) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let incoming = copy_name(new_name);
    copy(source, name, target, &incoming)
        .and_then(|()| rename_from(target, &incoming))
        .inspect_err(|_| drop(target.remove_file(&incoming)))?;
    super::remove_entry(source, name)
}

/// On FAT and on shares, Windows can rename a file that is open elsewhere, but cannot replace it.
fn replace(source: &Dir, name: &Path, target: &Dir, new_name: &Path) -> io::Result<()> {
    let refusal = match source.rename(name, target, new_name) {
        Err(error) if is_in_use(&error) && target.is_file(new_name) => error,
        renamed => return renamed,
    };
    // The old file stays in its directory until the new one is in place, so that a kill cannot lose it.
    let aside = copy_name(new_name).with_extension("old");
    target.rename(new_name, target, &aside).map_err(|_| refusal)?;
    if let Err(error) = source.rename(name, target, new_name) {
        return target.rename(&aside, target, new_name).and(Err(error));
    }
    // A deleted file keeps its name for as long as it is open, and would show in a status.
    let holder = if target.rename(&aside, source, &aside).is_ok() { source } else { target };
    let _ = holder.remove_file(&aside);
    Ok(())
}

fn copy(source: &Dir, name: &Path, target: &Dir, new_name: &Path) -> io::Result<()> {
    if_present(target.remove_file(new_name))?;
    let metadata = source.symlink_metadata(name)?;
    if metadata.is_symlink() {
        let leads_to_directory = source.metadata(name).is_ok_and(|found| found.is_dir());
        symlink(&source.read_link_contents(name)?, || leads_to_directory, target, new_name)?;
        permissions::copy_owner(&metadata, target, new_name);
        return Ok(());
    }
    let mode = permissions::mode(&metadata);
    if mode & 0o400 == 0 {
        permissions::set_mode(source, name, 0o400)?;
    }
    let mut copy = target.open_with(new_name, OpenOptions::new().write(true).create_new(true))?;
    permissions::set_mode(target, new_name, 0o600)?;
    io::copy(&mut source.open(name)?, &mut copy)?;
    permissions::copy_owner(&metadata, target, new_name);
    permissions::set_mode(target, new_name, mode)
}

#[cfg(unix)]
pub fn symlink(target: &Path, _: impl FnOnce() -> bool, directory: &Dir, name: &Path) -> io::Result<()> {
    directory.symlink_contents(target, name)
}

/// Windows has one kind of symlink for files and another for directories, and follows only backslashes.
#[cfg(windows)]
pub fn symlink(
    target: &Path,
    leads_to_directory: impl FnOnce() -> bool,
    directory: &Dir,
    name: &Path,
) -> io::Result<()> {
    const PRIVILEGE_NOT_HELD: i32 = 1314;
    let target: PathBuf = target.components().collect();
    let make = if leads_to_directory() {
        std::os::windows::fs::symlink_dir
    } else {
        std::os::windows::fs::symlink_file
    };
    match make(target, directory.path_of(name)) {
        Err(error) if error.raw_os_error() != Some(PRIVILEGE_NOT_HELD) => Err(error),
        // Wine reports a success and makes nothing.
        Ok(()) if directory.symlink_metadata(name).is_ok() => Ok(()),
        _ => Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "Windows makes symlinks only in Developer Mode or for an administrator",
        )),
    }
}

/// Whether a symlink to `target`, once it is at `path` under `root`, will lead to a directory.
pub fn link_leads_to_directory(root: &Path, path: &RepoPath, target: &Path) -> bool {
    path.parent().on_disk(root).join(target).is_dir()
}

/// Removes the directory `name`, if it is one, so that a file can take its place. Fails if any file is under it.
pub fn remove_empty_tree(parent: &Dir, name: &Path) -> io::Result<()> {
    if !parent.symlink_metadata(name).is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    for entry in parent.read_dir(name)? {
        remove_empty_tree(parent, &name.join(entry?.file_name()))?;
    }
    parent.remove_dir(name)
}
