//! `task.commit()`: commits everything in the worktree.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::context::TaskContext;
use super::recover;
use crate::commit::{Committer, Made, submodule_warnings};
use crate::error::Result;
use crate::git::{Mode, check_message};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::repo_path::{self, RepoPathBuf};
use crate::status::{IgnoreSubmodules, Selection};
use crate::text::Text;
use crate::workspace::submodules::drift::{self, Drift};
use crate::workspace::worktree::{hooks, status};

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    exclude: Option<Vec<Text>>,
}

pub fn commit(task: &mut TaskContext<'_>, options: &CommitOptions) -> StepResult<Outcome> {
    check_message("message", &options.message)?;
    let excluded = options.exclude.iter().flatten().map(|path| repo_path::within(&task.dir(), path));
    let excluded = Selection::exactly(excluded.collect::<Result<Vec<_>>>()?);
    recover::recover(task)?;
    task.idle_tip()?;
    let engine = status::engine(&task.git, task.call)?;
    let mut committer = Committer::begin(&engine, task.call)?;
    // The wait for the lock may have outlasted a switch or the start of a merge.
    task.idle_tip()?;
    // Conflicts can outlive an operation, as after a `stash pop`. Staging them would commit the conflict markers.
    let unmerged = committer.unmerged_paths()?;
    if !unmerged.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, unmerged));
    }
    let mut entries =
        committer.read_disk(&Selection::everything(), &excluded, IgnoreSubmodules::Dirty)?.entries;
    let unstaged = committer.staged().iter().filter(|change| excluded.contains(&change.path));
    entries.extend(unstaged.map(|change| (change.path.clone(), change.before.if_present().into())));
    committer.take_whole(entries)?;
    let mut with_work_inside = sort_out_pointers(task, &mut committer)?;
    let links = committer.links_to_nowhere()?;
    if !links.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::NestedRepository, links));
    }
    let left_out = committer.left_out();
    for submodule in committer.submodules()? {
        if !excluded.contains(&submodule) && drift::has_work_inside(task, &submodule)? {
            with_work_inside.insert(submodule);
        }
    }
    let made = if committer.has_changes() {
        committer.commit(&options.message)?
    } else {
        committer.stage_only().map(|()| None)?
    };
    match made {
        Some(Made { commit, warnings }) => {
            let warnings = submodule_warnings(&with_work_inside)
                .into_iter()
                .chain(warnings)
                .chain(hooks::missing_hooks(task));
            Ok(Outcome::Committed { commit, warnings: warnings.collect(), left_out })
        }
        None if with_work_inside.is_empty() => Ok(Outcome::Clean { left_out }),
        None => Err(EarlyExit::blocked(BlockReason::LocalChanges, with_work_inside.into_iter().collect())),
    }
}

/// Leaves out each submodule pointer that would move only because its checkout is out of date. Gives those of them
/// with work that the commit cannot hold.
fn sort_out_pointers(task: &TaskContext<'_>, committer: &mut Committer<'_>) -> Result<BTreeSet<RepoPathBuf>> {
    let mut with_work_inside = BTreeSet::new();
    let mut unmoved = Vec::new();
    for (path, [before, after]) in committer.changes()? {
        let Some(after) = after.filter(|after| after.mode == Mode::GITLINK) else { continue };
        let stays_out = match before {
            Some(before) if before.mode == Mode::GITLINK => {
                let drift = drift::drift_of(task, &path, before.id, Some(after.id))?;
                with_work_inside.extend((drift == Some(Drift::Diverged)).then(|| path.clone()));
                matches!(drift, Some(Drift::Stale | Drift::Diverged))
            }
            None if drift::is_left_over(task, &path)? => {
                with_work_inside.extend(drift::has_work_inside(task, &path)?.then(|| path.clone()));
                true
            }
            _ => false,
        };
        unmoved.extend(stays_out.then_some((path, before.into())));
    }
    committer.take_whole(unmoved).map(|()| with_work_inside)
}
