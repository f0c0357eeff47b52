//! What every step of a task's call works with: the project, the task's record, and a git in its worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, Config, RefName, Repo, TreeId};
use crate::ledger;
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::text::Text;
use crate::workspace::project::folder::Project;
use crate::workspace::project::record::{self, TaskRecord};
use crate::write::WriteTurn;

pub const LANDING_PREFIX: &[u8] = b"gitkeel-landing/";

pub struct TaskContext<'a> {
    pub project: &'a Project,
    pub record: &'a mut TaskRecord,
    pub call: &'a Call,
    /// The config as it was when the step began.
    pub config: Arc<Config>,
    /// Runs in the task's worktree, or in the repository while there is no worktree.
    pub git: Repo,
    /// Set for a worktree in a folder of the caller's, whose record is never saved.
    pub own_dir: Option<&'a Path>,
}

impl TaskContext<'_> {
    pub fn dir(&self) -> PathBuf {
        self.own_dir.map_or_else(|| self.project.task_dir(&self.record.key), Path::to_owned)
    }

    pub fn git_dir(&self) -> Result<PathBuf> {
        self.project.git_dir_of(&self.dir())?.ok_or_else(|| {
            let dir = Text::from(self.dir().as_path());
            let remedy = "Move away whatever is left of it, and start the task again.";
            Error::new(
                Code::NotARepository,
                format!("The worktree {dir} is missing or has lost its repository. {remedy}"),
            )
            .at(dir)
        })
    }

    pub fn save(&self) -> Result<()> {
        if self.own_dir.is_some() {
            return Ok(());
        }
        record::save(&self.project.record_file(&self.record.key), self.record)
    }

    /// Waits for the turn to write in the task's worktree.
    pub fn take_turn(&self) -> Result<WriteTurn> {
        self.git_dir()?;
        WriteTurn::take_blocking(&self.git, self.call)
    }

    /// The base's remote: the one that was named with the base, else the base's upstream, else `origin`, else the only
    /// one.
    pub fn remote(&self) -> Option<String> {
        let named = self.record.base_remote.clone().filter(|named| self.config.remotes().contains(named));
        named.or_else(|| self.config.remote_of(self.record.base.as_bytes()))
    }

    /// The commit that a full ref name, `HEAD` or an id leads to.
    pub fn resolve(&self, name: impl AsRef<[u8]>) -> Result<Option<CommitId>> {
        self.git.resolve(name, self.call)
    }

    pub fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        self.git.has_commit(commit, self.call)
    }

    pub fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool> {
        self.git.contains(commit, ancestor, self.call)
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.git.tree_of(commit, self.call)
    }

    pub fn branch_ref(&self) -> RefName {
        self.record.branch.to_ref()
    }

    /// The commit that the task's branch is at. `None` before the first commit.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        if self.record.branch.is_empty() { Ok(None) } else { self.resolve(self.branch_ref()) }
    }

    /// As `tip`, but the call ends as blocked if an operation such as a rebase is open, or HEAD has left the task's
    /// branch.
    pub fn idle_tip(&self) -> StepResult<Option<CommitId>> {
        self.git_dir()?;
        if self.git.operation(self.call)?.is_some() {
            return Err(EarlyExit::blocked(
                BlockReason::OperationInProgress,
                self.git.whole_index(self.call)?.unmerged_paths(),
            ));
        }
        let tip = self.tip()?;
        let is_deleted = tip.is_none() && !self.record.fork_points.is_empty();
        if is_deleted || !self.git.is_on_branch(&self.branch_ref(), self.call)? {
            return Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()));
        }
        Ok(tip)
    }

    /// Tells later audits that this task is about to move or delete the ref.
    pub fn note(&self, name: &RefName, from: Option<&CommitId>, to: Option<&CommitId>) {
        ledger::note(&self.project.common_dir, name.as_bytes(), from, to);
    }

    /// The ref that this task, and no other, fetches its base into.
    pub fn fetched_base_ref(&self) -> RefName {
        RefName::new(format!("refs/gitkeel/tasks/{}/{}/base", self.project.record.id, self.record.key))
    }

    /// The branch that gets a landing's commit while the base is checked out and cannot be moved.
    pub fn landing_branch(&self) -> BranchName {
        BranchName::new([LANDING_PREFIX, self.record.branch.as_bytes()].concat())
    }
}
