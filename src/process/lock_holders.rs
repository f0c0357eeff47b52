//! Whether a living process may hold one of git's lock files, or its message file. Any doubt counts as yes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::CLOCK_SLACK;
use super::command_line::{is_git_commit, may_take_locks};
use super::table::{self, Process};

/// `folders` are the work trees and the git directory of the lock's repository. Blocks.
pub fn may_be_held(lock: &Path, age: Duration, folders: &[PathBuf]) -> bool {
    // The working directories of another user's processes are hidden, so that user's lock may always be held.
    let is_ours = lock.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
    let Some(pids) = table::pids().ok().filter(|_| is_ours) else { return true };
    #[cfg(target_os = "linux")]
    let lock = crate::path::resolve(lock);
    let may_hold = |process: Process| {
        let pid = process.identity.pid;
        #[cfg(target_os = "linux")]
        let has_it_open = || table::descriptors(pid).any(|(_, target)| target == lock);
        #[cfg(not(target_os = "linux"))]
        let has_it_open = || false;
        process.age + CLOCK_SLACK >= age && (is_git_in(pid, folders) || has_it_open())
    };
    pids.into_iter().filter_map(table::inspect).any(may_hold)
}

/// Whether a `git commit` runs in the work tree at `root`, which git makes its working directory. Blocks.
pub fn may_be_committing(root: &Path) -> bool {
    let commits = |pid| {
        table::working_directory(pid, |dir| dir == root).is_some() && is_git_commit(&table::command(pid))
    };
    table::pids().map_or(true, |pids| pids.into_iter().any(commits))
}

/// Git closes a lock file long before it lets go of it, so any git that works on the repository may hold it.
fn is_git_in(pid: i32, folders: &[PathBuf]) -> bool {
    let command = table::command(pid);
    if !may_take_locks(&command) {
        return false;
    }
    let is_inside = |dir: &Path| folders.iter().any(|folder| dir.starts_with(folder));
    #[cfg(target_os = "linux")]
    if table::variable(pid, "GIT_DIR").is_some_and(|dir| is_inside(&dir.to_path_buf())) {
        return true;
    }
    command.contains_str("--git-dir") || table::working_directory(pid, is_inside).is_some()
}
