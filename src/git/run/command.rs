//! One git command line. `new` makes one that only reads: no lock, no write, no hook and no network.

use std::path::Path;
use std::time::Duration;

use super::environment::override_config;
use super::failure;
use super::program::Git;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::{Error, Result, Streams};
use crate::process::{self, Capture, Command, Env, Lasting, Output, Stop};
use crate::repo_path::RepoPath;
use crate::text::Text;

/// A folder that cannot exist. On Windows git-lfs would take "/dev/null" for a relative path, and make it.
const NO_HOOKS_PATH: &str = if cfg!(windows) { "C:/<no hooks>" } else { "/dev/null" };

const NO_HOOKS: &[(&str, &str)] = &[
    // The monitor's setting can name a command, and its built-in daemon would outlive the host.
    ("core.fsmonitor", "false"),
    ("core.hooksPath", NO_HOOKS_PATH),
    // `git diff` rewrites the index even with optional locks off.
    ("diff.autoRefreshIndex", "false"),
    ("advice.sparseIndexExpanded", "false"),
];

const ENV: &[(&str, &str)] = &[
    ("GIT_OPTIONAL_LOCKS", "0"),
    // A partial clone fetches the blobs that it lacks. Older gits know only the second variable.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
];

#[derive(Clone)]
pub struct GitCommand {
    command: Command,
    input: Option<Vec<u8>>,
    max_output_bytes: usize,
    max_silence: Option<Duration>,
}

impl GitCommand {
    pub(in crate::git) fn new(git: &Git, args: &[&str], dir: &Path, env: &Env) -> Self {
        let mut read = Self::unguarded(git, args, dir, env).without_hooks();
        read.command.env.set_all(ENV);
        read
    }

    /// A command that may write, run hooks and use the network.
    pub(in crate::git) fn writing(git: &Git, args: &[&str], dir: &Path, env: &Env) -> Self {
        let command = Self::unguarded(git, args, dir, env).waiting_for_ref_locks();
        // A task's folder, and the one that new files are prepared in, are deeper than the user's own.
        if cfg!(windows) { command.config("core.longpaths", "true") } else { command }
    }

    /// A command with no setting overridden.
    pub(in crate::git) fn unguarded(git: &Git, args: &[&str], dir: &Path, env: &Env) -> Self {
        let command = git.command(args.iter().copied(), dir, env.clone());
        Self {
            command,
            input: None,
            max_output_bytes: Capture::default().max_output_bytes,
            max_silence: None,
        }
    }

    pub(in crate::git) fn without_hooks(mut self) -> Self {
        self.command.lasting = Lasting::Daemons;
        NO_HOOKS.iter().fold(self, |read, (key, value)| read.config(key, value))
    }

    pub fn arg(mut self, arg: impl Into<Text>) -> Self {
        self.command.args.push(arg.into());
        self
    }

    pub fn args(self, args: &[&str]) -> Self {
        args.iter().copied().fold(self, Self::arg)
    }

    /// Ends the options, and limits the command to these paths, each taken literally.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<RepoPath>>) -> Self {
        let literal =
            |path: &RepoPath| [&b":(literal)"[..], if path.is_empty() { b"." } else { path }].concat();
        paths.into_iter().map(|path| literal(path.as_ref())).fold(self.arg("--"), Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl Into<Text>) -> Self {
        self.command.env.set(name, value);
        self
    }

    pub fn config(mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        override_config(&mut self.command.env, key.as_ref(), value.as_ref());
        self
    }

    pub fn index_file(self, path: &Path) -> Self {
        self.env("GIT_INDEX_FILE", path)
    }

    /// For an index of only some files. Git would make that sparse, which writes trees to the object store.
    pub fn partial_index(self, path: &Path) -> Self {
        self.index_file(path).config("index.sparse", "false")
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input: Some(input), ..self }
    }

    pub fn stopped_by(mut self, stop: Stop) -> Self {
        self.command.stop = stop;
        self
    }

    /// Has git show its progress, so that by default only a silence of `limit` times out. It goes before any `--`.
    pub fn with_progress(self, limit: Duration) -> Self {
        Self { max_silence: Some(limit), ..self.arg("--progress").env("GIT_LFS_FORCE_PROGRESS", "1") }
    }

    /// `call` with the default timeout for all of this command, if it has one.
    pub(in crate::git) fn limited(&self, call: &Call, default: Duration) -> Call {
        if self.max_silence.is_some() { call.clone() } else { call.or_timeout(default) }
    }

    /// Lifts the limit on output, where the caller needs all of it whatever its size.
    pub fn unlimited(self) -> Self {
        Self { max_output_bytes: usize::MAX, ..self }
    }

    /// Objects as they are stored, whatever replace refs, grafts or a forged commit graph say.
    pub fn without_replacements(self) -> Self {
        self.config("core.useReplaceRefs", "false")
            .config("core.commitGraph", "false")
            .config("advice.graftFileDeprecated", "false")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_GRAFT_FILE", "/dev/null")
    }

    /// Fails unless git exits with 0.
    pub fn run(self, call: &Call) -> Result<Streams> {
        Ok(self.run_accepting(&[0], call)?.streams)
    }

    /// For commands that say "no" by exiting with 1: that is `None`.
    pub fn ask(self, call: &Call) -> Result<Option<Vec<u8>>> {
        let output = self.run_accepting(&[0, 1], call)?;
        Ok((output.exit.code == Some(0)).then_some(output.streams.stdout))
    }

    fn run_accepting(self, exit_codes: &[i32], call: &Call) -> Result<Output> {
        let subcommand = self.command.args[0].clone();
        let dir = self.command.cwd.clone();
        match self.output(call)? {
            output if output.exit.code.is_some_and(|code| exit_codes.contains(&code)) => Ok(output),
            output => Err(failure::explain(&subcommand, &dir, output)),
        }
    }

    /// Runs git and gives its output, whatever the exit code.
    pub(in crate::git) fn output(self, call: &Call) -> Result<Output> {
        call.trace(|trace| trace.git_processes += 1);
        let dir = self.command.cwd.clone();
        let call = &self.limited(call, DEFAULT_TIMEOUT);
        let capture = Capture {
            max_silence: self.max_silence,
            input: self.input,
            max_output_bytes: self.max_output_bytes,
            grace: self.command.stop.grace(),
        };
        process::run_redacted(self.command, capture, call)
            .map_err(|error| failure::explain_start(error, &dir))
    }

    /// The error for an `output` of this command that the caller could make nothing of.
    pub fn failure(&self, output: Output) -> Error {
        failure::explain(&self.command.args[0], &self.command.cwd, output)
    }
}
