//! One step of a call on a task that this process holds. Everything here blocks.

use std::path::PathBuf;

use super::names;
use super::outcome::{Block, Flow, Halt};
use super::project::Project;
use super::record::{self, TaskRecord};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Runner, Step, is_object_id, read_small};
use crate::text::Text;

pub struct Job<'a> {
    pub project: &'a Project,
    pub record: &'a mut TaskRecord,
    pub call: &'a Call,
    /// In the task's worktree, or while there is none in the repository.
    pub git: Runner,
}

impl<'a> Job<'a> {
    pub fn dir(&self) -> PathBuf {
        self.project.task_dir(&self.record.key)
    }

    pub fn git_dir(&self) -> Result<PathBuf> {
        self.project.task_git_dir(&self.record.key)?.ok_or_else(|| {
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
        record::save(&self.project.record_file(&self.record.key), self.record)
    }

    /// With no hooks, whether they are files or config.
    pub fn git(&self, args: &[&str]) -> Step<'a> {
        self.git.quietly(args, self.call)
    }

    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.loose_ref(name).map_or_else(|| self.git.resolve(name, self.call), |id| Ok(Some(id)))
    }

    /// The id in a shared ref's own file, if it has one. That spares starting git.
    pub fn loose_ref(&self, name: &str) -> Option<String> {
        let is_on_file = name.starts_with("refs/") && !self.git.config.has("extensions.refstorage");
        let file = is_on_file.then(|| self.project.common_dir.join(name))?;
        let id = read_small(&file).ok()??;
        is_object_id(id.trim_ascii_end()).then(|| String::from_utf8_lossy(id.trim_ascii_end()).into())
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
        if self.git.has_open_operation(&self.git_dir()?, self.call)? {
            return Err(Halt::blocked(Block::OperationInProgress, self.unmerged_paths()?));
        }
        let tip = self.tip()?;
        let is_deleted = tip.is_none() && !self.record.forks.is_empty();
        let on_file = read_small(&self.git_dir()?.join("HEAD"))?
            == Some(format!("ref: {}\n", self.branch_ref()).into());
        if is_deleted || !(on_file || self.git.target_of("HEAD", self.call)? == Some(self.branch_ref())) {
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

    /// Tells later audits that this task is about to move or delete the ref.
    pub fn note(&self, name: &str, from: Option<&str>, to: Option<&str>) {
        crate::ledger::note(&self.project.common_dir, name.as_bytes(), from, to);
    }

    /// A ref that only this task writes.
    pub fn private_ref(&self, name: &str) -> String {
        format!("refs/gitkeel/tasks/{}/{}/{name}", self.project.record.id, self.record.key)
    }
}
