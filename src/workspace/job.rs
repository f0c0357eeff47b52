//! One call on a task that this process holds. Everything here blocks.

use std::path::PathBuf;

use super::names;
use super::outcome::{Block, Flow, Halt};
use super::project::Project;
use super::record::{self, TaskRecord};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Config, Operation, Runner, Step, repository_at};
use crate::text::Text;

pub struct Job<'a> {
    pub project: &'a Project,
    pub record: &'a mut TaskRecord,
    pub call: &'a Call,
    /// In the task's worktree, or while there is none in the repository.
    pub git: Runner,
    pub config: Config,
}

impl<'a> Job<'a> {
    pub fn new(project: &'a Project, record: &'a mut TaskRecord, call: &'a Call) -> Result<Self> {
        let dir = project.task_dir(&record.id);
        let git_dir = repository_at(&dir).filter(|_| record.is_ready);
        let git = git_dir.map_or_else(|| project.git.clone(), |git_dir| project.git.within(&dir, &git_dir));
        Ok(Self { config: git.config(call)?, project, record, call, git })
    }

    pub fn dir(&self) -> PathBuf {
        self.project.task_dir(&self.record.id)
    }

    pub fn git_dir(&self) -> Result<PathBuf> {
        repository_at(&self.dir()).ok_or_else(|| {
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
        record::save(&self.project.record_file(&self.record.id), self.record)
    }

    /// With no hooks, whether they are files or config.
    pub fn git(&self, args: &[&str]) -> Step<'a> {
        self.git.quietly(args, self.call).with(|read| self.config.disable_hooks(read))
    }

    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.git.resolve(name, self.call)
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> Result<bool> {
        self.git.contains(commit, ancestor, self.call)
    }

    pub fn branch_ref(&self) -> String {
        names::head(&self.record.branch)
    }

    /// `None` before the first commit.
    pub fn tip(&self) -> Result<Option<String>> {
        self.resolve(&self.branch_ref())
    }

    /// The tip, provided that the worktree is at rest on the task's branch.
    pub fn settled_tip(&self) -> Flow<Option<String>> {
        let git_dir = self.git_dir()?;
        let has_ref =
            |name| Ok::<_, Error>(git_dir.join("reftable").is_dir() && self.resolve(name)?.is_some());
        if Operation::from_files(&git_dir).is_some()
            || has_ref("CHERRY_PICK_HEAD")?
            || has_ref("REVERT_HEAD")?
        {
            return Err(Halt::blocked(Block::OperationInProgress, self.unmerged_paths()?));
        }
        let tip = self.tip()?;
        let is_deleted = tip.is_none() && !self.record.forks.is_empty();
        if is_deleted || self.git.target_of("HEAD", self.call)? != Some(self.branch_ref()) {
            return Err(Halt::blocked(Block::BranchMoved, Vec::new()));
        }
        Ok(tip)
    }

    pub fn unmerged_paths(&self) -> Result<Vec<Text>> {
        let stages = self.git(&["ls-files", "-z", "--unmerged"]).records()?;
        let mut paths: Vec<Text> = stages
            .iter()
            .filter_map(|stage| stage.splitn(2, |byte| *byte == b'\t').nth(1))
            .map(Text::from)
            .collect();
        paths.dedup();
        Ok(paths)
    }

    /// A ref that only this task writes.
    pub fn private_ref(&self, name: &str) -> String {
        format!("refs/gitkeel/tasks/{}/{}/{name}", self.project.record.id, self.record.id)
    }

    /// Fails unless the ref is still at `old`.
    pub fn swap_ref(&self, name: &str, old: Option<&str>, new: &str) -> Result<()> {
        self.git(&["update-ref", "-m", "gitkeel", name, new, old.unwrap_or_default()]).run()
    }
}
