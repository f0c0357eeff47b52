//! `task.propose()` and `task.review()`: pushes the branch, opens a pull request, and learns what became of it.

use bstr::ByteSlice;
use serde::Deserialize;

use super::address::{self, Destination};
use super::gh::{self, GhPullRequest};
use super::proposal;
use crate::error::{Error, Result};
use crate::git::{CommitId, check_message};
use crate::outcome::{BlockReason, EarlyExit, Outcome, RejectedBy, StepResult, UnavailableReason};
use crate::text::Text;
use crate::workspace::cause::FailureCause;
use crate::workspace::cause::exit_for_push;
use crate::workspace::commits::work;
use crate::workspace::landing::push;
use crate::workspace::project::base::{self, BaseTip};
use crate::workspace::project::landing_record::Landing;
use crate::workspace::project::record::PullRequest;
use crate::workspace::task::context::TaskContext;
use crate::workspace::task::recover;

#[derive(Deserialize)]
pub struct ProposeOptions {
    title: Text,
    body: Text,
    draft: Option<bool>,
}

pub fn propose(task: &mut TaskContext<'_>, options: &ProposeOptions) -> StepResult<Outcome> {
    check_message("title", &options.title)?;
    let base_remote = base::required_remote(task)?;
    let remote = push::push_remote(task).unwrap_or(base_remote);
    recover::recover(task)?;
    let tip = task.idle_tip()?.ok_or_else(|| Error::invalid("The task has no commit to propose."))?;
    push_branch(task, &remote, &tip)?;
    let destination = address::find_destination(task)?.ok_or_else(|| {
        EarlyExit::unavailable(
            UnavailableReason::NoGh,
            "The branch is pushed, but the remote has no GitHub address. Set GH_REPO to name one.",
        )
    })?;
    let outcome = match gh::find_pull_request(task, &destination, &tip)? {
        Some(found) => Outcome::Existing { url: found.url },
        None => open_pull_request(task, &destination, &tip, options)?,
    };
    if let Outcome::Existing { url } | Outcome::Opened { url } = &outcome {
        task.record.pull_request = Some(PullRequest { url: url.clone(), tip });
        task.save()?;
    }
    Ok(outcome)
}

/// Pushes the work at `tip`. On the remote it replaces only what this task pushed, or what `tip` contains.
fn push_branch(task: &mut TaskContext<'_>, remote: &str, tip: &CommitId) -> StepResult<()> {
    let moved = || EarlyExit::blocked(BlockReason::BranchMoved, Vec::new());
    let there = push::pushed_branch(task, remote)?;
    let foreign = there.as_ref().filter(|there| !task.record.pushed.contains(there));
    if let Some(foreign) = foreign
        && !task.contains(tip, foreign)?
    {
        return Err(moved());
    }
    let tip = &proposal::commit_to_push(task, tip, foreign)?;
    task.record.pushed = there.iter().chain([tip]).cloned().collect();
    task.record.pushed_to = Some(remote.into());
    task.save()?;
    if there.as_ref() == Some(tip) {
        return Ok(());
    }
    push::send_what_is_needed(task, remote, base::remembered_base(task, remote)?.as_ref(), tip)?;
    match push::push_own_branch(task, remote, there.as_ref(), Some(tip))? {
        Ok(()) => Ok(()),
        Err(failed) if failed.is_stale => Err(moved()),
        Err(failed) => Err(exit_for_push(failed, remote, &task.config)),
    }
}

fn open_pull_request(
    task: &TaskContext<'_>,
    destination: &Destination,
    tip: &CommitId,
    options: &ProposeOptions,
) -> StepResult<Outcome> {
    let branch = &task.record.branch;
    let head =
        destination.fork_owner.as_ref().map_or(branch.to_string(), |owner| format!("{owner}:{branch}"));
    let values = [
        ("--repo=", destination.repository.as_bytes()),
        ("--head=", head.as_bytes()),
        ("--base=", task.record.base.as_bytes()),
        ("--title=", &options.title),
    ];
    let mut args: Vec<Text> = ["pr", "create", "--body-file=-"].map(Text::from).into();
    args.extend(values.map(|(flag, value)| [flag.as_bytes(), value].concat().into()));
    args.extend((options.draft == Some(true)).then(|| "--draft".into()));
    let output = gh::run(task, args, Some(options.body.to_vec()))?;
    if let Some(url) =
        output.streams.stdout.lines().rfind(|line| line.starts_with(b"http")).filter(|_| output.succeeded())
    {
        return Ok(Outcome::Opened { url: url.to_str_lossy().into() });
    }
    // Someone else may have opened the pull request meanwhile, or only gh's answer was lost.
    match (
        gh::find_pull_request(task, destination, tip)?,
        FailureCause::of(&output, false).unavailable_reason(),
    ) {
        (Some(found), _) => Ok(Outcome::Existing { url: found.url }),
        (None, Some(reason)) => Err(EarlyExit::unavailable(reason, output.transcript())),
        (None, None) => Err(EarlyExit::rejected(RejectedBy::Remote, &output)),
    }
}

pub fn review(task: &mut TaskContext<'_>) -> StepResult<Outcome> {
    let Some(tip) = task.tip()? else { return Ok(Outcome::None) };
    let found = match &task.record.pull_request {
        Some(known) => Ok(Some(gh::view_pull_request(task, &known.url)?)),
        None => address::find_destination(task)?
            .map_or(Ok(None), |destination| gh::find_pull_request(task, &destination, &tip)),
    };
    match found {
        Ok(Some(found)) => Ok(record_review(task, found, tip)?),
        Err(EarlyExit::Error(error)) => Err(error.into()),
        found => match base::newest_base(task)? {
            BaseTip { commit: Some(onto), .. } if was_merged_by_hand(task, &tip, &onto)? => {
                Ok(Outcome::Merged { url: String::new() })
            }
            // A remote that cannot be asked may have the work, so the outcome is then `Unavailable` and not `None`.
            BaseTip { unavailable, .. } => found.map(|_| unavailable.unwrap_or(Outcome::None)),
        },
    }
}

/// Saves what GitHub says. A squash there leaves no trace in git of the commits that it was made from.
fn record_review(task: &mut TaskContext<'_>, found: GhPullRequest, tip: CommitId) -> Result<Outcome> {
    let GhPullRequest { url, state, merge_commit, head_ref_oid, .. } = found;
    let proposed =
        task.record.pull_request.get_or_insert_with(|| PullRequest { url: url.clone(), tip }).tip.clone();
    // What GitHub merged can be less than was pushed since, or more by a reviewer's commits.
    let merged = match head_ref_oid {
        Some(head) if task.has_commit(&head)? => proposal::original_of(task, &head),
        _ => proposed,
    };
    let landing = Landing {
        tip: merged,
        commit: merge_commit.and_then(|commit| commit.oid),
        deferred: None,
        is_merge: false,
    };
    if state == "MERGED"
        && !task
            .record
            .landings
            .iter()
            .any(|known| known.tip == landing.tip && known.commit == landing.commit)
    {
        task.record.landings.push(landing);
    }
    task.save()?;
    Ok(match state.as_str() {
        "MERGED" => Outcome::Merged { url },
        "CLOSED" => Outcome::Closed { url },
        _ => Outcome::Open { url },
    })
}

/// Whether someone has put the work in the base with no pull request.
fn was_merged_by_hand(task: &TaskContext<'_>, tip: &CommitId, onto: &CommitId) -> StepResult<bool> {
    for landing in task.record.landings.iter().filter(|landing| landing.deferred.is_none()) {
        if landing.commit.as_ref().map_or(Ok(false), |commit| task.contains(onto, commit))?
            && landing.tip == *tip
        {
            return Ok(false);
        }
    }
    let work = work::landed_work(task, tip, onto)?;
    Ok(work.is_some_and(|work| !work.commits.is_empty() || work.landed_as.is_some()))
}
