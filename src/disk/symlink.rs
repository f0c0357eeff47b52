//! Making symlinks.

use std::io;
use std::path::Path;

use super::open_dir::Dir;
use crate::repo_path::RepoPath;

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
    let target: std::path::PathBuf = target.components().collect();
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
