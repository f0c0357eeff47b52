//! A small process that removes a lock file if the host dies while it holds it.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The input ends only when the host does. The lock is removed only if its first word is still the one given.
const SCRIPT: &str = r#"read -r _; read -r word _ < "$1" && [ "$word" = "$2" ] && command -p rm -f -- "$1""#;

/// It ends, and leaves the file alone, when it is dropped.
pub struct Guardian(Child);

impl Guardian {
    /// The guardian keeps `held` open, and with it the system's lock on that file, until it has done its work.
    pub fn of(lock: &Path, first_word: &str, held: &File) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "gitkeel-guardian"]).arg(lock).arg(first_word).env_clear();
        // In a group of its own it is out of reach of the Ctrl-C that ends the host.
        shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(held.try_clone()?)
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
