//! Builds the commit that a landing makes the base's new tip: a merge, a squash or a rebase. No ref moves here.

use crate::disk;
use crate::error::{Code, Error, Result};
use crate::git::{CommitId, TreeId};
use crate::outcome::{EarlyExit, Outcome, StepResult};
use crate::workspace::commits::work::{self, UnlandedWork};
use crate::workspace::commits::{merge, rebase};
use crate::workspace::project::landing_record::{LandingMethod, Strategy};
use crate::workspace::task::context::TaskContext;

pub struct LandingCandidate {
    pub commit: CommitId,
    /// Whether the commit is known to have the task's tip as a parent.
    pub is_merge: bool,
}

/// The commit that lands `tip` on `onto`, which is `None` if the base has no commit. The call ends instead if there is
/// a conflict or nothing to land.
pub fn build_candidate(
    task: &TaskContext<'_>,
    tip: &CommitId,
    onto: Option<&CommitId>,
    method: &LandingMethod,
) -> StepResult<LandingCandidate> {
    if let Some(onto) = onto
        && let Some(commit) = build_quickly(task, tip, onto, method)?
    {
        return Ok(LandingCandidate { commit, is_merge: method.strategy == Strategy::Merge });
    }
    Ok(LandingCandidate { commit: build_slowly(task, tip, onto, method)?, is_merge: false })
}

/// The quick way for the usual case, in which the task has new work and it merges cleanly. `None` in any other case.
fn build_quickly(
    task: &TaskContext<'_>,
    tip: &CommitId,
    onto: &CommitId,
    method: &LandingMethod,
) -> StepResult<Option<CommitId>> {
    if method.strategy == Strategy::Rebase || task.project.common_dir.join("shallow").exists() {
        return Ok(None);
    }
    let (merged, work) = disk::both(
        || (merge::merge(task, onto, tip), task.tree_of(onto)),
        || work::mergeable_work(task, tip, onto),
    );
    match (work?, merged) {
        (Some(_), (Err(EarlyExit::Error(error)), _) | (_, Err(error))) => Err(error.into()),
        (Some(work), (Ok(tree), Ok(base_tree))) if tree != base_tree => {
            Ok(Some(commit_of(task, &tree, [onto, tip], &work, method)?))
        }
        _ => Ok(None),
    }
}

/// Commits `tree` as the merge of `side` into `onto`, or for a squash as a child of `onto` alone.
fn commit_of(
    task: &TaskContext<'_>,
    tree: &TreeId,
    [onto, side]: [&CommitId; 2],
    work: &UnlandedWork,
    method: &LandingMethod,
) -> Result<CommitId> {
    let parents: &[&CommitId] = if method.strategy == Strategy::Squash { &[onto] } else { &[onto, side] };
    task.git.commit_tree(tree, parents, &landing_message(task, work, method)?, task.call)
}

/// The way for every case, including work that has partly landed and a base that was rewritten.
fn build_slowly(
    task: &TaskContext<'_>,
    tip: &CommitId,
    onto: Option<&CommitId>,
    method: &LandingMethod,
) -> StepResult<CommitId> {
    let strategy = method.strategy;
    let work = work::unlanded_work(task, tip, onto)?;
    let nothing = |had_changes: bool| {
        let has_landed = had_changes || work.landed_as.is_some();
        EarlyExit::Outcome(if has_landed { Outcome::AlreadyLanded } else { Outcome::Empty })
    };
    if work.commits.is_empty() {
        return Err(nothing(false));
    }
    let Some(onto) = onto else { return build_first_commit(task, &work, method) };
    let base_tree = task.tree_of(onto)?;
    work::check_depth(task, &work, onto)?;

    let merged = (work.can_merge && (strategy != Strategy::Rebase || work.has_merges()))
        .then(|| merge::merge(task, onto, tip));
    let (tree, side) = match merged {
        Some(Err(EarlyExit::Error(error))) => return Err(error.into()),
        Some(Ok(tree)) if strategy != Strategy::Rebase || task.contains(tip, onto)? => (tree, tip.clone()),
        _ if work::adds_nothing(task, &work, onto)? => (base_tree.clone(), onto.clone()),
        // A rebase can get through where a merge cannot, as when the base has picked an early commit.
        merged => {
            let rebased = rebase::replay(task, &work, onto)
                .map_err(|exit| merged.and_then(StepResult::err).unwrap_or(exit))?;
            (task.tree_of(&rebased)?, rebased)
        }
    };
    if tree == base_tree {
        work::check_amendment(task, &work, onto)?;
        let start = work
            .start()
            .map_or_else(|| task.git.empty_tree().map(TreeId::from), |start| task.tree_of(start))?;
        return Err(nothing(start != task.tree_of(tip)?));
    }
    Ok(if strategy == Strategy::Rebase {
        side
    } else {
        commit_of(task, &tree, [onto, &side], &work, method)?
    })
}

/// The first commit of a base that has none. A task that started from a commit of the base may not create it: that base
/// has been deleted, or never pushed.
fn build_first_commit(
    task: &TaskContext<'_>,
    work: &UnlandedWork,
    method: &LandingMethod,
) -> StepResult<CommitId> {
    if !task.record.fork_points.is_empty() {
        let message = format!(
            "The base {:?} does not exist where the task is to land. Create or push it first.",
            task.record.base
        );
        return Err(Error::new(Code::GitFailed, message).into());
    }
    if method.strategy != Strategy::Squash {
        return Ok(work.tip.clone());
    }
    Ok(task.git.commit_tree(
        &task.tree_of(&work.tip)?,
        &[],
        &landing_message(task, work, method)?,
        task.call,
    )?)
}

fn landing_message(task: &TaskContext<'_>, work: &UnlandedWork, method: &LandingMethod) -> Result<Vec<u8>> {
    let message = match (&method.message, method.strategy) {
        (Some(message), _) => message.to_vec(),
        (None, Strategy::Squash) => {
            let commits: Vec<_> = work.commits.iter().map(|commit| &commit.id).collect();
            task.git.messages_of(&commits, task.call)?
        }
        (None, _) => format!("Merge branch '{}'", task.record.branch).into(),
    };
    Ok([message.trim_ascii_end(), b"\n"].concat())
}
