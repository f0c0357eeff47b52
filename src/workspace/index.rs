//! A worktree's index: changing the real one, and reading through a copy. Everything here blocks.

use std::collections::BTreeMap;
use std::path::Path;

use super::outcome::{Block, Flow, Halt};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, Scratch, ScratchFile};
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{Listed, Mode, Runner, Step};
use crate::path;
use crate::process::Output;
use crate::status::{IgnoreSubmodules, Status, StatusOptions, Untracked};
use crate::text::Text;

/// Runs a git that writes the index, whatever its exit code. It is blocked if another git keeps the lock.
pub fn try_change(step: &Step<'_>, git_dir: &Path) -> Flow<Output> {
    step.output_once_unlocked(git_dir)?.ok_or_else(|| Halt::blocked(Block::OperationInProgress, Vec::new()))
}

/// As `try_change`, for a git that must succeed.
pub fn change(step: &Step<'_>, git_dir: &Path) -> Flow<()> {
    let output = try_change(step, git_dir)?;
    if output.succeeded() { Ok(()) } else { Err(step.read.failure(output).into()) }
}

pub fn submodules(entries: &BTreeMap<Text, Listed>) -> impl Iterator<Item = &Text> {
    entries.iter().filter(|(_, entry)| entry.blob.mode == Mode::GITLINK).map(|(path, _)| path)
}

/// Without the upstream, which would cost a process, and without renames.
pub fn status(
    engine: &Engine,
    untracked: Untracked,
    submodules: IgnoreSubmodules,
    call: &Call,
) -> Result<Status> {
    let options = StatusOptions {
        untracked: Some(untracked),
        ignore_submodules: Some(submodules),
        ..StatusOptions::without_renames(None)
    };
    engine.entries(&options, &call.or_timeout(NETWORK_TIMEOUT))
}

pub fn engine(git: &Runner, call: &Call) -> Result<Engine> {
    Ok(Engine::new(git.worktree(call)?.into()))
}

pub struct IndexCopy {
    /// Runs with the copy as its index.
    pub git: Runner,
    /// As they were in the original.
    pub entries: BTreeMap<Text, Listed>,
    _file: ScratchFile,
}

impl IndexCopy {
    pub fn new(git: &Runner, git_dir: &Path, scratch: &Scratch, call: &Call) -> Result<Self> {
        let (git, file) = git.with_index_copy(git_dir, scratch)?;
        Ok(Self { entries: git.index_entries(call)?, git, _file: file })
    }

    /// Clears the flags that would keep git from looking at the files at `paths`, under `dir`.
    pub fn reveal<'p>(&self, dir: &Path, paths: impl Iterator<Item = &'p Text>, call: &Call) -> Result<()> {
        let is_hidden = |path: &&Text| match self.entries.get(*path) {
            Some(entry) if entry.skips_worktree => {
                !path::on_disk(dir, path).symlink_metadata().is_err_and(|error| disk::is_absence(&error))
            }
            entry => entry.is_some_and(|entry| entry.is_assumed_unchanged),
        };
        let hidden: Vec<_> = paths.filter(is_hidden).collect();
        if !hidden.is_empty() {
            self.git.set_flag("--no-assume-unchanged", &hidden, call).run()?;
            self.git.set_flag("--no-skip-worktree", &hidden, call).run()?;
        }
        Ok(())
    }
}
