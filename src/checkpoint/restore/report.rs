//! Reports as kept the ignored and skipped paths, since a restore cannot tell whether they changed. Blocks.

use std::collections::BTreeSet;
use std::path::Path;

use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::bounds::is_version_control_folder;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::error::Result;
use crate::probe::{PathState, Probed};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

/// Reports each path that the checkpoint did not capture, or that is uncaptured `now`. A folder of
/// version control is reported only if it has come or gone.
pub fn report_uncaptured(
    plan: &mut RestorePlan,
    checkpoint: &LoadedCheckpoint,
    now: &BTreeSet<RepoPathBuf>,
    selection: &Selection,
    root: &Path,
) {
    let before: BTreeSet<_> = checkpoint.uncaptured().cloned().collect();
    for path in before.union(now) {
        if !(is_version_control_folder(path) && before.contains(path) && path.on_disk(root).exists()) {
            report(plan, path, checkpoint, selection);
        }
    }
}

/// For a revert, reports the uncaptured paths that came or went between the two checkpoints.
pub fn report_uncaptured_between(
    plan: &mut RestorePlan,
    from: &LoadedCheckpoint,
    to: &LoadedCheckpoint,
    selection: &Selection,
) {
    let before: BTreeSet<_> = from.uncaptured().collect();
    let after: BTreeSet<_> = to.uncaptured().collect();
    let is_in_both =
        |path: &&&RepoPathBuf| [from, to].iter().all(|loaded| loaded.manifest.concerns(path.without_slash()));
    for path in before.symmetric_difference(&after).filter(is_in_both) {
        report(plan, path, from, selection);
    }
}

/// Where only some paths under an uncaptured directory are selected, those are named instead.
fn report(
    plan: &mut RestorePlan,
    uncaptured: &RepoPath,
    checkpoint: &LoadedCheckpoint,
    selection: &Selection,
) {
    let name = uncaptured.without_slash();
    if !selection.contains(name) {
        let inside = selection.paths().filter(|path| path.strip_directory(name).is_some());
        for path in inside.filter(|path| checkpoint.manifest.captured(path).is_none()) {
            plan.kept.entry(path.into()).or_insert(KeptReason::NotCaptured);
        }
    } else if !plan.kept.contains_key(name) {
        plan.kept.insert(uncaptured.to_owned(), KeptReason::NotCaptured);
    }
}

/// The kept paths that were there at the checkpoint, and are not now. `present` are some that are known to be there.
pub fn find_gone(
    context: &mut Context<'_>,
    plan: &RestorePlan,
    checkpoint: &LoadedCheckpoint,
    present: &BTreeSet<RepoPathBuf>,
) -> Result<BTreeSet<RepoPathBuf>> {
    let uncaptured: foldhash::HashSet<_> = checkpoint.uncaptured().collect();
    let was_held = |path| checkpoint.manifest.captured(path).is_some_and(|state| state != PathState::Absent);
    let suspects = plan
        .kept
        .keys()
        .filter(|path| !present.contains(*path) && (uncaptured.contains(path) || was_held(path)));
    let suspects: Vec<_> = suspects.collect();
    let paths: Vec<_> = suspects.iter().map(|path| path.without_slash().into()).collect();
    let found = context.scanner.look_at(context.engine, &paths, 0, context.call)?;
    let is_gone = |(path, found): &(&RepoPathBuf, Probed)| {
        found.is_absent() || (found.state.is_directory() != path.ends_with(b"/") && !found.is_unreadable())
    };
    Ok(suspects.into_iter().zip(found).filter(is_gone).map(|(path, _)| path.clone()).collect())
}
