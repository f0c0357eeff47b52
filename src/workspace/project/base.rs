//! The branch that tasks start from and land on: which it is, and where it stands now.

use super::names;
use super::record::{SourceKind, TaskRecord};
use crate::error::{Error, Result};
use crate::git::{
    BranchName, CUSTOMARY_DEFAULT_BRANCHES, CommitId, DefaultBranchHints, FailedCommand, RefName, RefTarget,
    RemoteRef, explain_lock,
};
use crate::outcome::{EarlyExit, Outcome, StepResult};
use crate::workspace::cause::{FailureCause, unless_silent};
use crate::workspace::task::context::TaskContext;

/// Where the base stands, as far as that could be found out.
pub struct BaseTip {
    /// `None` if the base has no commit.
    pub commit: Option<CommitId>,
    /// Why the remote could not be asked, if it could not. The commit may then be out of date.
    pub unavailable: Option<Outcome>,
}

/// The remote to push to, or an error if the project has none.
pub fn required_remote(task: &TaskContext<'_>) -> Result<String> {
    task.remote().ok_or_else(|| Error::invalid("The project has no remote to push to."))
}

/// The base for a task that names none: the remote's default branch, else the likeliest branch that exists.
pub fn default_branch(task: &TaskContext<'_>) -> Result<BranchName> {
    let customary = CUSTOMARY_DEFAULT_BRANCHES.map(BranchName::new);
    let remote = task.remote();
    let mut on_remote = Vec::new();
    if let Some(remote) = &remote {
        let listed = task.git.remote_head_and_branches(remote, &customary, task.call);
        for RemoteRef { name, target } in task.call.unless_too_slow(listed)?.unwrap_or_default() {
            if let RefTarget::Symbolic(target) = target
                && name.as_bytes() == b"HEAD"
                && let Some(branch) = target.to_branch()
                && names::check_branch("base", &branch).is_ok()
            {
                return Ok(branch);
            }
            on_remote.extend(name.to_branch());
        }
    }
    let current = task.git.symbolic_ref("HEAD", task.call)?.and_then(|name| name.to_branch());
    let hints = DefaultBranchHints {
        remote: remote.as_deref(),
        on_remote,
        // In a linked folder HEAD is only what the user happens to be working on.
        likely: current.clone().filter(|_| task.project.record.kind != SourceKind::Link),
        current: current.clone(),
        // A task's branch has no "/" if its caller named it so.
        unlikely: task.project.recorded_branches()?.into_iter().collect(),
    };
    let likeliest = task.git.likeliest_default_branch(hints, task.call)?;
    Ok(likeliest.or(current).unwrap_or_else(|| customary[0].clone()))
}

/// Asks the remote where it has the ref `name`.
pub fn ask_remote(task: &TaskContext<'_>, remote: &str, name: &RefName) -> StepResult<Option<CommitId>> {
    let answer = unless_silent(task.git.remote_ref(remote, name, task.call), task.call)?;
    answer.map_err(|failed| FailureCause::at_remote(&failed.output, remote, &task.config).into_exit(failed))
}

/// Fetches the base and updates its tracking ref. `None` if the remote has no such branch.
pub fn fetch_base(task: &TaskContext<'_>, remote: &str) -> StepResult<Option<CommitId>> {
    let fetched = fetch_base_privately(task, remote)?;
    update_tracking_ref(task, remote, fetched.as_ref())?;
    Ok(fetched)
}

/// Fetches the base into a ref of the task's own, so that parallel fetches share no lock.
pub fn fetch_base_privately(task: &TaskContext<'_>, remote: &str) -> StepResult<Option<CommitId>> {
    let private = task.fetched_base_ref();
    let name = task.record.base.to_ref();
    // Gives the failure back unless it is the network's or the server's.
    let try_fetch = || -> StepResult<Option<FailedCommand>> {
        let fetched = unless_silent(task.git.fetch_ref(remote, &name, &private, task.call), task.call)?;
        let Err(failed) = fetched else { return Ok(None) };
        let cause = FailureCause::at_remote(&failed.output, remote, &task.config);
        if cause.unavailable_reason().is_some() { Err(cause.into_exit(failed)) } else { Ok(Some(failed)) }
    };
    if let Some(failed) = try_fetch()? {
        if failed.output.exit.code.is_none() {
            return Err(failed.into_error().into());
        }
        if ask_remote(task, remote, &name)?.is_none() {
            return Ok(None);
        }
        // A fetch fails while another git adds or removes a worktree, which the repository's lock rules out.
        let _lock = task.project.lock_repository_blocking(task.call)?;
        if let Some(failed) = try_fetch()? {
            return Err(explain_lock(failed.into_error(), &task.project.common_dir, &private).into());
        }
    }
    Ok(task.resolve(&private)?)
}

/// In a cloned project, moves the base's tracking ref to `fetched`. Agents expect `origin/main`, and a start without
/// the network falls back on it.
pub fn update_tracking_ref(task: &TaskContext<'_>, remote: &str, fetched: Option<&CommitId>) -> Result<()> {
    let name = task.record.base.to_tracking_ref(remote);
    let is_behind =
        task.project.record.kind == SourceKind::Clone && task.git.resolve_if_quick(&name).as_ref() != fetched;
    if let Some(commit) = fetched.filter(|_| is_behind) {
        // Another task may be updating the same ref.
        task.git.set_ref_unless_busy(&name, commit, task.call)?;
    }
    Ok(())
}

/// Where the remote's base was last seen.
pub fn remembered_base(task: &TaskContext<'_>, remote: &str) -> Result<Option<CommitId>> {
    later_of(
        task,
        task.resolve(task.fetched_base_ref())?,
        task.resolve(task.record.base.to_tracking_ref(remote))?,
    )
}

/// Fetches the remote's base. If the remote cannot be reached, gives where the base was last seen.
pub fn remote_base(task: &TaskContext<'_>) -> Result<BaseTip> {
    let Some(remote) = task.remote() else { return Ok(BaseTip { commit: None, unavailable: None }) };
    match fetch_base(task, &remote) {
        Ok(commit) => Ok(BaseTip { commit, unavailable: None }),
        Err(EarlyExit::Error(error)) => Err(error),
        Err(EarlyExit::Outcome(outcome)) => {
            Ok(BaseTip { commit: remembered_base(task, &remote)?, unavailable: Some(outcome) })
        }
    }
}

pub fn local_base(task: &TaskContext<'_>) -> Result<Option<CommitId>> {
    task.resolve(task.record.base.to_ref())
}

/// `second` if it contains `first` or there is no `first`, and else `first`.
pub fn later_of(
    task: &TaskContext<'_>,
    first: Option<CommitId>,
    second: Option<CommitId>,
) -> Result<Option<CommitId>> {
    match (&first, &second) {
        (Some(earlier), Some(later)) if task.contains(later, earlier)? => Ok(second),
        _ => Ok(first.or(second)),
    }
}

/// The remote's base, unless the local base has commits that it lacks. If the caller named the remote, local commits
/// count only once the task has landed.
pub fn newest_base(task: &TaskContext<'_>) -> Result<BaseTip> {
    let remote = remote_base(task)?;
    let TaskRecord { base_remote, landings, landed_as, .. } = &*task.record;
    if base_remote.is_some() && landings.is_empty() && landed_as.is_none() {
        return Ok(remote);
    }
    Ok(BaseTip { commit: later_of(task, local_base(task)?, remote.commit)?, ..remote })
}
