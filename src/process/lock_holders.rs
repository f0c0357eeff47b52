//! Whether a living process may hold one of git's lock files. Git records no owner, so any doubt counts as yes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::table::{self, Process};
use crate::path;

/// Start times and file times come from clocks that tick differently.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

/// Editors and pagers keep these running for days, and they hold no lock meanwhile.
const LONG_LIVED_READERS: [&str; 6] =
    ["cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "fsmonitor--daemon", "log"];

/// `folders` are the work trees and the git directory of the lock's repository. Blocks.
pub fn may_be_held(lock: &Path, age: Duration, folders: &[PathBuf]) -> bool {
    // Where another user's processes work cannot be seen.
    let is_ours = lock.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
    let Some(pids) = table::pids().ok().filter(|_| is_ours) else { return true };
    let may_hold = |process: Process| {
        let pid = process.identity.pid;
        #[cfg(target_os = "linux")]
        let has_it_open = || table::has_open(pid, &path::resolve(lock));
        #[cfg(not(target_os = "linux"))]
        let has_it_open = || false;
        process.age + CLOCK_SLACK >= age && (is_git_in(pid, folders) || has_it_open())
    };
    pids.into_iter().filter_map(table::inspect).any(may_hold)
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

fn may_take_locks(command: &[u8]) -> bool {
    let is_git =
        |word: &&[u8]| matches!(path::split(word).1, [b'g', b'i', b't'] | [b'g', b'i', b't', b'-', ..]);
    let mut words = command.fields().skip_while(|word| !is_git(word));
    let is_reader = |subcommand: &[u8]| LONG_LIVED_READERS.iter().any(|name| name.as_bytes() == subcommand);
    words.next().is_some() && !words.next().is_some_and(is_reader)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_git_that_is_no_known_reader_may_take_locks() {
        for (command, expected) in [
            ("git commit -a", true),
            ("/My Tools/bin/git -c a=b log", true),
            ("/usr/lib/git-core/git-receive-pack .", true),
            ("git commit -m log", true),
            ("git cat-file --batch", false),
            ("node gitkeel.js", false),
        ] {
            assert_eq!(may_take_locks(command.as_bytes()), expected, "{command}");
        }
    }
}
