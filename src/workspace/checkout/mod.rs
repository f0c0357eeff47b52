//! Moving a branch together with the files and the index of its checkout, all or nothing. Everything here blocks.
//!
//! Git writes the new files into a folder of their own. A journal then names each file with its old and new
//! content, and renames put the old ones aside and the new ones in place. The index follows, and the ref is last.

mod files;
mod journal;
mod obstacles;
mod recover;
mod stage;

use std::fs;
use std::path::PathBuf;

use self::journal::{Journal, Side};
pub use self::obstacles::untracked_in_the_way;
pub use self::recover::interrupted_move;
use super::outcome::{Block, Flow, Halt};
use super::project::Project;
use super::ref_change::{RefChange, Swap};
use super::{index, record};
use crate::call::Call;
use crate::disk::{self, FileLock};
use crate::error::{IoContext, Result};
use crate::git::Runner;

pub struct Checkout<'a> {
    pub project: &'a Project,
    pub dir: PathBuf,
    pub git_dir: PathBuf,
    pub git: Runner,
    pub call: &'a Call,
}

/// Which uncommitted changes to tracked files stop a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blockers {
    AnyChange,
    ChangesInTheWay,
}

impl Checkout<'_> {
    /// The caller has seen HEAD on the branch. Unless the result is `Done`, all is as it was.
    pub fn move_branch(&self, change: &RefChange, blockers: Blockers) -> Flow<Swap> {
        let _lock = self.lock()?;
        if self.recover_locked()?
            && let Some(swap) = change.outcome(&self.git, self.call)?
        {
            return Ok(swap);
        }
        let staged = self.stage(change, blockers).and_then(|journal| {
            // Staging can take long, and someone may have switched branches meanwhile.
            let is_on_branch = self.git.target_of("HEAD", self.call)?.as_ref() == Some(&change.name);
            Ok((journal, is_on_branch, self.call.commit()?))
        });
        match staged {
            Ok((journal, true, call)) => self.with_call(&call).carry_out(&journal),
            Ok(_) => Ok(self.clean_up().map(|()| Swap::Overtaken)?),
            Err(halt) => self.clean_up().map_err(Halt::from).and(Err(halt)),
        }
    }

    fn carry_out(&self, journal: &Journal) -> Flow<Swap> {
        if let Err(error) = record::save(&self.journal_file(), journal) {
            return self.clean_up().and(Err(error)).map_err(Halt::from);
        }
        let outcome = self.finish(journal);
        if !matches!(outcome, Ok(Swap::Done)) {
            // If this fails too, the journal stays for the next call, and the first failure is the one to report.
            let _ = self.after_failure(journal, &outcome);
        }
        outcome
    }

    fn after_failure(&self, journal: &Journal, outcome: &Flow<Swap>) -> Flow<()> {
        if matches!(outcome, Err(Halt::Failed(error)) if error.is_stop() || error.is_killed_git()) {
            self.wait_for_locks(journal)?;
        }
        self.settle(journal)
    }

    /// Takes each step that has not been taken yet.
    fn finish(&self, journal: &Journal) -> Flow<Swap> {
        self.place_files(journal)?;
        self.set_index(journal, Side::New)?;
        if let Some(from) = journal.change.from.as_ref().filter(|_| journal.change.runs_hooks) {
            // As `git merge` does, for a user who wants to see or undo what has arrived.
            self.git.quietly(&["update-ref", "ORIG_HEAD", from], self.call).succeeds()?;
        }
        let swap = journal.change.apply(&self.git, &self.project.common_dir, self.call)?;
        if swap == Swap::Done {
            // The move has happened. The next call removes what cannot be removed now.
            let _ = self.clean_up();
        }
        Ok(swap)
    }

    /// Sets only the entries that are as the other side has them. Any other is someone's later change.
    fn set_index(&self, journal: &Journal, side: Side) -> Flow<()> {
        if journal.files.is_empty() {
            return Ok(());
        }
        let entries = self.git.index_entries(self.call)?;
        let mut changes = Vec::new();
        let mut skipped = Vec::new();
        for file in &journal.files {
            let listed = entries.get(&file.path);
            let wanted = file.version(side);
            let is_behind = file.version(side.other()).is_listed_as(listed);
            if is_behind {
                changes.push((&file.path, wanted.blob()));
            }
            let lacks_flag = wanted.is_listed_as(listed) && listed.is_some_and(|entry| !entry.skips_worktree);
            if wanted.skips_worktree && (is_behind || lacks_flag) {
                skipped.push(&file.path);
            }
        }
        let has_changes = !changes.is_empty();
        if has_changes {
            index::change(&self.git.set_entries(changes, self.call), &self.git_dir)?;
        }
        if !skipped.is_empty() {
            index::change(&self.git.set_flag("--skip-worktree", &skipped, self.call), &self.git_dir)?;
        }
        if has_changes {
            self.git.refresh(self.call).succeeds()?;
        }
        Ok(())
    }

    fn with_call<'b>(&'b self, call: &'b Call) -> Checkout<'b> {
        let Self { project, dir, git_dir, git, .. } = self;
        Checkout { project, dir: dir.clone(), git_dir: git_dir.clone(), git: git.clone(), call }
    }

    fn lock(&self) -> Flow<FileLock> {
        let folder = self.git_dir.join("gitkeel");
        fs::create_dir_all(&folder).during("create", &folder)?;
        FileLock::try_take(&folder.join("move.lock"))?
            .ok_or_else(|| Halt::blocked(Block::OperationInProgress, Vec::new()))
    }

    fn folder(&self) -> PathBuf {
        journal::folder(&self.git_dir)
    }

    fn journal_file(&self) -> PathBuf {
        journal::file(&self.git_dir)
    }

    /// The journal goes first: without it, what is left in the folder is known to be of no use.
    fn clean_up(&self) -> Result<()> {
        let folder = self.folder();
        disk::if_present(disk::remove_file(self.journal_file())).during("remove", &folder)?;
        disk::if_present(fs::remove_dir_all(&folder)).map(drop).during("remove", &folder)
    }
}
