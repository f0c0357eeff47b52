//! Waiting until files would survive a power cut. Blocks.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::in_parallel;
use crate::call::Call;
use crate::error::{IoContext, Result};

/// Each file's flush costs a commit of the file system's journal. Past this many, flushing all of it is quicker.
#[cfg(target_os = "linux")]
const MAX_SINGLE_FLUSHES: usize = 256;

/// `folders` hold the `files`, and are on one file system.
pub fn flush(files: &[PathBuf], folders: &[PathBuf], call: &Call) -> Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(folder) = folders.first().filter(|_| files.len() > MAX_SINGLE_FLUSHES) {
        return with_open(folder, |folder| Ok(rustix::fs::syncfs(folder)?));
    }
    in_parallel(files, 16, |batch| {
        call.check()?;
        batch.iter().map(|file| with_open(file, write_out)).collect()
    })?;
    // Windows cannot flush a directory.
    folders
        .iter()
        .filter(|_| cfg!(unix))
        .try_for_each(|folder| with_open(folder, |folder| or_plain_flush(folder, folder.sync_all())))
}

/// Flushes one file's content through the drive's cache.
pub fn flush_file(file: &File) -> io::Result<()> {
    or_plain_flush(file, file.sync_data())
}

/// A share that macOS has mounted refuses to flush the drive's cache, and gets a plain flush.
fn or_plain_flush(file: &File, flushed: io::Result<()>) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    const REFUSALS: &[i32] = &[libc::ENOTSUP, libc::ENOTTY, libc::EINVAL];
    #[cfg(not(target_os = "macos"))]
    const REFUSALS: &[i32] = &[];
    match flushed {
        Err(error) if error.raw_os_error().is_some_and(|code| REFUSALS.contains(&code)) => write_out(file),
        flushed => flushed,
    }
}

/// On macOS `sync_all` also empties the drive's cache, which is slow, and which the folders' flush does for all.
fn write_out(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(rustix::fs::fsync(file)?);
    #[cfg(windows)]
    return file.sync_all();
}

fn with_open(path: &Path, action: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    let opened = File::options().read(true).write(cfg!(windows)).open(path);
    opened.and_then(|file| action(&file)).during("write", path)
}
