//! The directory that holds a project's workspaces: its layout, its locks and the list of its tasks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use serde::Serialize;

use super::names;
use super::record::{self, LoadedRecord, ProjectRecord, TaskRecord};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, FileLock, Scratch};
use crate::error::{IoContext, Result};
use crate::git::{BranchName, Repo, linked_root, repository_at};
use crate::process::reap::Reaped;
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::{path, process};

pub const SWEEP_MIN_AGE: Duration = Duration::from_mins(10);

pub struct Project {
    pub dir: PathBuf,
    pub record: ProjectRecord,
    pub common_dir: PathBuf,
    /// The user's folder, unless the project has a repository of its own or that is bare.
    pub linked: Option<WorkTreeDirs>,
    pub git: Repo,
    pub scratch: Scratch,
    /// How many checkouts of removed tasks it keeps.
    pub spares: usize,
}

/// A work tree, with its git directory.
pub struct WorkTreeDirs {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

#[derive(Serialize)]
pub struct TaskSummary {
    id: String,
    branch: BranchName,
    dir: Text,
    held: bool,
}

/// Takes the project's lock, which is held while anyone reads or changes which tasks exist and who holds them.
pub async fn lock(dir: &Path, call: &Call) -> Result<FileLock> {
    FileLock::take(&dir.join("project.lock"), &call.or_timeout(NETWORK_TIMEOUT)).await
}

/// Whether some project has a task in this folder, which only that task may remove.
pub fn is_task_dir(dir: &Path) -> bool {
    let record = || {
        let tasks = dir.parent().filter(|tasks| tasks.ends_with("tasks"))?;
        Some(tasks.with_file_name("records").join(format!("{}.json", dir.file_name()?.to_str()?)))
    };
    record().is_some_and(|record| record.exists())
}

impl Project {
    /// Takes the lock that is held while a local base or the list of worktrees changes. Every project on the repository
    /// shares it.
    pub async fn lock_repository(&self, call: &Call) -> Result<FileLock> {
        let folder = self.common_dir.join("gitkeel");
        let file = folder.join("workspaces.lock");
        // If the folder cannot be made, taking the lock fails and says why.
        let _ = call.blocking(move || fs::create_dir(folder)).await?;
        FileLock::take(&file, &call.or_timeout(NETWORK_TIMEOUT)).await
    }

    /// As `lock_repository`, for a step that is on a thread already.
    pub fn lock_repository_blocking(&self, call: &Call) -> Result<FileLock> {
        call.block_on(self.lock_repository(call))
    }

    /// The file that landings on `base` lock in turn. Its name starts with a dot, as no task's key does.
    pub fn landing_lock(&self, base: &BranchName) -> PathBuf {
        self.dir.join("locks").join(format!(".landing-{:016x}", xxhash_rust::xxh3::xxh3_64(base.as_bytes())))
    }

    /// `None` while another process or handle holds the task. The caller shows that it has the project's lock. Blocks.
    pub fn try_lock_task(&self, key: &str, _: &FileLock) -> Result<Option<FileLock>> {
        FileLock::try_take(&self.dir.join("locks").join(key))
    }

    pub fn task_dir(&self, key: &str) -> PathBuf {
        self.dir.join("tasks").join(key)
    }

    pub fn record_file(&self, key: &str) -> PathBuf {
        self.dir.join("records").join(format!("{key}.json"))
    }

    /// The task's git directory. `None` unless its folder is a worktree of this repository, and git's record agrees.
    /// Blocks.
    pub fn task_git_dir(&self, key: &str) -> Result<Option<PathBuf>> {
        self.git_dir_of(&self.task_dir(key))
    }

    /// As `task_git_dir`, for any folder.
    pub fn git_dir_of(&self, dir: &Path) -> Result<Option<PathBuf>> {
        let Some(git_dir) = repository_at(dir)?.map(|git_dir| path::resolve(&git_dir)) else {
            return Ok(None);
        };
        let is_linked = git_dir.parent() == Some(&path::resolve(&self.common_dir.join("worktrees")));
        Ok((is_linked && linked_root(&git_dir)? == Some(path::resolve(dir))).then_some(git_dir))
    }

    /// The branch that the task's worktree is on. Blocks.
    pub fn checked_out_branch(&self, key: &str, call: &Call) -> Result<Option<BranchName>> {
        let Some(git_dir) = self.task_git_dir(key)? else { return Ok(None) };
        let target = self.git.at_worktree(&self.task_dir(key), &git_dir).symbolic_ref("HEAD", call)?;
        Ok(target.and_then(|name| name.to_branch()))
    }

    pub async fn tasks(self: Arc<Self>, call: &Call) -> Result<Vec<TaskSummary>> {
        let lock = lock(&self.dir, call).await?;
        call.on_thread(move |call| self.list(&lock, call)).await
    }

    fn names_in(&self, folder: &str, extension: &str) -> Result<Vec<String>> {
        let files = disk::entries(&self.dir, RepoPath::new(folder.as_bytes())).during("list", &self.dir)?;
        let names = files.iter().filter_map(|(file, _)| file.name().to_str().ok()?.strip_suffix(extension));
        Ok(names.filter(|name| names::is_plain(name)).map(String::from).collect())
    }

    /// The name of the task's folder and files. Lock files are never deleted, so an id always gets the same name.
    /// Blocks.
    pub fn key_of(&self, id: &str, _: &FileLock) -> Result<String> {
        Ok(names::key(id, &self.names_in("records", ".json")?, &self.names_in("locks", "")?))
    }

    /// The branches of the tasks that have a whole record, whether or not each has a commit yet. Blocks.
    pub fn recorded_branches(&self) -> Result<Vec<BranchName>> {
        let branch = |key: &String| match record::load::<TaskRecord>(&self.record_file(key)) {
            Ok(LoadedRecord::Whole(record)) => Some(record.branch),
            _ => None,
        };
        Ok(self.names_in("records", ".json")?.iter().filter_map(branch).collect())
    }

    fn list(&self, lock: &FileLock, call: &Call) -> Result<Vec<TaskSummary>> {
        let mut tasks = Vec::new();
        for key in &self.names_in("records", ".json")? {
            call.check()?;
            // `startTask` reports a record that cannot be used. Here it must not hide the other tasks.
            let (id, branch) = match record::load::<TaskRecord>(&self.record_file(key)) {
                Ok(LoadedRecord::Absent) => continue,
                Ok(LoadedRecord::Whole(record)) => (record.id, record.branch),
                Ok(LoadedRecord::Damaged(_)) | Err(_) => {
                    (key.clone(), self.checked_out_branch(key, call)?.unwrap_or_default())
                }
            };
            let held = self.try_lock_task(key, lock)?.is_none();
            tasks.push(TaskSummary { id, branch, dir: self.task_dir(key).as_path().into(), held });
        }
        tasks.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(tasks)
    }

    /// Ends the processes that were left in tasks which nobody holds. The project's lock keeps any task from starting
    /// meanwhile.
    pub async fn sweep(
        self: Arc<Self>,
        mut request: process::reap::ReapRequest,
        call: &Call,
    ) -> Result<Reaped> {
        let lock = lock(&self.dir, call).await?;
        let project = self.clone();
        let (tasks, _lock) = call.on_thread(move |call| Ok((project.list(&lock, call)?, lock))).await?;
        let unheld = tasks.into_iter().filter(|task| !task.held);
        request.dirs = unheld
            .map(|task| task.dir.to_path_buf())
            .chain(["trash", "spares"].map(|name| self.dir.join(name)))
            .collect();
        process::reap(request, self.git.env.clone(), call).await
    }
}
