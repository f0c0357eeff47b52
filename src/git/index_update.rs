//! Running a git that writes an index, which another git may have locked.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Repo;
use super::timed_command::TimedCommand;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::process::Output;
use crate::text::Text;

/// An editor's `git status` holds the index for a moment, and git itself does not wait for it.
const INDEX_PATIENCE: Duration = Duration::from_secs(1);
const INDEX_PAUSE: Duration = Duration::from_millis(25);
/// Git's exit code when it cannot go on at all.
const FATAL: Option<i32> = Some(128);

/// A git command that writes an index, and has not run yet.
#[must_use]
pub struct IndexUpdate<'a> {
    git: TimedCommand<'a>,
    /// Whether the exit code 1 also means that the index was updated.
    accepts_exit_code_1: bool,
}

/// Waits a moment for the index's lock to go, and says whether it has.
pub fn wait_for_index(git_dir: &Path) -> bool {
    let deadline = Instant::now() + INDEX_PATIENCE;
    while git_dir.join("index.lock").exists() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(INDEX_PAUSE);
    }
    true
}

impl<'a> IndexUpdate<'a> {
    pub(super) fn new(git: TimedCommand<'a>) -> Self {
        Self { git, accepts_exit_code_1: false }
    }

    pub(super) fn accepting_exit_code_1(self, accepts_exit_code_1: bool) -> Self {
        Self { accepts_exit_code_1, ..self }
    }

    /// Lets git stage a file whose line endings would not survive a round trip.
    pub fn without_safecrlf(self) -> Self {
        Self { git: self.git.config("core.safecrlf", "false"), ..self }
    }

    /// Runs git once. This suits a private index, which nobody else can lock.
    pub fn run(self) -> Result<()> {
        self.check(self.git.clone().output()?)
    }

    /// Runs git once, and says whether it exited with 0.
    pub fn succeeds(self) -> Result<bool> {
        self.git.succeeds()
    }

    /// Runs git, and tries again while the index in `git_dir` is locked. False if another git keeps the lock.
    pub fn run_once_unlocked(self, git_dir: &Path) -> Result<bool> {
        self.output_once_unlocked(git_dir)?.map_or(Ok(false), |output| self.check(output).map(|()| true))
    }

    /// As `run_once_unlocked`, but gives the output whatever the exit code.
    pub fn output_once_unlocked(&self, git_dir: &Path) -> Result<Option<Output>> {
        let deadline = Instant::now() + INDEX_PATIENCE;
        let mut has_failed_unlocked = false;
        loop {
            let output = self.git.clone().output()?;
            let is_locked = git_dir.join("index.lock").exists();
            // The lock may have gone just after git met it, so one failure proves nothing.
            if output.exit.code != FATAL || (has_failed_unlocked && !is_locked) {
                return Ok(Some(output));
            }
            has_failed_unlocked |= !is_locked;
            if is_locked && (Instant::now() >= deadline || !wait_for_index(git_dir)) {
                return Ok(None);
            }
        }
    }

    fn check(&self, output: Output) -> Result<()> {
        let is_done = output.succeeded() || (self.accepts_exit_code_1 && output.exit.code == Some(1));
        if is_done { Ok(()) } else { Err(self.git.command.failure(output)) }
    }
}

impl Repo {
    /// Turns off untrusted filters for an update: git runs the filter of any racy entry, even one that stays as it is.
    pub fn guard_update<'a>(&self, mut update: IndexUpdate<'a>, call: &Call) -> Result<IndexUpdate<'a>> {
        update.git.command = self.guard_filters(update.git.command, call)?;
        Ok(update)
    }

    /// Runs an update of the user's index. False if another git keeps the lock.
    pub fn change_index(&self, update: IndexUpdate<'_>, call: &Call) -> Result<bool> {
        self.guard_update(update, call)?.run_once_unlocked(&self.git_dir)
    }

    pub fn index_lock_error(&self) -> Error {
        let lock = Text::from(self.git_dir.join("index.lock").as_path());
        let message =
            format!("Could not change the index: {lock} exists. If no git is running there, delete it.");
        Error::new(Code::Locked, message).at(lock)
    }
}
