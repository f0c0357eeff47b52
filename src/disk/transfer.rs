//! Moves a file or a symlink between open directories, so that it arrives whole or not at all.

use std::io;
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};
use xxhash_rust::xxh3::xxh3_128;

use super::{if_present, permissions};

/// The name of a copy that is on its way to `name`. It is always the same, so a rerun finds what a kill has left.
pub fn copy_name(name: &Path) -> PathBuf {
    format!(".gitkeel-{:032x}.tmp", xxh3_128(name.as_os_str().as_encoded_bytes())).into()
}

/// Renames, or between two file systems copies with the owner and the mode. It replaces whatever has the new name.
pub fn transfer(source: &Dir, name: &Path, target: &Dir, new_name: &Path) -> io::Result<()> {
    match source.rename(name, target, new_name) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
        renamed => return renamed,
    }
    let incoming = copy_name(new_name);
    copy(source, name, target, &incoming)
        .and_then(|()| target.rename(&incoming, target, new_name))
        .inspect_err(|_| drop(target.remove_file(&incoming)))?;
    source.remove_file_or_symlink(name)
}

fn copy(source: &Dir, name: &Path, target: &Dir, new_name: &Path) -> io::Result<()> {
    if_present(target.remove_file(new_name))?;
    let metadata = source.symlink_metadata(name)?;
    if metadata.is_symlink() {
        symlink(&source.read_link_contents(name)?, target, new_name)?;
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

pub fn symlink(target: &Path, directory: &Dir, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return directory.symlink_contents(target, name);
    #[cfg(windows)]
    return directory.symlink_file(target, name);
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
