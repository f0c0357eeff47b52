//! Worktrees in a folder of the caller's. Each goes through a task's steps, with a record that is never saved. Blocks.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::{lifecycle, set_up};
use crate::call::Call;
use crate::disk::{self, MountId, Scratch};
use crate::error::{Error, IoContext, Result};
use crate::git::{BranchName, CommitId, RefName, Repo};
use crate::outcome::{BlockReason, EarlyExit, KeepReason, Outcome, StepResult};
use crate::process::reap;
use crate::text::Text;
use crate::workspace::project::folder::{Project, WorkTreeDirs, is_task_dir};
use crate::workspace::project::names;
use crate::workspace::project::record::{ProjectRecord, SourceKind, TaskRecord};
use crate::workspace::removal::remove::{kept, save_and_trash};
use crate::workspace::removal::{backup, inspect, trash};
use crate::workspace::task::context::TaskContext;

#[derive(Deserialize)]
pub struct SetUpOptions {
    copy: Option<Vec<Text>>,
    submodules: Option<bool>,
}

/// Runs `work` on the worktree at `dir`. Its files wait on that folder's own file system.
fn with_context<T>(
    repo: &Repo,
    (dir, mut record): (&Path, TaskRecord),
    call: &Call,
    work: impl FnOnce(&mut TaskContext<'_>) -> StepResult<T>,
) -> StepResult<T> {
    let beside = dir.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&repo.common_dir);
    let mount_of = |folder: &Path| disk::open_dir(folder).and_then(|open| MountId::of(&open)).ok();
    let is_near = mount_of(beside) == mount_of(&repo.common_dir);
    let home = if is_near { repo.common_dir.join("gitkeel") } else { beside.join(".gitkeel") };
    disk::permissions::create_private_directory(&home).during("create", &home)?;
    let project = Project {
        record: ProjectRecord { id: "worktree".into(), kind: SourceKind::Link, source: Text::default() },
        common_dir: repo.common_dir.clone(),
        linked: Some(WorkTreeDirs { root: repo.root.clone(), git_dir: repo.git_dir.clone() }),
        git: repo.clone(),
        scratch: Scratch::new(home.clone()),
        dir: home.clone(),
        spares: 0,
    };
    // Calls on other worktrees share the trash, so each has a name of its own there.
    record.key = format!("{}-{}", names::key(&record.id, &[], &[]), disk::random_name()?);
    let (config, git) = (repo.config(call)?, repo.clone());
    let mut task =
        TaskContext { project: &project, record: &mut record, call, config, git, own_dir: Some(dir) };
    let outcome = work(&mut task);
    trash::empty(&task);
    drop(project);
    if !is_near {
        // Leftovers, or another call's files, keep the folder.
        let _ = [home.join("trash"), home].map(fs::remove_dir);
    }
    outcome
}

fn record_for(dir: &Path, branch: Option<BranchName>) -> TaskRecord {
    let id = dir.file_name().unwrap_or_default().to_string_lossy().into();
    TaskRecord { id, branch: branch.unwrap_or_default(), ..TaskRecord::default() }
}

/// Checks out `commit` at `dir`. `claim` runs with the list of worktrees locked, and gives the branch to be on.
pub fn add_worktree(
    repo: &Repo,
    (dir, commit): (&Path, &CommitId),
    options: &SetUpOptions,
    claim: impl FnOnce() -> StepResult<Option<BranchName>>,
    call: &Call,
) -> StepResult<Outcome> {
    let is_free = || {
        dir.symlink_metadata().is_err() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    };
    with_context(repo, (dir, record_for(dir, None)), call, |task| {
        let lock = task.project.lock_repository_blocking(call)?;
        // A worktree whose folder is away may still have staged work.
        if !is_free() || !lifecycle::own_git_dirs(task)?.is_empty() {
            return Err(EarlyExit::blocked(BlockReason::LocalChanges, Vec::new()));
        }
        task.record.branch = claim()?.unwrap_or_default();
        task.record.has_submodules = options.submodules != Some(false);
        task.git.add_empty_worktree(dir, commit, call)?;
        let checked_out = lifecycle::point_at_start(task).and_then(|()| {
            drop(lock);
            lifecycle::check_out(task, true)
        });
        if checked_out.is_err() {
            let git = repo.clone();
            let task = TaskContext {
                call: &call.unstoppable(),
                git,
                config: task.config.clone(),
                record: &mut *task.record,
                ..*task
            };
            let _ = lifecycle::clear_folder(&task).and_then(|()| lifecycle::forget_worktree(&task));
        }
        checked_out?;
        let warnings = set_up::set_up(task, options.copy.as_deref())?;
        Ok(Outcome::Done { backup: None, warnings, left_out: Vec::new() })
    })
}

/// Removes the worktree, and leaves its branch. It ends no process, since those are not a task's.
pub fn remove_worktree(repo: &Repo, dir: &Path, discards: bool, call: &Call) -> StepResult<Outcome> {
    with_context(repo, (dir, TaskRecord { is_ready: true, ..record_for(dir, None) }), call, |task| {
        let git_dirs = lifecycle::own_git_dirs(task)?;
        if git_dirs.is_empty() {
            let dir = Text::from(dir);
            return Err(Error::invalid(format!(
                "Invalid `dir`: {dir} is no linked worktree of this repository."
            ))
            .at(dir)
            .into());
        }
        if is_task_dir(dir)
            || git_dirs.iter().any(|git_dir| git_dir.join("locked").exists() || *git_dir == repo.git_dir)
        {
            return Err(kept(KeepReason::InUse));
        }
        lifecycle::revive_worktree(task)?;
        task.git = repo.at_worktree(dir, &task.git_dir()?);
        let _turn = task.take_turn().map(|turn| cfg!(unix).then_some(turn))?;
        let head = task.git.current_head(call)?;
        let is_stray = head.branch.is_none() && task.git.has_stray_head(call)?;
        task.record.branch = head.branch.unwrap_or_default();
        task.record.fork_points.extend(head.commit.filter(|_| !is_stray).map(CommitId::from));
        // The inspection's own gits would count as processes there.
        let is_in_use = has_processes(task)?;
        let inspection = inspect::inspect(task)?;
        let is_dirty = inspection.is_dirty();
        let reasons = [
            (is_dirty && !discards, KeepReason::Dirty),
            (is_stray && !discards, KeepReason::Unlanded),
            (is_in_use, KeepReason::InUse),
        ];
        if let Some((_, reason)) = reasons.into_iter().find(|(applies, _)| *applies) {
            return Err(kept(reason));
        }
        let outcome = save_and_trash(task, Some(inspection), None, is_dirty || is_stray)?;
        let call = &call.unstoppable();
        let task = TaskContext {
            call,
            git: repo.clone(),
            config: task.config.clone(),
            record: &mut *task.record,
            ..*task
        };
        let _lock = task.project.lock_repository_blocking(call)?;
        lifecycle::forget_worktree(&task)?;
        Ok(outcome)
    })
}

/// Windows shows nobody's working directory, but refuses to move a folder that is in use.
fn has_processes(task: &TaskContext<'_>) -> Result<bool> {
    if cfg!(windows) {
        return Ok(false);
    }
    let found =
        reap::reap_blocking(reap::ReapRequest::of(vec![task.dir()], true), task.git.env.clone(), task.call)?;
    Ok(!found.ended.is_empty() || !found.spared.is_empty())
}

/// Gives the tip of a branch that is about to be deleted a ref among the backups.
pub fn keep_branch(repo: &Repo, branch: &BranchName, tip: &CommitId, call: &Call) -> Result<RefName> {
    backup::keep_under(&names::key(&branch.to_string(), &[], &[]), repo, tip, call)
}
