//! Works out which commits of a task's branch are its own, and have yet to land.

use std::collections::HashSet;

use super::merge;
use crate::error::Result;
use crate::git::{CommitId, CommitWithParents};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult, UnavailableReason};
use crate::workspace::project::landing_record::Landing;
use crate::workspace::task::context::TaskContext;

pub struct UnlandedWork {
    pub tip: CommitId,
    /// The commits that have yet to land, oldest first, along first parents.
    pub commits: Vec<TaskCommit>,
    /// False if merging the tip would also bring in what has landed in another form, or what the base has dropped.
    pub can_merge: bool,
    /// The commit of the base by which some of the task's work has landed.
    pub landed_as: Option<CommitId>,
    /// The last tip that landed by a commit which the branch lacks, such as a squash.
    last_unmergeable: Option<CommitId>,
}

pub struct TaskCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    /// Whether it is a merge whose other side has none of the task's work.
    pub merges_base: bool,
}

impl UnlandedWork {
    pub fn has_merges(&self) -> bool {
        self.commits.iter().any(|commit| commit.parents.len() > 1)
    }

    /// What the first commit builds on.
    pub fn start(&self) -> Option<&CommitId> {
        self.commits.first()?.parents.first()
    }
}

/// The work at `tip` that `onto` lacks. `onto` is `None` if the base has no commit.
pub fn unlanded_work(
    task: &TaskContext<'_>,
    tip: &CommitId,
    onto: Option<&CommitId>,
) -> StepResult<UnlandedWork> {
    work_after(task, &task.record.landings.iter().collect::<Vec<_>>(), tip, onto)
}

/// As `unlanded_work`, but only if there is some and a merge would land just that. Earlier merges add nothing to its
/// cost.
pub fn mergeable_work(
    task: &TaskContext<'_>,
    tip: &CommitId,
    onto: &CommitId,
) -> StepResult<Option<UnlandedWork>> {
    let others: Vec<_> = task.record.landings.iter().filter(|landing| !landing.is_merge).collect();
    let work = work_after(task, &others, tip, Some(onto))?;
    Ok((work.can_merge && !work.commits.is_empty()).then_some(work))
}

fn work_after(
    task: &TaskContext<'_>,
    landings: &[&Landing],
    tip: &CommitId,
    onto: Option<&CommitId>,
) -> StepResult<UnlandedWork> {
    let is_in_base = |commit: &CommitId| onto.map_or(Ok(false), |onto| task.contains(onto, commit));
    let mut landed_as = None;
    if let Some(commit) = &task.record.landed_as {
        if is_in_base(commit)? {
            landed_as = Some(commit.clone());
        } else if task.contains(tip, commit)? {
            // The base has dropped the landed work, which can no longer be told from its own. Going on would lose it.
            return Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()));
        }
    }
    let fork_points: Vec<_> = task.record.fork_points.iter().collect();
    // Nothing that these commits contain is left to land.
    let mut settled = fork_points.clone();
    // A merge must not bring these into the base. A squashed tip is not among them if the branch has its squash too.
    let mut unmergeable = fork_points.clone();
    let mut last_unmergeable = None;
    let published = landings.iter().filter_map(|landing| landing.commit.as_ref());
    let in_base = onto
        .map_or(Ok(HashSet::new()), |onto| task.git.ancestors_among(onto, published.collect(), task.call))?;
    let outside_tip = task.git.unreachable_among(tip, &in_base, task.call)?;
    for landing in landings {
        let commit = landing.commit.as_ref();
        if commit.is_some_and(|commit| !in_base.contains(commit)) {
            continue;
        }
        landed_as = commit.or(onto).cloned();
        settled.push(&landing.tip);
        if commit.is_none_or(|commit| outside_tip.contains(commit)) {
            unmergeable.push(&landing.tip);
            last_unmergeable = Some(&landing.tip);
        }
    }
    let outside = |excluded: &[&CommitId]| {
        task.git.commits_outside(tip, &[excluded, onto.as_slice()].concat(), task.call)
    };
    let unsettled = outside(&settled)?;
    // `unmergeable` is a subset of `settled`, so if excluding `settled` removes no commit, one query is saved.
    let can_merge = unmergeable.iter().all(|commit| Some(*commit) == onto) || {
        let unlanded = outside(&[])?;
        unlanded == unsettled || (unmergeable != settled && unlanded == outside(&unmergeable)?)
    };
    let commits = along_first_parents(unsettled);
    if landed_as.is_none()
        && commits.is_empty()
        && !task.git.commits_outside(tip, &fork_points, task.call)?.is_empty()
    {
        landed_as = Some(tip.clone());
    }
    Ok(UnlandedWork {
        tip: tip.clone(),
        commits,
        can_merge,
        landed_as,
        last_unmergeable: last_unmergeable.cloned(),
    })
}

/// Whether the base has all that the work would bring, as after a squash that someone else made.
pub fn adds_nothing(task: &TaskContext<'_>, work: &UnlandedWork, onto: &CommitId) -> StepResult<bool> {
    if work.commits.is_empty() {
        return Ok(true);
    }
    let merged = if work.can_merge {
        merge::merge(task, onto, &work.tip)
    } else {
        merge::pick(task, onto, work.start(), &work.tip)
    };
    match merged {
        Ok(tree) if tree == task.tree_of(onto)? => check_amendment(task, work, onto).map(|()| true),
        Ok(_) | Err(EarlyExit::Outcome(_)) => Ok(false),
        Err(failed) => Err(failed),
    }
}

/// Ends the call with a conflict if an amendment only takes back part of what has landed. That merges as no change, and
/// would be lost.
pub fn check_amendment(task: &TaskContext<'_>, work: &UnlandedWork, onto: &CommitId) -> StepResult<()> {
    let Some(amended) = &work.last_unmergeable else { return Ok(()) };
    if !task.has_commit(amended)? || task.contains(&work.tip, amended)? {
        return Ok(());
    }
    let tree = merge::pick_unrelated(task, onto, &task.tree_of(amended)?, &work.tip)?;
    let paths: Vec<_> = task
        .git
        .changes_between([onto.0, tree.0], task.call)?
        .into_iter()
        .map(|change| change.path)
        .collect();
    if paths.is_empty() {
        Ok(())
    } else {
        Err(EarlyExit::Outcome(Outcome::ConflictWithBase { paths, onto: onto.clone() }))
    }
}

/// The work, if none of it is left to land.
pub fn landed_work(task: &TaskContext<'_>, tip: &CommitId, onto: &CommitId) -> Result<Option<UnlandedWork>> {
    let landed = unlanded_work(task, tip, Some(onto))
        .and_then(|work| Ok(adds_nothing(task, &work, onto)?.then_some(work)));
    landed.or_else(|exit| match exit {
        EarlyExit::Outcome(_) => Ok(None),
        EarlyExit::Error(error) => Err(error),
    })
}

/// Ends the call if a shallow clone lacks the merge base. Git would take its oldest commit for a root, and merge
/// wrongly.
pub fn check_depth(task: &TaskContext<'_>, work: &UnlandedWork, onto: &CommitId) -> StepResult<()> {
    if task.project.common_dir.join("shallow").exists()
        && !task.record.fork_points.is_empty()
        && task.git.merge_base(onto, &work.tip, task.call)?.is_none()
    {
        return Err(EarlyExit::unavailable(
            UnavailableReason::Shallow,
            "This shallow clone lacks the history that joins the task to its base. Run `git fetch --unshallow`.",
        ));
    }
    Ok(())
}

/// The line of first parents in `history`, which lists children first, from its oldest commit to its tip.
fn along_first_parents(history: Vec<CommitWithParents>) -> Vec<TaskCommit> {
    let own: HashSet<_> = history.iter().map(|commit| commit.id.clone()).collect();
    let mut commits: Vec<TaskCommit> = Vec::new();
    for CommitWithParents { id, parents } in history {
        if commits.last().is_none_or(|child| child.parents.first() == Some(&id)) {
            let merges_base = matches!(parents.as_slice(), [_, other] if !own.contains(other));
            commits.push(TaskCommit { id, parents, merges_base });
        }
    }
    commits.reverse();
    commits
}
