//! Merges and cherry-picks as objects alone, so that a conflict or a crash leaves no trace in any work tree.

use crate::git::{CommitId, MergedTree, TreeId};
use crate::outcome::{EarlyExit, Outcome, StepResult};
use crate::workspace::task::context::TaskContext;

/// The tree of `other` merged into `onto`. A conflict ends the call.
pub fn merge(task: &TaskContext<'_>, onto: &CommitId, other: &CommitId) -> StepResult<TreeId> {
    merge_as(task, onto, onto, other)
}

/// The tree of `onto` with the changes from `start` to its descendant `end`.
pub fn pick(
    task: &TaskContext<'_>,
    onto: &CommitId,
    start: Option<&CommitId>,
    end: &CommitId,
) -> StepResult<TreeId> {
    // Git 2.39 cannot be told the merge base, so it gets a copy of `onto` whose parent is `start`.
    let grafted = task.git.reparented(&task.tree_of(onto)?, start.as_slice(), task.call)?;
    merge_as(task, onto, &grafted, end)
}

/// As `pick`, from any tree `source`, whether or not `end` descends from it.
pub fn pick_unrelated(
    task: &TaskContext<'_>,
    onto: &CommitId,
    source: &TreeId,
    end: &CommitId,
) -> StepResult<TreeId> {
    let root = task.git.reparented(source, &[], task.call)?;
    let end = task.git.reparented(&task.tree_of(end)?, &[&root], task.call)?;
    pick(task, onto, Some(&root), &end)
}

/// Merges `theirs` into `ours`, which has the files of `onto`.
fn merge_as(
    task: &TaskContext<'_>,
    onto: &CommitId,
    ours: &CommitId,
    theirs: &CommitId,
) -> StepResult<TreeId> {
    let empty_dir = task.project.scratch.directory()?;
    match task.git.merge_tree([ours, theirs], onto, empty_dir.path(), task.call)? {
        MergedTree::Clean(tree) => Ok(tree),
        MergedTree::Conflicts(paths) => {
            Err(EarlyExit::Outcome(Outcome::ConflictWithBase { paths, onto: onto.clone() }))
        }
    }
}
