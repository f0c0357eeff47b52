//! `task.commit()`: stages everything in the worktree, and commits it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::context::TaskContext;
use super::outcome::{BlockReason, EarlyExit, Outcome, RejectedBy, TaskResult};
use super::submodules::{self, Drift};
use super::{index, recover, set_up};
use crate::error::Result;
use crate::git::{CommitAttempt, CommitId, Mode, RawChange, check_message, submodule_warnings};
use crate::repo_path::{self, RepoPathBuf};
use crate::status::Selection;
use crate::text::Text;

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    exclude: Option<Vec<Text>>,
}

/// What is staged, once the submodule pointers that the task did not move are unstaged again.
#[derive(Default)]
struct StagedSummary {
    has_changes: bool,
    /// Repositories that go in as a bare link, without their files or an entry in `.gitmodules`.
    embedded: Vec<RepoPathBuf>,
    /// Submodules with work that the commit cannot hold.
    left_out: BTreeSet<RepoPathBuf>,
}

pub fn commit(task: &mut TaskContext<'_>, options: &CommitOptions) -> TaskResult<Outcome> {
    check_message("message", &options.message)?;
    let excluded = options
        .exclude
        .iter()
        .flatten()
        .map(|path| repo_path::within(&task.dir(), path))
        .collect::<Result<Vec<_>>>()?;
    recover::recover(task)?;
    let tip = task.idle_tip()?;
    // Conflicts can outlive an operation, as after a `stash pop`. Staging them would commit the conflict markers.
    let unmerged = task.git.unmerged_paths(task.call)?;
    if !unmerged.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, unmerged));
    }
    add_all(task, &excluded)?;
    let mut staged = sort_out_pointers(task, &task.git.staged_changes(tip.as_deref(), task.call)?)?;
    let excluded = Selection::exactly(excluded);
    for submodule in index::submodules(&task.git.index_entries(task.call)?) {
        if !excluded.contains(submodule) && submodules::has_work_inside(task, submodule)? {
            staged.left_out.insert(submodule.clone());
        }
    }
    match staged {
        StagedSummary { has_changes: true, .. } => Ok(Outcome::Committed {
            commit: commit_index(task, &options.message, tip.as_ref())?,
            warnings: submodule_warnings(&staged.embedded, &staged.left_out)
                .into_iter()
                .chain(set_up::missing_hooks(task))
                .collect(),
        }),
        StagedSummary { left_out, .. } if left_out.is_empty() => Ok(Outcome::Clean),
        StagedSummary { left_out, .. } => {
            Err(EarlyExit::blocked(BlockReason::LocalChanges, left_out.into_iter().collect()))
        }
    }
}

fn add_all(task: &TaskContext<'_>, excluded: &[RepoPathBuf]) -> TaskResult<()> {
    let git_dir = task.git_dir()?;
    index::change(task.git.add_all(excluded, task.call)?, &git_dir)?;
    if excluded.is_empty() {
        return Ok(());
    }
    index::change(task.git.unstage(excluded, task.call)?, &git_dir)
}

/// Unstages each submodule pointer that `git add` moved only because its checkout is out of date.
fn sort_out_pointers(task: &TaskContext<'_>, changes: &[RawChange]) -> TaskResult<StagedSummary> {
    let mut staged = StagedSummary::default();
    let mut unstaged = Vec::new();
    for RawChange { path, before, after, .. } in changes {
        let stays_out = match (before.mode, after.mode) {
            (Mode::GITLINK, Mode::GITLINK) => {
                let drift = submodules::drift_of(task, path, before.id, Some(after.id))?;
                staged.left_out.extend((drift == Some(Drift::Diverged)).then(|| path.clone()));
                matches!(drift, Some(Drift::Stale | Drift::Diverged))
            }
            (Mode::NONE, Mode::GITLINK) if submodules::is_left_over(task, path)? => {
                staged.left_out.extend(submodules::has_work_inside(task, path)?.then(|| path.clone()));
                true
            }
            (_, Mode::GITLINK) => {
                let is_registered = submodules::is_registered(task, path)?;
                staged.embedded.extend((!is_registered).then(|| path.clone()));
                false
            }
            _ => false,
        };
        unstaged.extend(stays_out.then_some((path, *before)));
    }
    staged.has_changes = unstaged.len() < changes.len();
    if !unstaged.is_empty() {
        index::change(task.git.set_entries(unstaged, task.call)?, &task.git_dir()?)?;
    }
    Ok(staged)
}

fn commit_index(task: &TaskContext<'_>, message: &[u8], tip: Option<&CommitId>) -> TaskResult<CommitId> {
    match task.git.commit(
        message,
        tip.map(CommitId::as_str),
        &task.git_dir()?,
        &task.project.common_dir,
        task.call,
    )? {
        CommitAttempt::Made(commit) => Ok(commit),
        CommitAttempt::Rejected(output) => Err(EarlyExit::rejected(RejectedBy::Hook, &output)),
        CommitAttempt::IndexLocked => Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new())),
        CommitAttempt::HeadMoved => Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new())),
    }
}
