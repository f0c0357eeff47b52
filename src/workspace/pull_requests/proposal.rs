//! Chooses the commit that a pull request gets, so that no push publishes the user's unpushed commits.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::CommitId;
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::workspace::commits::{rebase, work};
use crate::workspace::project::base;
use crate::workspace::project::record::{ProposedCopy, SourceKind};
use crate::workspace::submodules::drift;
use crate::workspace::task::context::{LANDING_PREFIX, TaskContext};

/// Readies a task for a push of the work at `tip`, so that the user's unpushed commits stay out of it.
pub fn keep_users_commits_home(task: &mut TaskContext<'_>, tip: &CommitId) -> StepResult<()> {
    if task.project.record.kind != SourceKind::Link {
        return Ok(());
    }
    note_users_commits(task, tip)?;
    // Leaving such a branch out would drop what the task may have been started for.
    if has_unpushed_branch(task, tip)? {
        return Err(EarlyExit::blocked(BlockReason::LocalChanges, Vec::new()));
    }
    Ok(())
}

/// Whether the task has merged commits that another branch of the user's has, and no remote.
fn has_unpushed_branch(task: &TaskContext<'_>, tip: &CommitId) -> Result<bool> {
    let TaskContext { git, record, call, .. } = task;
    let mut excluded = record.fork_points.clone();
    let outside = |excluded: &[CommitId]| git.commits_outside(tip, &Vec::from_iter(excluded), call);
    let mut merged = git.head_reflog().made_elsewhere(outside(&excluded)?);
    if merged.is_empty() {
        return Ok(false);
    }
    let of_tasks = task.project.recorded_branches()?;
    for branch in git.local_branches(call)? {
        if branch != record.base && !of_tasks.contains(&branch) && !branch.starts_with(LANDING_PREFIX) {
            excluded.extend(task.resolve(branch.to_ref())?);
        }
    }
    let not_users: HashSet<_> = outside(&excluded)?.into_iter().map(|commit| commit.id).collect();
    merged.retain(|commit| !not_users.contains(commit));
    let fetched = Vec::from_iter(task.resolve(task.fetched_base_ref())?);
    Ok(!merged.is_empty() && !git.is_covered(&merged, &fetched, &task.config.remotes(), call)?)
}

/// Takes for a fork point what the task has merged, or rebased onto, by hand from the user's local base.
fn note_users_commits(task: &mut TaskContext<'_>, tip: &CommitId) -> Result<()> {
    let Some(local) = base::local_base(task)? else { return Ok(()) };
    let shared = task.git.merge_base(&local, tip, task.call)?;
    // The user may since have amended or dropped a commit that the task has taken.
    let former = match &shared {
        Some(shared) if *shared == local && task.record.fork_points.contains(shared) => None,
        _ => task.git.fork_point(&task.record.base.to_ref(), tip, task.call)?,
    };
    let Some(shared) = former.or(shared) else { return Ok(()) };
    if task.record.fork_points.contains(&shared)
        || task.record.landings.iter().any(|landing| landing.tip == shared)
    {
        return Ok(());
    }
    // The user may as well have merged the task, but then the task's branch made that commit.
    let reflog = task.git.reflog(&task.branch_ref().to_string(), task.call)?;
    if reflog.is_empty() || reflog.iter().any(|entry| entry.commit == shared && !entry.is_move) {
        return Ok(());
    }
    task.record.fork_points.push(shared);
    task.save()
}

/// `tip`, or a copy of the task's own commits if `tip` also has some of the user's that the remote lacks. `foreign` is
/// a commit of someone else's that the remote's branch is at, and that the task has merged.
pub fn commit_to_push(
    task: &mut TaskContext<'_>,
    tip: &CommitId,
    foreign: Option<&CommitId>,
) -> StepResult<CommitId> {
    keep_users_commits_home(task, tip)?;
    let remote = base::required_remote(task)?;
    let mut known = base::remembered_base(task, &remote)?;
    let mut has_unpushed = builds_on_unpushed(task, known.as_ref())?;
    if has_unpushed {
        known = base::fetch_base(task, &remote)?;
        has_unpushed = builds_on_unpushed(task, known.as_ref())?;
    }
    let start = known.as_ref().map(|known| task.git.merge_base(known, tip, task.call));
    let start = start.transpose()?.flatten();
    let commit = match &start {
        _ if !has_unpushed => tip.clone(),
        Some(start) => copy_onto(task, tip, start, foreign)?,
        None => return Err(EarlyExit::blocked(BlockReason::LocalChanges, Vec::new())),
    };
    let fork_point = task.record.fork_points.last().filter(|_| !has_unpushed);
    drift::check_links(task, start.as_ref().or(fork_point), &commit)?;
    Ok(commit)
}

fn builds_on_unpushed(task: &TaskContext<'_>, remote_base: Option<&CommitId>) -> Result<bool> {
    // A project's own repository has no commits but the remote's and those of its tasks.
    for fork_point in task.record.fork_points.iter().filter(|_| task.project.record.kind == SourceKind::Link)
    {
        let is_in_base = remote_base.map_or(Ok(false), |base| task.contains(base, fork_point))?;
        if !is_in_base && !task.git.is_on_remote(fork_point, &base::required_remote(task)?, task.call)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Builds on the last copy where it can, so that the pull request keeps its commits.
fn copy_onto(
    task: &mut TaskContext<'_>,
    tip: &CommitId,
    start: &CommitId,
    foreign: Option<&CommitId>,
) -> StepResult<CommitId> {
    let mut own = work::unlanded_work(task, tip, Some(start))?;
    let mut onto = start.clone();
    if let Some(earlier) = task.record.proposed_as.last()
        && let Some(position) = own.commits.iter().position(|commit| commit.id == earlier.tip)
        && task.has_commit(&earlier.commit)?
    {
        own.commits.drain(..=position);
        onto = earlier.commit.clone();
    }
    let mut commit = rebase::replay(task, &own, &onto).map_err(|exit| match exit {
        // The work cannot do without the user's commits at these paths.
        EarlyExit::Outcome(Outcome::ConflictWithBase { paths, .. }) => {
            EarlyExit::blocked(BlockReason::LocalChanges, paths)
        }
        other => other,
    })?;
    if let Some(foreign) = foreign
        && !task.contains(&commit, foreign)?
    {
        commit = task.git.copy_commit(tip, &task.tree_of(&commit)?, foreign, task.call)?;
    }
    task.record.proposed_as.retain(|copy| copy.commit != commit);
    task.record.proposed_as.push(ProposedCopy { tip: tip.clone(), commit: commit.clone() });
    Ok(commit)
}

/// The task's own commit that a pushed one stands for.
pub fn original_of(task: &TaskContext<'_>, pushed: &CommitId) -> CommitId {
    task.record
        .proposed_as
        .iter()
        .find(|copy| copy.commit == *pushed)
        .map_or(pushed, |copy| &copy.tip)
        .clone()
}
