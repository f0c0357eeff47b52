//! `task.land()`: builds the result as objects, then publishes it with one compare-and-swap, and retries if the base
//! moved.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::candidate::{self, LandingCandidate};
use super::queue::LandingQueue;
use super::verifier::CandidateSender;
use super::{publish, push};
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, RefChange, check_message};
use crate::outcome::{BlockReason, EarlyExit, Outcome, RejectedBy, StepResult};
use crate::text::Text;
use crate::workspace::project::base;
use crate::workspace::project::landing_record::{Landing, LandingMethod, Recipe, Strategy};
use crate::workspace::project::record::SourceKind;
use crate::workspace::pull_requests::proposal;
use crate::workspace::submodules::drift;
use crate::workspace::task::call::TaskCall;
use crate::workspace::task::context::TaskContext;
use crate::workspace::task::recover;
use crate::write::ref_change::SwapResult;

const MAX_ATTEMPTS: u32 = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CheckedOut {
    Defer,
    Update,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LandOptions {
    strategy: Option<Strategy>,
    message: Option<Text>,
    push: Option<bool>,
    checked_out: Option<CheckedOut>,
    dry_run: Option<bool>,
}

/// What stays the same from one attempt to the next.
struct LandingPlan {
    method: LandingMethod,
    /// Whether a checkout of the local base is moved along, so that the landing need not be deferred.
    updates_checkout: bool,
    /// `None` to move the local base.
    remote: Option<String>,
    tip: CommitId,
    queue_file: PathBuf,
    /// Where the remote's base had last been seen when the call began.
    last_seen: Option<CommitId>,
}

/// A commit that is ready to become the base.
struct LandingAttempt {
    change: RefChange,
    recipe: Recipe,
    is_merge: bool,
}

pub async fn land(
    task_call: &TaskCall,
    options: LandOptions,
    sender: Option<CandidateSender>,
) -> StepResult<Outcome> {
    let is_dry_run = options.dry_run == Some(true);
    let plan = Arc::new(task_call.run(move |task| plan_landing(task, options)).await?);
    let mut queue = LandingQueue::new(plan.queue_file.clone());
    for attempts in 1..=MAX_ATTEMPTS {
        queue.wait_for_turn(&task_call.call).await?;
        let built_for = plan.clone();
        let attempt = task_call.run(move |task| build_attempt(task, &built_for, attempts == 1)).await?;
        let commit = attempt.change.to.clone();
        if let Some(sender) = &sender {
            if let Some(output) = queue.during(sender.objection_to(&commit, &task_call.call)).await? {
                return Ok(Outcome::Rejected { by: RejectedBy::Verify, output });
            }
            queue.wait_for_turn(&task_call.call).await?;
        }
        let published_for = plan.clone();
        if is_dry_run {
            return task_call.run(move |task| foresee(task, &published_for, attempt.change)).await;
        }
        let publish = move |task: &mut TaskContext<'_>| publish_attempt(task, &published_for, attempt);
        let swap = if plan.remote.is_some() {
            task_call.run(publish).await?
        } else {
            task_call.run_locked(publish).await?
        };
        if swap == SwapResult::Done {
            return Ok(Outcome::Landed { commit, attempts });
        }
        queue.leave();
        task_call.call.wait(tokio::time::sleep(pause_after(attempts))).await?;
    }
    Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()))
}

/// A random time that grows with each attempt, so that landings from two machines, which no queue orders, stop
/// colliding.
fn pause_after(attempts: u32) -> Duration {
    let longest = LONGEST_PAUSE.min(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempts)));
    longest.mul_f64(f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX))
}

fn plan_landing(task: &mut TaskContext<'_>, options: LandOptions) -> StepResult<LandingPlan> {
    options.message.as_ref().map_or(Ok(()), |message| check_message("message", message))?;
    let pushes = options.push.unwrap_or(task.project.record.kind == SourceKind::Clone);
    let remote = pushes.then(|| base::required_remote(task)).transpose()?;
    recover::recover(task)?;
    recover::recover_checkouts_of_base(task)?;
    let tip = task.idle_tip()?.ok_or(EarlyExit::Outcome(Outcome::Empty))?;
    if pushes {
        proposal::keep_users_commits_home(task, &tip)?;
    }
    let last_seen = remote
        .as_ref()
        .and_then(|remote| task.git.resolve_if_quick(&task.record.base.to_tracking_ref(remote)));
    Ok(LandingPlan {
        method: LandingMethod { strategy: options.strategy.unwrap_or_default(), message: options.message },
        updates_checkout: options.checked_out == Some(CheckedOut::Update),
        remote,
        tip,
        queue_file: task.project.landing_lock(&task.record.base),
        last_seen,
    })
}

fn build_attempt(task: &TaskContext<'_>, plan: &LandingPlan, is_first: bool) -> StepResult<LandingAttempt> {
    let Some(remote) = &plan.remote else {
        let fetched = base::remote_base(task)?.commit;
        let local = base::local_base(task)?;
        return build_on(task, plan, local.clone(), base::later_of(task, local, fetched)?.as_ref());
    };
    // If the landing ahead in the queue has just moved the tracking ref, building on that saves a fetch. An outcome
    // such as a conflict is only believed after a fetch.
    let just_seen = task
        .git
        .resolve_if_quick(&task.record.base.to_tracking_ref(remote))
        .filter(|now| is_first && Some(now) != plan.last_seen.as_ref());
    if let Some(base) = just_seen {
        match build_on(task, plan, Some(base.clone()), Some(&base)) {
            Err(EarlyExit::Outcome(_)) => {}
            built => return built,
        }
    }
    let fetched = base::fetch_base_privately(task, remote)?;
    let build = || build_on(task, plan, fetched.clone(), fetched.as_ref());
    let (tracked, attempt) = disk::both(|| base::update_tracking_ref(task, remote, fetched.as_ref()), build);
    tracked.map_err(EarlyExit::from).and(attempt)
}

/// Builds on `onto`. The swap will succeed only if the base is still at `current`.
fn build_on(
    task: &TaskContext<'_>,
    LandingPlan { method, tip, .. }: &LandingPlan,
    current: Option<CommitId>,
    onto: Option<&CommitId>,
) -> StepResult<LandingAttempt> {
    let recipe = Recipe { onto: onto.cloned(), method: method.clone() };
    let LandingCandidate { commit, is_merge } = match deferred_commit(task, tip, &recipe)? {
        Some(commit) => LandingCandidate { commit, is_merge: false },
        None => candidate::build_candidate(task, tip, onto, method)?,
    };
    drift::check_links(task, onto, &commit)?;
    let reason = format!("gitkeel: land {}", task.record.branch);
    let change =
        RefChange { name: task.record.base.to_ref(), from: current, to: commit, reason, runs_hooks: true };
    Ok(LandingAttempt { change, recipe, is_merge })
}

/// What publishing would give, as far as that can be told without pushing or running a hook.
fn foresee(task: &TaskContext<'_>, plan: &LandingPlan, change: RefChange) -> StepResult<Outcome> {
    if plan.remote.is_some() {
        push::check_submodules(task, change.from.as_ref(), &change.to)?;
    } else if !publish::could_move_base(task, &change, plan.updates_checkout)? {
        return Ok(Outcome::Deferred { commit: change.to, branch: task.landing_branch() });
    }
    Ok(Outcome::Landed { commit: change.to, attempts: 1 })
}

/// Moves the base to the attempt's commit. If the base is checked out and must stay, the call ends as deferred.
fn publish_attempt(
    task: &mut TaskContext<'_>,
    plan: &LandingPlan,
    LandingAttempt { change, recipe, is_merge }: LandingAttempt,
) -> StepResult<SwapResult> {
    task.record.landings.push(Landing {
        tip: plan.tip.clone(),
        commit: Some(change.to.clone()),
        deferred: None,
        is_merge,
    });
    task.save()?;
    let swap = match &plan.remote {
        Some(remote) => Some(publish::push_base(task, remote, &change)?),
        None => publish::move_base(task, &change, plan.updates_checkout)?,
    };
    let Some(swap) = swap else { return Err(EarlyExit::Outcome(publish::defer(task, change.to, recipe)?)) };
    if swap == SwapResult::Overtaken {
        task.record.landings.pop();
    }
    Ok(swap)
}

/// The commit of an earlier, deferred landing with the same inputs. Asking again must not move the user's landing
/// branch.
fn deferred_commit(task: &TaskContext<'_>, tip: &CommitId, recipe: &Recipe) -> Result<Option<CommitId>> {
    let same = task
        .record
        .landings
        .iter()
        .rfind(|landing| landing.tip == *tip && landing.deferred.as_ref() == Some(recipe));
    same.and_then(|landing| landing.commit.as_ref())
        .map_or(Ok(None), |commit| task.git.stored_commit(commit, task.call))
}
