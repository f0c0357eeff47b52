//! Pushes one branch with the submodule commits and LFS content that it needs.

use bstr::ByteSlice;

use crate::git::{Attempted, BranchName, CommitId, FailedPush, LfsStore};
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::workspace::cause::FailureCause;
use crate::workspace::project::base;
use crate::workspace::project::record::TaskRecord;
use crate::workspace::submodules::drift;
use crate::workspace::task::context::TaskContext;

/// The remote that `git push` would send the task's branch to, where the base's settings stand in for its own. Once
/// there is a pull request, it stays the remote that has that branch.
pub fn push_remote(task: &TaskContext<'_>) -> Option<String> {
    let TaskRecord { branch, base, pushed_to, pull_request, .. } = &*task.record;
    if pull_request.is_some() {
        return pushed_to.clone().or_else(|| task.remote());
    }
    let keys = [
        branch.config_key("pushremote"),
        base.config_key("pushremote"),
        "remote.pushdefault".into(),
        branch.config_key("remote"),
    ];
    let configured = keys.iter().filter_map(|key| task.config.get(key));
    let mut usable = configured.filter(|name| !matches!(***name, [] | [b'.'] | [b'-', ..]));
    usable.next().map(|name| name.to_str_lossy().into_owned()).or_else(|| task.remote())
}

/// Where the task's branch is on the remote. This asks the push URL, which need not be the one that fetches use.
pub fn pushed_branch(task: &TaskContext<'_>, remote: &str) -> StepResult<Option<CommitId>> {
    let push_url = task.config.get(format!("remote.{remote}.pushurl")).filter(|url| !url.starts_with(b"-"));
    base::ask_remote(task, &push_url.map_or(remote.into(), |url| url.to_str_lossy()), &task.branch_ref())
}

/// As `push`, for the task's branch.
pub fn push_own_branch(
    task: &TaskContext<'_>,
    remote: &str,
    expected: Option<&CommitId>,
    commit: Option<&CommitId>,
) -> Attempted<(), FailedPush> {
    task.note(&task.record.branch.to_tracking_ref(remote), expected, commit);
    push(task, remote, &task.record.branch, expected, commit)
}

/// Sets a branch of the remote to `commit`, or deletes it, if it is at `expected`. The user's hooks apply.
pub fn push(
    task: &TaskContext<'_>,
    remote: &str,
    branch: &BranchName,
    expected: Option<&CommitId>,
    commit: Option<&CommitId>,
) -> Attempted<(), FailedPush> {
    task.git.push_with_lease(remote, branch, expected, commit, task.call)
}

/// Makes sure that whoever fetches `commit` can check it out. The remote has `known` already.
pub fn send_what_is_needed(
    task: &TaskContext<'_>,
    remote: &str,
    known: Option<&CommitId>,
    commit: &CommitId,
) -> StepResult<()> {
    check_submodules(task, known, commit)?;
    send_lfs_content(task, remote, known, commit)
}

/// Ends the call if `commit` moves a submodule to a commit that its remote lacks.
pub fn check_submodules(
    task: &TaskContext<'_>,
    known: Option<&CommitId>,
    commit: &CommitId,
) -> StepResult<()> {
    let unpublished = drift::unpublished_submodules(task, known, commit)?;
    if unpublished.is_empty() {
        Ok(())
    } else {
        Err(EarlyExit::blocked(BlockReason::LocalChanges, unpublished))
    }
}

/// Uploads LFS content. Git-lfs leaves that to its `pre-push` hook, which a repository need not have.
fn send_lfs_content(
    task: &TaskContext<'_>,
    remote: &str,
    known: Option<&CommitId>,
    commit: &CommitId,
) -> StepResult<()> {
    let config = &task.config;
    let has_filter = config.has("filter.lfs.process") || config.has("filter.lfs.clean");
    if !has_filter || LfsStore::find(&task.project.common_dir, config).is_none() {
        return Ok(());
    }
    let pushed = task.git.push_lfs_content(remote, &task.record.base, known, commit, task.call)?;
    pushed.map_err(|failed| FailureCause::at_remote(&failed.output, remote, &task.config).into_exit(failed))
}
