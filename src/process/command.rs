//! What to run: a program, its arguments, its directory and its whole environment.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::child::{Child, Pipes};
use crate::error::{Code, Error, Result};
use crate::text::Text;

/// A caller's `env` option: a value to set, or none to remove the variable.
pub type EnvChanges = BTreeMap<String, Option<Text>>;

/// An environment. It always comes from JavaScript, whose `process.env` need not be the native one.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "EnvChanges")]
pub struct Env(BTreeMap<Text, Text>);

impl From<EnvChanges> for Env {
    fn from(variables: EnvChanges) -> Self {
        Self(variables.into_iter().filter_map(|(name, value)| Some((key(&name), value?))).collect())
    }
}

/// Windows compares names without regard to case.
fn key(name: &str) -> Text {
    if cfg!(windows) { name.to_ascii_uppercase().as_str().into() } else { name.into() }
}

impl Env {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.get(&key(name))
    }

    /// The variable as a path, unless it is unset or empty.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(Text::to_path_buf)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Text>) {
        self.0.insert(key(name), value.into());
    }

    pub fn set_all(&mut self, variables: &[(&str, &str)]) {
        for (name, value) in variables {
            self.set(name, *value);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(&key(name));
    }

    pub fn apply(&mut self, changes: Option<&EnvChanges>) -> Result<()> {
        for (name, value) in changes.into_iter().flatten() {
            // Windows has variables whose names start with "=".
            if name.contains('\0') || name.as_bytes().get(1..).is_none_or(|rest| rest.contains(&b'=')) {
                return Err(Error::invalid(format!(
                    "Invalid `env`: {name:?} cannot be the name of a variable."
                )));
            }
            match value {
                Some(value) => self.0.insert(key(name), value.clone()),
                None => self.0.remove(&key(name)),
            };
        }
        Ok(())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.0.iter()
    }
}

#[derive(Clone)]
pub struct Command {
    pub program: Text,
    pub args: Vec<Text>,
    pub cwd: PathBuf,
    pub env: Env,
    /// Git starts gc and credential daemons on purpose. Those that detach themselves are left alone.
    pub may_leave_daemons: bool,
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
    /// Blocks until the program has started.
    pub(super) fn spawn(&self, pipe_stdin: bool) -> Result<(Child, Pipes)> {
        let started = find_program(&self.program, &self.env, &self.cwd)
            .and_then(|path| Child::spawn(&path, self, pipe_stdin));
        started.map_err(|cause| {
            let (path, cause) = if self.cwd.is_dir() {
                (self.program.clone(), cause.to_string())
            } else {
                let cwd = Text::from(self.cwd.as_path());
                (cwd.clone(), format!("its working directory {cwd} is missing or not a directory"))
            };
            Error::new(Code::SpawnFailed, format!("Could not start {}: {cause}.", self.program)).at(path)
        })
    }
}
