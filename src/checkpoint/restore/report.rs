//! Reports as kept the ignored and skipped paths, since a restore cannot tell whether they changed. Pure.

use std::collections::BTreeSet;

use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::context::LoadedCheckpoint;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

fn is_dot_git(path: &RepoPath) -> bool {
    path.without_slash().name() == b".git"
}

/// Reports each path that the checkpoint did not capture, or that is uncaptured `now`. A repository's
/// `.git` is reported only if it has come or gone.
pub fn report_uncaptured(
    plan: &mut RestorePlan,
    checkpoint: &LoadedCheckpoint,
    now: &BTreeSet<RepoPathBuf>,
    selection: &Selection,
) {
    let before: BTreeSet<_> = checkpoint.uncaptured().cloned().collect();
    for path in before.union(now) {
        if !(is_dot_git(path) && before.contains(path) && now.contains(path)) {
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
