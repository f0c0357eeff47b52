//! Outwaits Windows' sharing violations: a virus scanner, an indexer or an editor holds a file for a moment, and
//! meanwhile it cannot be opened, renamed or deleted. On other systems each action is tried once. Blocks.

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

#[cfg(unix)]
use cap_fs_ext::DirExt;

use super::open_dir::Dir;
use super::{FileKind, Stat, permissions};

/// The pauses between attempts, which add up to a second.
const PAUSES_MS: [u64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];
/// For this long after waiting in vain, a thread hardly waits. A thousand forbidden files must not cost a second each.
const IMPATIENCE: Duration = Duration::from_secs(1);
const IMPATIENT_PAUSES: usize = 2;

const ACCESS_DENIED: i32 = 5;
const SHARING_VIOLATION: i32 = 32;
const LOCK_VIOLATION: i32 = 33;
const DELETE_PENDING: i32 = 303;
const USER_MAPPED_FILE: i32 = 1224;

thread_local! {
    static GAVE_UP: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether another program may be holding the file. Windows denies access to rename a folder that holds an open one.
pub fn is_in_use(error: &io::Error) -> bool {
    cfg!(windows)
        && matches!(
            error.raw_os_error(),
            Some(ACCESS_DENIED | SHARING_VIOLATION | LOCK_VIOLATION | DELETE_PENDING | USER_MAPPED_FILE)
        )
}

pub fn patiently<T>(action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retry(is_in_use, action)
}

fn retry<T>(may_pass: fn(&io::Error) -> bool, mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut outcome = action();
    if !outcome.as_ref().is_err_and(may_pass) {
        return outcome;
    }
    let is_impatient = GAVE_UP.get().is_some_and(|then| then.elapsed() < IMPATIENCE);
    for pause in PAUSES_MS.into_iter().take(if is_impatient { IMPATIENT_PAUSES } else { usize::MAX }) {
        std::thread::sleep(Duration::from_millis(pause));

        outcome = action();
        if !outcome.as_ref().is_err_and(may_pass) {
            return outcome;
        }
    }
    GAVE_UP.set(Some(Instant::now()));
    outcome
}

/// Renames one of gitkeel's own files or folders.
#[expect(clippy::disallowed_methods, reason = "this is what stands in for it")]
pub fn rename(path: impl AsRef<Path>, new_path: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| std::fs::rename(&path, &new_path))
}

/// Deletes one of gitkeel's own files.
#[expect(clippy::disallowed_methods, reason = "this is what stands in for it")]
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    patiently(|| std::fs::remove_file(&path))
}

/// Deletes a file or a symlink, even one that is read-only.
pub fn remove_entry(directory: &Dir, name: &Path) -> io::Result<()> {
    if cfg!(windows) && Stat::of_entry(directory, name)?.kind == FileKind::File {
        permissions::set_mode(directory, name, 0o600)?;
    }
    patiently(|| directory.remove_file_or_symlink(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether an action that fails so many times succeeds in the end, and how often it is tried.
    fn attempts(failures: usize) -> (bool, usize) {
        let mut tried = 0;
        let action = || {
            tried += 1;
            if tried > failures { Ok(()) } else { Err(io::ErrorKind::ResourceBusy.into()) }
        };
        (retry(|_| true, action).is_ok(), tried)
    }

    #[test]
    fn a_brief_hold_is_outwaited() {
        assert_eq!(attempts(3), (true, 4));
    }

    #[test]
    fn only_the_first_of_many_lasting_holds_costs_the_whole_wait() {
        assert_eq!(attempts(usize::MAX), (false, 1 + PAUSES_MS.len()));
        assert_eq!(attempts(usize::MAX), (false, 1 + IMPATIENT_PAUSES));
    }
}
