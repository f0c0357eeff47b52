//! `task.sync()`: moves a task onto the newest base.

use super::context::TaskContext;
use super::recover;
use crate::git::{CommitId, RefChange};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::workspace::checkout::plan::{Blockers, Checkout};
use crate::workspace::commits::{merge, rebase, work};
use crate::workspace::project::base::{self, BaseTip};
use crate::workspace::project::record::Syncing;
use crate::workspace::submodules::{removal, update};
use crate::write::ref_change::SwapResult;

/// Where a sync takes the task's branch.
struct SyncTarget {
    tip: CommitId,
    /// What `TaskRecord::landed_as` must say afterwards.
    landed_as: Option<CommitId>,
}

/// Moves the branch and its checkout, and then its submodules.
pub fn sync(task: &mut TaskContext<'_>) -> StepResult<Outcome> {
    let mut outcome = move_branch(task)?;
    // The branch has moved by now, whatever becomes of its submodules. The next sync tries them again.
    if let Outcome::Updated { warnings, .. } | Outcome::Current { warnings } = &mut outcome {
        *warnings = update::update_submodules(task)
            .unwrap_or_else(|error| vec![format!("warning: the submodules were not updated: {error}")]);
    }
    Ok(outcome)
}

fn move_branch(task: &mut TaskContext<'_>) -> StepResult<Outcome> {
    recover::recover(task)?;
    let tip = task.idle_tip()?;
    let onto = match base::newest_base(task)? {
        BaseTip { unavailable: Some(outcome), .. } => return Err(EarlyExit::Outcome(outcome)),
        BaseTip { commit: None, .. } => return Ok(Outcome::Current { warnings: Vec::new() }),
        BaseTip { commit: Some(onto), .. } => onto,
    };
    let SyncTarget { tip: rebased, landed_as } = match &tip {
        Some(tip) => build_target(task, tip, &onto)?,
        None => SyncTarget { tip: onto.clone(), landed_as: None },
    };
    if tip.as_ref() == Some(&rebased) {
        if task.record.fork_points != std::slice::from_ref(&onto) || task.record.landed_as != landed_as {
            task.record.fork_points = vec![onto];
            task.record.landed_as = landed_as;
            task.save()?;
        }
        return Ok(Outcome::Current { warnings: Vec::new() });
    }
    // A checkpoint learns from this reason what the sync has only brought in.
    let reason = format!("gitkeel: sync onto {onto}");
    let change = RefChange { reason, ..RefChange::internal(task.branch_ref(), tip.clone(), rebased.clone()) };
    task.record.syncing = Some(Syncing { change: change.clone(), onto, landed_as });
    task.save()?;
    task.note(&change.name, tip.as_ref(), Some(&rebased));
    tip.as_ref().map_or(Ok(()), |tip| removal::empty_dropped_submodules(task, tip, &rebased))?;
    let checkout = Checkout { repo: &task.git, blockers: Blockers::AnyChange, call: task.call };
    let moved = match checkout.move_branch(&change, task.take_turn()?) {
        Ok(SwapResult::Overtaken) => Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new())),
        moved => moved,
    };
    if matches!(moved, Err(EarlyExit::Outcome(_))) {
        // The branch did not move, so the submodules that were emptied for it are checked out again.
        update::update_submodules(task)?;
    }
    moved?;
    recover::end_sync(task, Some(SwapResult::Done))?;
    Ok(Outcome::Updated { from: tip, to: rebased, warnings: Vec::new() })
}

/// Builds the commit that has both `onto` and the task's unlanded work.
fn build_target(task: &TaskContext<'_>, tip: &CommitId, onto: &CommitId) -> StepResult<SyncTarget> {
    let work = work::unlanded_work(task, tip, Some(onto))?;
    work::check_depth(task, &work, onto)?;
    let mut landed_as = work.landed_as.clone();
    let tip = if work.can_merge && task.contains(tip, onto)? {
        tip.clone()
    } else if work::adds_nothing(task, &work, onto)? {
        if !work.commits.is_empty() {
            landed_as = Some(onto.clone());
        }
        onto.clone()
    } else if work.has_merges() && work.can_merge {
        // A rebase would meet again the conflicts that those merges resolved.
        let message = format!("Merge branch '{}' into {}\n", task.record.base, task.record.branch);
        task.git.commit_tree(&merge::merge(task, onto, tip)?, &[tip, onto], message.as_bytes(), task.call)?
    } else {
        rebase::replay(task, &work, onto)?
    };
    Ok(SyncTarget { tip, landed_as })
}
