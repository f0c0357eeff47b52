//! A command that may write, with its default timeout, and the ways to read its result.

use std::time::Duration;

use bstr::ByteSlice;

use crate::call::{Call, DEFAULT_TIMEOUT, HOOK_TIMEOUT, NETWORK_TIMEOUT};
use crate::error::{Error, Result};
use crate::git::GitCommand;
use crate::process::{Output, Stop};
use crate::text::Text;

/// Each command has a default timeout of its own, because a call can run any number of them.
#[derive(Clone)]
pub(in crate::git) struct TimedCommand<'a> {
    pub command: GitCommand,
    timeout: Duration,
    call: &'a Call,
}

/// A git that did not exit with 0, for a caller that decides whether that is an error.
pub struct FailedCommand {
    command: Box<GitCommand>,
    pub output: Output,
}

/// The outer error means that git could not start or was stopped, and the inner one that it ran and failed.
pub type Attempted<T, Failure = FailedCommand> = Result<std::result::Result<T, Failure>>;

impl FailedCommand {
    pub fn into_error(self) -> Error {
        self.command.failure(self.output)
    }
}

impl<'a> TimedCommand<'a> {
    pub fn new(command: GitCommand, call: &'a Call) -> Self {
        Self { command, timeout: DEFAULT_TIMEOUT, call }
    }

    pub fn with(self, change: impl FnOnce(GitCommand) -> GitCommand) -> Self {
        Self { command: change(self.command), ..self }
    }

    pub fn arg(self, arg: impl Into<Text>) -> Self {
        self.with(|command| command.arg(arg))
    }

    pub fn args(self, args: &[&str]) -> Self {
        self.with(|command| command.args(args))
    }

    pub fn config(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        self.with(|command| command.config(key, value))
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        self.with(|command| command.input(input.into()))
    }

    /// Allows the time that the network or a whole checkout needs.
    pub fn network_timeout(self) -> Self {
        Self { timeout: NETWORK_TIMEOUT, ..self }
    }

    /// Allows the time that the user's hooks or signing need, and lets a hook that is stopped clean up.
    pub fn hook_timeout(self) -> Self {
        Self { timeout: HOOK_TIMEOUT, ..self.with(|git| git.stopped_by(Stop::Interrupting)) }
    }

    /// For a transfer, which may take any time for as long as it goes on. It goes before any `--`.
    pub fn with_progress(self) -> Self {
        let limit = self.timeout.max(NETWORK_TIMEOUT);
        self.with(|git| git.with_progress(limit))
    }

    fn limited(&self) -> Call {
        self.command.limited(self.call, self.timeout)
    }

    /// Gives the output whatever the exit code.
    pub fn output(self) -> Result<Output> {
        let call = &self.limited();
        self.command.output(call)
    }

    pub fn attempt(self) -> Attempted<Output> {
        let command = Box::new(self.command.clone());
        let output = self.output()?;
        Ok(if output.succeeded() { Ok(output) } else { Err(FailedCommand { command, output }) })
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let call = &self.limited();
        Ok(self.command.run(call)?.stdout)
    }

    /// Says whether git exits with 0. A git that was killed has not answered, so only that is an error.
    pub fn succeeds(self) -> Result<bool> {
        let output = self.clone().output()?;
        if output.exit.code.is_some() { Ok(output.succeeded()) } else { Err(self.command.failure(output)) }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into())
    }

    pub fn lines(self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(String::from).collect())
    }

    /// `None` if git says no by exiting with 1.
    pub fn ask_bytes(self) -> Result<Option<Vec<u8>>> {
        let call = &self.limited();
        self.command.ask(call)
    }

    pub fn ask(self) -> Result<Option<String>> {
        Ok(self.ask_bytes()?.map(|answer| answer.trim_end().to_str_lossy().into()))
    }
}
