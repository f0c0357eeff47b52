//! The checkout that a move works on, with its lock and the folder for the move's own files.

use std::fs;
use std::path::PathBuf;

use super::journal;
use crate::call::Call;
use crate::disk::{self, FileLock};
use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::workspace::outcome::{BlockReason, EarlyExit, TaskResult};
use crate::workspace::project::Project;

pub struct Checkout<'a> {
    pub project: &'a Project,
    pub dir: PathBuf,
    pub git_dir: PathBuf,
    pub git: Repo,
    pub call: &'a Call,
}

impl Checkout<'_> {
    pub(super) fn with_call<'b>(&'b self, call: &'b Call) -> Checkout<'b> {
        let Self { project, dir, git_dir, git, .. } = self;
        Checkout { project, dir: dir.clone(), git_dir: git_dir.clone(), git: git.clone(), call }
    }

    /// Takes the lock that allows one move at a time in this checkout.
    pub(super) fn lock(&self) -> TaskResult<FileLock> {
        let folder = self.git_dir.join("gitkeel");
        fs::create_dir_all(&folder).during("create", &folder)?;
        FileLock::try_take(&folder.join("move.lock"))?
            .ok_or_else(|| EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()))
    }

    pub(super) fn folder(&self) -> PathBuf {
        journal::folder(&self.git_dir)
    }

    pub(super) fn journal_file(&self) -> PathBuf {
        journal::file(&self.git_dir)
    }

    /// Deletes the move's folder. The journal goes first: without it, whatever is left there is known to be of no use.
    pub(super) fn clean_up(&self) -> Result<()> {
        let folder = self.folder();
        disk::if_present(disk::remove_file(self.journal_file())).during("remove", &folder)?;
        disk::if_present(fs::remove_dir_all(&folder)).map(drop).during("remove", &folder)
    }
}
