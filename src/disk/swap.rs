//! Renames between open directories that never destroy what someone else has just put there. Everything here blocks.

use std::io;
use std::path::Path;

use super::open_dir::Dir;
use super::{if_present, patiently};

/// A name in an open directory.
pub type Place<'a> = (&'a Dir, &'a Path);

/// Fails with `AlreadyExists` if something has the new name.
pub fn rename_to_new(from: Place<'_>, to: Place<'_>) -> io::Result<()> {
    #[cfg(unix)]
    if rename_with(from, to, rustix::fs::RenameFlags::NOREPLACE)? {
        return Ok(());
    }
    patiently(|| match if_present(to.0.symlink_metadata(to.1))? {
        Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
        None => from.0.rename(from.1, to.0, to.1),
    })
}

/// Gives each of the two the other's name, in one step. False, with nothing changed, where the file system cannot.
#[cfg_attr(windows, expect(unused_variables, clippy::unnecessary_wraps, reason = "Windows has no such call"))]
pub fn exchange(first: Place<'_>, second: Place<'_>) -> io::Result<bool> {
    #[cfg(unix)]
    return rename_with(first, second, rustix::fs::RenameFlags::EXCHANGE);
    #[cfg(windows)]
    return Ok(false);
}

/// False if the flags are refused. A sandbox that does not know the call refuses it as not permitted.
#[cfg(unix)]
fn rename_with(from: Place<'_>, to: Place<'_>, flags: rustix::fs::RenameFlags) -> io::Result<bool> {
    use rustix::io::Errno;
    match rustix::fs::renameat_with(from.0, from.1, to.0, to.1, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::PERM) => Ok(false),
        renamed => Ok(renamed.map(|()| true)?),
    }
}

/// Whether some process has the file open for writing. Only Linux tells, and only to the file's owner.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "there is nobody to ask"))]
pub fn has_writer((directory, name): Place<'_>) -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(file) = super::open_entry(directory, name) {
        const F_SETSIG: libc::c_int = 10;
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
        // A read lease is refused while there is a writer. Breaking one sends a signal, and SIGIO would end the host.
        // SAFETY: the descriptor is open, and these commands take numbers only.
        return unsafe {
            libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) == 0
                && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
                && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
                && super::remote_file_system(format!("/proc/self/fd/{descriptor}").as_ref()).is_none()
        };
    }
    false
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
