//! Rebases a task's commits as objects alone. No ref, index or file changes.

use super::merge;
use super::work::{TaskCommit, UnlandedWork};
use crate::error::Error;
use crate::git::{CommitId, TreeId};
use crate::outcome::{EarlyExit, Outcome, StepResult};
use crate::workspace::task::context::TaskContext;

/// Copies the work's commits onto `onto`, and gives the new tip. A commit that has become empty is dropped.
pub fn replay(task: &TaskContext<'_>, work: &UnlandedWork, onto: &CommitId) -> StepResult<CommitId> {
    let mut tip = onto.clone();
    for commit in &work.commits {
        if commit.parents == std::slice::from_ref(&tip) {
            tip.clone_from(&commit.id);
            continue;
        }
        let tree = pick_commit(task, commit, &tip).map_err(|exit| match exit {
            EarlyExit::Outcome(Outcome::ConflictWithBase { paths, .. }) => {
                EarlyExit::Outcome(Outcome::ConflictWithBase { paths, onto: onto.clone() })
            }
            other => other,
        })?;
        let was_empty = || match commit.parents.as_slice() {
            [parent] => Ok::<_, Error>(task.tree_of(parent)? == task.tree_of(&commit.id)?),
            _ => Ok(false),
        };
        if tree != task.tree_of(&tip)? || was_empty()? {
            tip = task.git.copy_commit(&commit.id, &tree, &tip, task.call)?;
        }
    }
    Ok(tip)
}

/// The tree of `onto` with what the commit itself changes.
fn pick_commit(task: &TaskContext<'_>, commit: &TaskCommit, onto: &CommitId) -> StepResult<TreeId> {
    match commit.parents.as_slice() {
        // Only the merge's own edits are picked. Its whole diff would bring back what the base has removed since.
        [own, base] if commit.merges_base => {
            merge::pick_unrelated(task, onto, &merge::merge(task, own, base)?, &commit.id)
        }
        parents => merge::pick(task, onto, parents.first(), &commit.id),
    }
}
