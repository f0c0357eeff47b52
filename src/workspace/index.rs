//! A worktree's index: changing the real one, and reading the status through a copy.

use std::collections::BTreeMap;
use std::path::Path;

use super::outcome::{BlockReason, EarlyExit, TaskResult};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, Scratch, ScratchFile};
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{FlagChange, IndexUpdate, LsFilesEntry, Mode, Repo};
use crate::repo_path::RepoPathBuf;
use crate::status::{IgnoreSubmodules, Status, StatusOptions, Untracked};

/// Runs an update of the index in `git_dir`. The call ends as blocked if another git keeps the lock.
pub fn change(update: IndexUpdate<'_>, git_dir: &Path) -> TaskResult<()> {
    if update.run_once_unlocked(git_dir)? {
        Ok(())
    } else {
        Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()))
    }
}

pub fn submodules(entries: &BTreeMap<RepoPathBuf, LsFilesEntry>) -> impl Iterator<Item = &RepoPathBuf> {
    entries.iter().filter(|(_, entry)| entry.blob.mode == Mode::GITLINK).map(|(path, _)| path)
}

/// A status without renames, and without the upstream, which would cost a process.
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

pub fn engine(git: &Repo, call: &Call) -> Result<Engine> {
    Ok(Engine::new(git.confirmed(call)?.into()))
}

/// A private copy of an index, in which flags can be cleared without touching the user's.
pub struct IndexCopy {
    /// Runs with the copy as its index.
    pub git: Repo,
    /// The entries as they were in the original.
    pub entries: BTreeMap<RepoPathBuf, LsFilesEntry>,
    _file: ScratchFile,
}

impl IndexCopy {
    pub fn new(git: &Repo, git_dir: &Path, scratch: &Scratch, call: &Call) -> Result<Self> {
        let (git, file) = git.with_index_copy(git_dir, scratch)?;
        Ok(Self { entries: git.index_entries(call)?, git, _file: file })
    }

    /// Clears the flags that would keep git from looking at the files at `paths`, under `dir`.
    pub fn reveal<'p>(
        &self,
        dir: &Path,
        paths: impl Iterator<Item = &'p RepoPathBuf>,
        call: &Call,
    ) -> Result<()> {
        let is_hidden = |path: &&RepoPathBuf| match self.entries.get(*path) {
            Some(entry) if entry.skips_worktree => {
                !path.on_disk(dir).symlink_metadata().is_err_and(|error| disk::is_absence(&error))
            }
            entry => entry.is_some_and(|entry| entry.is_assumed_unchanged),
        };
        let hidden: Vec<_> = paths.filter(is_hidden).collect();
        if !hidden.is_empty() {
            self.git.set_flag(FlagChange::NoAssumeUnchanged, &hidden, call)?.run()?;
            self.git.set_flag(FlagChange::NoSkipWorktree, &hidden, call)?.run()?;
        }
        Ok(())
    }
}
