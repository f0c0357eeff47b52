//! What to run: a program, its arguments, its directory and its whole environment.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Env;
use crate::error::{Code, Error};
use crate::text::Text;

/// Windows starts no program in a directory with a longer path, whatever its settings.
const WINDOWS_CWD_LIMIT: usize = 258;

#[derive(Clone)]
pub struct Command {
    pub program: Text,
    pub args: Vec<Text>,
    pub cwd: PathBuf,
    pub env: Env,
    pub lasting: Lasting,
    pub stop: Stop,
}

/// Which of a program's descendants may outlive it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lasting {
    Nothing,
    /// Those that detach themselves, as git's gc and credential daemons do.
    Daemons,
    /// If the program succeeds, also the jobs that its hooks have put in the background.
    Jobs,
}

/// How a running program is asked to end on Unix. On Windows it always gets Ctrl-C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Terminating,
    /// As Ctrl-C does. pre-commit and lint-staged hide the user's unstaged edits, and put them back on INT, not on TERM.
    Interrupting,
    /// The same, but the program itself is killed first. `git hook run` holds nothing, and would pass on a second INT,
    /// which can break off a hook's clean-up.
    InterruptingDescendants,
}

impl Stop {
    /// The time from the request to the kill. A hook that is putting files back needs longer than git does.
    pub const fn grace(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Terminating) { 3 } else { 8 })
    }
}

/// Looks a bare name up in the PATH of `env`; any other name is a path from `cwd`.
pub fn find_program(program: &Text, env: &Env, cwd: &Path) -> io::Result<PathBuf> {
    let name = program.to_path_buf();
    if cfg!(unix) && program.contains(&b'/') {
        return Ok(cwd.join(name));
    }
    let search = env.get("PATH").map_or_else(|| "/usr/bin:/bin".into(), Text::to_os_string);
    which::which_in(name, Some(search), cwd)
        .map_err(|_| io::Error::new(io::ErrorKind::NotFound, "not found in PATH"))
}

impl Command {
    /// Says why the program could not be started. Blocks.
    pub(super) fn spawn_failure(&self, cause: &io::Error) -> Error {
        let cwd = Text::from(self.cwd.as_path());
        let (path, cause) = if !self.cwd.is_dir() {
            (cwd.clone(), format!("its working directory {cwd} is missing or not a directory"))
        } else if cfg!(windows) && self.cwd.to_string_lossy().encode_utf16().count() > WINDOWS_CWD_LIMIT {
            (
                cwd.clone(),
                format!(
                    "Windows allows its working directory {WINDOWS_CWD_LIMIT} characters, and {cwd} has more"
                ),
            )
        } else {
            (self.program.clone(), cause.to_string())
        };
        Error::new(Code::SpawnFailed, format!("Could not start {}: {cause}.", self.program)).at(path)
    }
}
