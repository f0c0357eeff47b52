//! A small process that does one thing if the host dies. Each script first reads its input, which ends only then.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The lock is removed only if its first word is still the one given.
const REMOVE_LOCK: &str =
    r#"read -r _; read -r word _ < "$1" && [ "$word" = "$2" ] && command -p rm -f -- "$1""#;
/// The pipe does not block, so `cat` fails whenever it is empty.
const DRAIN: &str = "read -r _; until command -p cat <&1 >/dev/null; do command -p sleep 1 || exit; done";

/// It ends, and does nothing, when it is dropped.
pub struct Guardian(Child);

impl Guardian {
    /// Removes a lock file. It keeps `held` open, and with it the system's lock on that file, until it has done so.
    pub fn of_lock(lock: &Path, first_word: &str, held: &File) -> io::Result<Self> {
        Self::start(shell(REMOVE_LOCK).arg(lock).arg(first_word).stdout(held.try_clone()?))
    }

    /// Reads a pipe to its end, so that writing to it does not kill a hook that has files to put back.
    pub(super) fn of_pipe(reading_end: BorrowedFd<'_>) -> io::Result<Self> {
        Self::start(shell(DRAIN).stdout(reading_end.try_clone_to_owned()?))
    }

    fn start(shell: &mut Command) -> io::Result<Self> {
        // In a group of its own it is out of reach of the Ctrl-C that ends the host.
        shell.env_clear().process_group(0).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().map(Self)
    }
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "gitkeel-guardian"]);
    shell
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
