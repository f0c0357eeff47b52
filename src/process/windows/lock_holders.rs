//! Whether a living process may hold one of git's lock files, or its message file. Any doubt counts as yes.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::time::Duration;

use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};

use super::handle::ProcessHandle;
use super::{bytes_of, check, owned};
use crate::process::{CLOCK_SLACK, command_line};

/// Windows does not show where a process works, so any git that is as old as the lock counts. Blocks.
pub fn may_be_held(lock: &Path, age: Duration, _folders: &[PathBuf]) -> bool {
    let is_open_elsewhere = File::options().read(true).share_mode(0).open(lock).is_err();
    let may_hold = |pid: &u32| {
        let Ok(git) = ProcessHandle::to_inspect(*pid) else { return true };
        git.age().map_or(true, |own| own + CLOCK_SLACK >= age)
            && git.command().is_none_or(|command| command_line::may_take_locks(&command))
    };
    is_open_elsewhere || running_gits().map_or(true, |gits| gits.iter().any(may_hold))
}

/// Any `git commit` counts, for the same reason. Blocks.
pub fn may_be_committing(_root: &Path) -> bool {
    let commits = |pid: &u32| {
        let command = ProcessHandle::to_inspect(*pid).ok().and_then(|git| git.command());
        command.is_some_and(|command| command_line::is_git_commit(&command))
    };
    running_gits().map_or(true, |gits| gits.iter().any(commits))
}

fn running_gits() -> io::Result<Vec<u32>> {
    // SAFETY: the call takes only numbers, and returns a handle to close.
    let snapshot = unsafe { owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) }?;
    let mut entry = PROCESSENTRY32W::default();
    entry.dwSize = bytes_of(&entry);
    // SAFETY: the handle is open, and the entry states its size.
    check(unsafe { Process32FirstW(snapshot.as_raw_handle(), &raw mut entry) })?;
    let mut gits = Vec::new();
    loop {
        let name = entry.szExeFile.split(|unit| *unit == 0).next().unwrap_or_default();
        let name = String::from_utf16_lossy(name).to_lowercase();
        if command_line::is_git(name.trim_end_matches(".exe").as_bytes()) {
            gits.push(entry.th32ProcessID);
        }
        // SAFETY: as above.
        if unsafe { Process32NextW(snapshot.as_raw_handle(), &raw mut entry) } == 0 {
            return Ok(gits);
        }
    }
}
