//! `task.remove()`: removes a task without losing work that is nowhere else.

use serde::Deserialize;

use super::inspect::{self, Inspection};
use super::{backup, leftovers, trash};
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{CommitId, explain_lock};
use crate::outcome::{EarlyExit, KeepReason, Outcome, StepResult, best_effort};
use crate::process::reap::{self, ReapOutcome, Reaped};
use crate::text::Text;
use crate::workspace::checkout::branch_use;
use crate::workspace::commits::work;
use crate::workspace::landing::{publish, push};
use crate::workspace::project::base;
use crate::workspace::project::record::TaskRecord;
use crate::workspace::pull_requests::{proposal, review};
use crate::workspace::spare;
use crate::workspace::task::call::TaskCall;
use crate::workspace::task::context::TaskContext;
use crate::workspace::task::recover;
use crate::workspace::worktree::lifecycle;

#[derive(Deserialize)]
pub struct RemoveOptions {
    discard: Option<bool>,
}

pub fn kept(reason: KeepReason) -> EarlyExit {
    EarlyExit::Outcome(Outcome::Kept { reason })
}

/// Turns any early outcome into `kept`, the only way in which `remove` says that something is in its way.
fn or_kept(result: StepResult<()>, reason: KeepReason) -> StepResult<()> {
    result.map_err(|exit| if matches!(exit, EarlyExit::Outcome(_)) { kept(reason) } else { exit })
}

pub async fn remove(task_call: &TaskCall, options: RemoveOptions) -> StepResult<Outcome> {
    let (tip, outcome) =
        task_call.run(move |task| check_and_move_to_trash(task, options.discard == Some(true))).await?;
    let task_call = task_call.unstoppable();
    task_call.run_locked(move |task| Ok(remove_from_repository(task, tip)?)).await?;
    // The record goes last, so that after a crash the task can be started and removed again.
    task_call.run(|task| Ok(remove_record(task)?)).await?;
    Ok(outcome)
}

/// Proves that no work is lost, and moves the worktree to the trash. Gives the tip that may be deleted, and the
/// call's outcome.
fn check_and_move_to_trash(
    task: &mut TaskContext<'_>,
    discards: bool,
) -> StepResult<(Option<CommitId>, Outcome)> {
    // `git worktree lock` is how a user says that a worktree must stay.
    if lifecycle::own_git_dirs(task)?.iter().any(|git_dir| git_dir.join("locked").exists()) {
        return Err(kept(KeepReason::InUse));
    }
    or_kept(lifecycle::revive_worktree(task), KeepReason::InUse)?;
    let has_worktree = task.dir().symlink_metadata().is_ok();
    if has_worktree {
        match recover::recover(task) {
            // The backup takes the files as they are.
            Err(EarlyExit::Outcome(_)) if discards => {}
            recovered => or_kept(recovered, KeepReason::Dirty)?,
        }
    }
    let check_clean = |task: &TaskContext<'_>| -> StepResult<()> {
        if !discards && has_worktree && inspect::inspect(task)?.is_dirty() {
            Err(kept(KeepReason::Dirty))
        } else {
            Ok(())
        }
    };
    let tip = task.tip()?;
    let is_landed = is_landed(task, tip.as_ref(), has_worktree)?;
    if !discards && !is_landed {
        return check_clean(task).and(Err(kept(KeepReason::Unlanded)));
    }
    end_processes(task, check_clean)?;
    let has_pushed = !task.record.pushed.is_empty();
    if has_pushed && cfg!(unix) {
        check_clean(task)?;
        best_effort(delete_remote_branch(task, tip.as_ref()), task.call)?;
    }
    // This check comes last: the network may have taken long, and the processes may have written as they ended.
    let inspection = has_worktree.then(|| inspect::inspect(task)).transpose()?;
    let is_dirty = inspection.as_ref().is_some_and(Inspection::is_dirty);
    let has_new_commits =
        task.tip()? != tip || (is_landed && has_worktree && task.git.has_stray_head(task.call)?);
    if (is_dirty && !discards) || has_new_commits {
        return Err(kept(KeepReason::Dirty));
    }
    let outcome =
        save_and_trash(task, inspection, tip.as_ref().filter(|_| !is_landed), is_dirty || !is_landed)?;
    // On Windows only that move shows that the task can go, and one that stays must keep its pull request's branch.
    if has_pushed && cfg!(windows) {
        task.git = task.project.git.over(&task.project.common_dir);
        let _ = delete_remote_branch(task, tip.as_ref());
    }
    Ok((tip, outcome))
}

/// Backs up the work that is nowhere else, and moves the worktree to the trash.
pub fn save_and_trash(
    task: &TaskContext<'_>,
    inspection: Option<Inspection>,
    unlanded: Option<&CommitId>,
    needs_backup: bool,
) -> StepResult<Outcome> {
    let private = inspection.as_ref().map(|found| found.nested_work.private.clone()).unwrap_or_default();
    let git_dir = inspection.as_ref().map(|found| found.index.git.git_dir.clone());
    let place = (!private.is_empty()).then(|| leftovers::new_place(task, &task.project.dir)).transpose()?;
    let backup = match (inspection, unlanded) {
        (Some(inspection), _) if needs_backup => Some(backup::back_up(task, inspection, place.as_deref())?),
        (None, Some(tip)) => Some(backup::back_up_branch(task, tip)?),
        _ => None,
    };
    task.call.last_chance_to_stop()?;
    let moved = match &place {
        Some(place) => leftovers::remove_all_but(task, &private, place),
        None => trash::try_move_in(task, &task.dir(), &disk::random_name()?),
    };
    let trashed = match moved {
        Err(error) if disk::is_in_use(&error) => return Err(kept(KeepReason::InUse)),
        moved => moved.during("remove", &task.dir())?,
    };
    if let Some((files, git_dir)) = trashed.zip(git_dir) {
        // The task has gone, whether or not it leaves a spare.
        let _ = spare::keep(task, &files, &git_dir);
    }
    Ok(Outcome::Removed { backup, leftovers: place.as_deref().map(Text::from) })
}

pub fn remove_record(task: &TaskContext<'_>) -> Result<()> {
    trash::empty(task);
    let record = task.project.record_file(&task.record.key);
    disk::if_present(disk::remove_file(&record)).map(drop).during("remove", &record)
}

fn is_landed(task: &mut TaskContext<'_>, tip: Option<&CommitId>, has_worktree: bool) -> StepResult<bool> {
    if has_worktree && task.git.has_stray_head(task.call)? {
        return Ok(false);
    }
    let Some(tip) = tip else { return Ok(true) };
    let is_in = |task: &TaskContext<'_>, onto: Option<CommitId>| -> StepResult<bool> {
        Ok(onto.map(|onto| work::landed_work(task, tip, &onto)).transpose()?.flatten().is_some())
    };
    let TaskRecord { fork_points, landed_as, pull_request, .. } = &*task.record;
    if fork_points.contains(tip) && landed_as.is_none() && task.record.pushed.is_empty() {
        return Ok(true);
    }
    // If the remote cannot be asked, the work counts as unlanded, so ignoring a failure loses nothing.
    if pull_request.is_some() {
        best_effort(review::review(task), task.call)?;
    }
    let is_local = is_in(task, base::local_base(task)?)?;
    // Whether a pushed branch may go depends on the remote's base too.
    if is_local && task.record.pushed.is_empty() {
        return Ok(true);
    }
    let fetched = best_effort(base::remote_base(task).map_err(EarlyExit::from), task.call)?;
    Ok(is_local || is_in(task, fetched.and_then(|base| base.commit))?)
}

/// Ends the processes in the worktree. If one must be spared, such as the user's shell, none is ended and the task is
/// kept. Nor is one ended unless `check` passes.
fn end_processes(
    task: &TaskContext<'_>,
    check: impl Fn(&TaskContext<'_>) -> StepResult<()>,
) -> StepResult<()> {
    // Windows shows nobody's working directory, but refuses to move a folder that is in use.
    if cfg!(windows) {
        return Ok(());
    }
    let is_clear = |reaped: &Reaped| {
        reaped.spared.is_empty() && reaped.ended.iter().all(|process| process.how != ReapOutcome::Survived)
    };
    let reap = |dry_run| {
        reap::reap_blocking(reap::ReapRequest::of(vec![task.dir()], dry_run), task.git.env.clone(), task.call)
    };
    let planned = reap(true)?;
    if planned.ended.is_empty() && planned.spared.is_empty() {
        return Ok(());
    }
    check(task)?;
    if is_clear(&planned) && is_clear(&reap(false)?) { Ok(()) } else { Err(kept(KeepReason::InUse)) }
}

/// Deletes the remote branch, unless someone else has pushed to it or it has work that is nowhere else.
fn delete_remote_branch(task: &TaskContext<'_>, tip: Option<&CommitId>) -> StepResult<()> {
    let Some(base_remote) = task.remote() else { return Ok(()) };
    let remote = task.record.pushed_to.as_ref().unwrap_or(&base_remote);
    let there = push::pushed_branch(task, remote)?;
    let Some(there) = there.filter(|there| task.record.pushed.contains(there)) else { return Ok(()) };
    let original = proposal::original_of(task, &there);
    let has_landed = || match base::remembered_base(task, &base_remote)? {
        Some(onto) => work::landed_work(task, &original, &onto).map(|work| work.is_some()),
        None => Ok(false),
    };
    if tip.map_or(Ok(false), |tip| task.contains(tip, &original))? || has_landed()? {
        // A refusal is ignored: the task goes either way.
        drop(push::push_own_branch(task, remote, Some(&there), None)?);
    }
    Ok(())
}

/// Deletes the git directory and the refs. A branch goes only if it is where it was proven to be. The caller holds the
/// repository's lock.
pub fn remove_from_repository(task: &TaskContext<'_>, tip: Option<CommitId>) -> Result<()> {
    lifecycle::forget_worktree(task)?;
    let mut deletions = vec![(task.fetched_base_ref(), None)];
    if let Some(tip) = tip
        && branch_use::find(task, &task.record.branch)?.is_none()
    {
        deletions.push((task.branch_ref(), Some(tip)));
    }
    let landing = task.landing_branch().to_ref();
    if !task.record.landings.is_empty()
        && let Some(commit) = task.resolve(&landing)?
        && publish::owns_landing_branch(task, &commit)?
    {
        deletions.push((landing, Some(commit)));
    }
    for (name, old) in &deletions[1..] {
        task.note(name, old.as_ref(), None);
    }
    let deleted = task.git.delete_refs(&deletions, task.call);
    deleted.map_err(|failure| explain_lock(failure, &task.project.common_dir, &task.branch_ref()))
}
