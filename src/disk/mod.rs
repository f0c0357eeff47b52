//! Looking at the file system without hanging on it or trusting it too far.

mod cursor;
#[cfg_attr(unix, path = "directory_unix.rs")]
#[cfg_attr(windows, path = "directory_windows.rs")]
mod directory;
mod flush;
mod lock;
mod mount;
mod names;
mod open_dir;
mod parallel;
pub mod permissions;
pub mod record;
mod remove_tree;
mod scratch;
mod sharing;
mod spellings;
mod stamp;
mod stat;
mod swap;
mod symlink;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use cursor::Cursor;
pub use directory::Directory;
pub use flush::{flush, flush_file};
pub use lock::FileLock;
pub use mount::{MountId, remote_file_system};
pub use names::{Names, tree_order};
pub use open_dir::{Dir, open_dir, open_entry};
pub use parallel::{both, in_parallel, work_through};
pub use remove_tree::remove_tree;
pub use scratch::{Scratch, ScratchFile};
pub use sharing::{is_in_use, patiently, remove_entry, remove_file, rename};
pub use spellings::Spellings;
pub use stamp::{Stamp, Stamps};
pub use stat::{FileKind, FileTime, Stat, wait_for_file_clock};
pub use swap::{Place, exchange, has_writer, remove_empty_tree, rename_to_new};
pub use symlink::{link_leads_to_directory, symlink};

use crate::call::Call;
use crate::error::{Code, Error, IoContext};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Opens a regular file. Anything else is an error: reading a FIFO or a device might never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    // Without this flag a directory would fail as a file does that is in use.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(
        &mut options,
        windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS,
    );
    let file = patiently(|| options.read(true).open(path))?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// The first `limit` bytes of a regular file.
pub fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // With no room to start with, a small file would take several reads.
    let mut bytes = Vec::with_capacity(1024);
    open_regular(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether there is nothing at the path, as opposed to something that cannot be looked at.
pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether this process lacks the permission, or another holds the file for itself.
pub fn is_forbidden(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied || is_in_use(error)
}

/// Whether something is at the path that no retry will get at.
pub fn is_out_of_reach(error: &io::Error) -> bool {
    is_forbidden(error) || error.kind() == io::ErrorKind::InvalidFilename
}

/// `None` if there is nothing at the path.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absence(&error) => Ok(None),
        result => result.map(Some),
    }
}

/// `None` if the failure says something about the path. A lack of descriptors or a failing disk stays an error.
pub fn if_reachable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_system_failure(&error) => Err(error),
        result => Ok(result.ok()),
    }
}

pub fn is_system_failure(error: &io::Error) -> bool {
    #[cfg(unix)]
    return matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EIO));
    #[cfg(windows)]
    {
        use windows_sys::Win32::Foundation as codes;
        matches!(
            error.raw_os_error().map(i32::cast_unsigned),
            Some(
                codes::ERROR_TOO_MANY_OPEN_FILES
                    | codes::ERROR_NOT_ENOUGH_MEMORY
                    | codes::ERROR_OUTOFMEMORY
                    | codes::ERROR_NO_SYSTEM_RESOURCES
                    | codes::ERROR_NOT_READY
                    | codes::ERROR_CRC
                    | codes::ERROR_IO_DEVICE
                    | codes::ERROR_DEVICE_NOT_CONNECTED
                    | codes::ERROR_FILE_CORRUPT
                    | codes::ERROR_DISK_CORRUPT
                    | codes::ERROR_UNEXP_NET_ERR
                    | codes::ERROR_NETNAME_DELETED
                    | codes::ERROR_SEM_TIMEOUT
            )
        )
    }
}

/// The size of a file or a symlink, if this process may read it. A symlink is never followed.
pub fn readable_size(path: &Path) -> Option<u64> {
    let metadata = path.symlink_metadata().ok()?;
    // Opening the file is the only sure test, but doubles the cost, so a file that all may read is not opened.
    #[cfg(unix)]
    let surely_readable = {
        use std::os::unix::fs::MetadataExt;
        metadata.is_file() && metadata.mode() & 0o444 == 0o444
    };
    #[cfg(windows)]
    let surely_readable = false;
    (surely_readable || metadata.is_symlink() || open_regular(path).is_ok()).then_some(metadata.len())
}

/// The paths in a directory of a work tree, each with its kind.
pub fn entries(root: &Path, directory: &RepoPath) -> io::Result<Vec<(RepoPathBuf, FileKind)>> {
    let names = Directory::open(&directory.on_disk(root))?.list()?;
    Ok(names.iter().map(|(name, kind)| (directory.join(name), kind)).collect())
}

/// As git sees a directory: without `.git`, and empty if it is missing or forbidden. Each path says if it is a directory.
pub fn list(root: &Path, directory: &RepoPath) -> crate::error::Result<Vec<(RepoPathBuf, bool)>> {
    let entries = if_reachable(entries(root, directory)).during("list", &directory.on_disk(root))?;
    let visible = entries.into_iter().flatten().filter(|(path, _)| path.name() != b".git");
    Ok(visible.map(|(path, kind)| (path, kind.is_directory())).collect())
}

/// Everything but directories at or under `directory`, `.git` included. Whatever cannot be listed is an error.
pub fn files_under(root: &Path, directory: &RepoPath, call: &Call) -> crate::error::Result<Vec<RepoPathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![RepoPathBuf::from(directory)];
    while let Some(directory) = pending.pop() {
        call.check()?;
        for (path, kind) in entries(root, &directory).during("list", &directory.on_disk(root))? {
            if kind.is_directory() { pending.push(path) } else { files.push(path) }
        }
    }
    Ok(files)
}

pub fn random_name() -> crate::error::Result<String> {
    let number =
        getrandom::u32().map_err(|cause| Error::new(Code::Io, format!("Could not make an id: {cause}")))?;
    Ok(format!("{number:08x}"))
}
