//! Finding git and checking its version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bstr::ByteSlice;

use crate::call::{Call, lock};
use crate::disk::Stamp;
use crate::error::{Code, Error, Result};
use crate::process::{self, Capture, Command, Env, Lasting, Stop};
use crate::text::Text;

pub type Version = (u32, u32);

const OLDEST: Version = (2, 39);
const REMEDY: &str = "Install git 2.39 or newer, or set `gitPath` to it.";

/// The gits whose version has been accepted, so that each is asked only once.
static ACCEPTED: Mutex<BTreeMap<PathBuf, Accepted>> = Mutex::new(BTreeMap::new());

struct Accepted {
    stamp: Stamp,
    version: Version,
    compares_nanoseconds: Option<bool>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Git {
    pub path: PathBuf,
    pub version: Version,
    stamp: Stamp,
}

impl Git {
    pub fn find(git_path: Option<Text>, env: &Env, call: &Call) -> Result<Self> {
        Self::locate(git_path, env)?.accepted(env, call)
    }

    /// Starts no process, so the version is zero unless this git has been accepted before.
    pub(in crate::git) fn locate(git_path: Option<Text>, env: &Env) -> Result<Self> {
        let name = git_path.unwrap_or_else(|| "git".into());
        // Relative to the host's directory, never the repository's, which could bring its own "git".
        let path = process::find_program(&name, env, &std::env::current_dir().unwrap_or_default()).ok();
        let Some((stamp, path)) = path.as_deref().and_then(Stamp::of).zip(path) else {
            return Err(Error::new(Code::GitNotFound, format!("Could not find {name}. {REMEDY}")).at(name));
        };
        let known = lock(&ACCEPTED).get(&path).filter(|known| known.stamp == stamp).map(|it| it.version);
        Ok(Self { path, version: known.unwrap_or_default(), stamp })
    }

    /// This git with its version, which must be recent enough.
    pub(in crate::git) fn accepted(mut self, env: &Env, call: &Call) -> Result<Self> {
        if self.version < OLDEST {
            self.version = self.check_version(env, call)?;
            let accepted = Accepted { stamp: self.stamp, version: self.version, compares_nanoseconds: None };
            lock(&ACCEPTED).insert(self.path.clone(), accepted);
        }
        Ok(self)
    }

    /// `None` until `note_nanoseconds` has been told.
    pub(in crate::git) fn compares_nanoseconds(&self) -> Option<bool> {
        lock(&ACCEPTED).get(&self.path).filter(|known| known.stamp == self.stamp)?.compares_nanoseconds
    }

    pub(in crate::git) fn note_nanoseconds(&self, are_compared: bool) {
        if let Some(known) = lock(&ACCEPTED).get_mut(&self.path).filter(|known| known.stamp == self.stamp) {
            known.compares_nanoseconds = Some(are_compared);
        }
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl Into<Text>>, cwd: &Path, env: Env) -> Command {
        let args = args.into_iter().map(Into::into).collect();
        Command {
            program: self.path.as_path().into(),
            args,
            cwd: cwd.to_owned(),
            env,
            lasting: Lasting::Jobs,
            stop: Stop::Terminating,
        }
    }

    fn check_version(&self, env: &Env, call: &Call) -> Result<Version> {
        let path = Text::from(self.path.as_path());
        let unusable = |code, cause: String| Error::new(code, format!("{cause} {REMEDY}")).at(path.clone());
        let command = self.command(["--version"], self.path.parent().unwrap_or(&self.path), env.clone());
        call.trace(|trace| trace.git_processes += 1);
        let output = match process::run_blocking(command, Capture::default(), call) {
            Err(error) if error.code == Code::SpawnFailed => {
                return Err(unusable(Code::GitNotFound, error.message));
            }
            output => output?,
        };
        match parse_version(&output.streams.stdout) {
            Some(version) if version >= OLDEST => Ok(version),
            Some((major, minor)) => Err(unusable(Code::GitTooOld, format!("{path} is git {major}.{minor}."))),
            None => Err(unusable(Code::GitNotFound, format!("{path} does not answer as git does."))
                .with_streams(output.streams)),
        }
    }
}

fn parse_version(output: &[u8]) -> Option<Version> {
    let mut numbers = output.strip_prefix(b"git version ")?.to_str().ok()?.split(['.', ' ', '\r', '\n', '-']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_each_vendor_are_read() {
        assert_eq!(parse_version(b"git version 2.47.3\n"), Some((2, 47)));
        assert_eq!(parse_version(b"git version 2.39.5 (Apple Git-154)\n"), Some((2, 39)));
        assert_eq!(parse_version(b"git version 2.50.0.windows.1\r\n"), Some((2, 50)));
        assert_eq!(parse_version(b"git version 3.0\n"), Some((3, 0)));
        assert_eq!(parse_version(b"hello\n"), None);
    }
}
