//! Plans what a restore or a revert does to the files, from the checkpoints and a scan. Blocks.

use std::collections::BTreeSet;

use super::moved::spare_moved_files;
use super::plan::{KeptReason, RestorePlan};
use super::report::{report_uncaptured, report_uncaptured_between};
use super::spelling::plan_case_renames;
use crate::checkpoint::arrivals::{Brought, TurnEnd, add_arrivals, busy_repositories};
use crate::checkpoint::bounds::is_version_control_folder;
use crate::checkpoint::closed_folders::ClosedFolders;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::checkpoint::current::CurrentTree;
use crate::checkpoint::lfs::LfsFiles;
use crate::checkpoint::scan::Scan;
use crate::checkpoint::skipped_paths::add_skipped_paths;
use crate::error::Result;
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;
use crate::write::HeadMove;

/// Also gives the paths that are there now and are not captured. The plan may still have steps that something on disk
/// stands in the way of.
pub fn plan_files(
    context: &mut Context<'_>,
    (target, mut until): (&mut LoadedCheckpoint, Option<&mut LoadedCheckpoint>),
    scan: &mut Scan,
    head_move: &HeadMove,
    selection: &Selection,
    lfs: &mut LfsFiles<'_>,
) -> Result<(RestorePlan, Brought, BTreeSet<RepoPathBuf>)> {
    let repo = context.repo();
    let mut end = until.as_deref().map_or_else(|| TurnEnd::now(scan), TurnEnd::at);
    if !head_move.is_nothing() {
        let was_away = head_move.from.branch != head_move.to.branch;
        end = TurnEnd { head: &head_move.to, operation: None, was_away, ..end };
    }
    let mut brought = add_arrivals(context, target, &end, selection, lfs)?;
    // An operation that stays open and has gone on to another commit needs the files that it has staged for that.
    if scan.operation != head_move.ends
        && scan.head != target.record.checkpoint.head
        && !target.record.is_backup
    {
        let staged = scan.staging.iter().flat_map(|staging| staging.keys());
        let differs = |path: &&RepoPathBuf| target.manifest.recorded(path) != scan.manifest.recorded(path);
        brought.entangled.extend(staged.filter(|path| selection.contains(path)).filter(differs).cloned());
    }
    for path in &brought.entangled {
        target
            .manifest
            .overlay
            .insert(path.clone(), end.manifest.recorded(path).unwrap_or(PathState::Absent));
    }
    let mut manifests = vec![&mut target.manifest, &mut scan.manifest];
    manifests.extend(until.as_mut().map(|until| &mut until.manifest));
    let lost = lfs.resolve_differing(&mut manifests, selection)?;
    let uncaptured =
        add_skipped_paths(context, scan, until.as_deref().unwrap_or(target), selection, until.is_none())?;

    let mut current = CurrentTree::new(&scan.manifest, context.scanner.probe(repo, context.call)?);
    let mut plan = match &until {
        Some(until) => RestorePlan::revert(&target.manifest, &until.manifest, &mut current, selection)?,
        None => RestorePlan::restore(&target.manifest, &mut current, selection)?,
    };
    stay_out_of_closed_folders(&mut plan, ClosedFolders::new(repo, target));
    for root in busy_repositories(repo, &target.manifest)? {
        if plan.steps.extract_if(.., |path, _| path.strip_directory(&root).is_some()).count() > 0 {
            plan.kept.insert(root.as_prefix(), KeptReason::Blocked);
        }
    }
    plan.kept.extend(lost.into_iter().map(|path| (path, KeptReason::NotCaptured)));
    plan.kept.extend(brought.entangled.iter().map(|path| (path.clone(), KeptReason::ChangedSince)));
    drop(current);
    spare_secrets(&mut plan, target, scan);
    spare_moved_files(context, &mut plan, target)?;
    plan_case_renames(&mut plan, &target.manifest, &repo.root)?;
    for step in plan.steps.values_mut() {
        step.to = lfs.resolve(step.to)?;
    }
    let mut current = CurrentTree::new(&scan.manifest, context.scanner.probe(repo, context.call)?);
    plan.add_parents(&target.manifest, &mut current)?;
    match &until {
        Some(until) => report_uncaptured_between(&mut plan, target, until, selection),
        None => report_uncaptured(&mut plan, target, &uncaptured, selection, &repo.root),
    }
    Ok((plan, brought, uncaptured))
}

/// A dependency folder is reported as one path.
fn stay_out_of_closed_folders(plan: &mut RestorePlan, mut closed: ClosedFolders<'_>) {
    let mut folders = BTreeSet::new();
    let mut is_open = |path: &RepoPathBuf, is_directory: bool| {
        let folder = closed.around(path, is_directory);
        folders.extend(folder.filter(|it| !is_version_control_folder(it)).map(RepoPath::as_prefix));
        folder.is_none()
    };
    plan.steps.retain(|path, step| is_open(path, step.from.is_directory() || step.to.is_directory()));
    plan.kept.retain(|path, _| is_open(path, false));
    plan.edited.retain(|file| is_open(&file.path, false));
    plan.kept.extend(folders.into_iter().map(|folder| (folder, KeptReason::NotCaptured)));
}

/// Keeps each new secret file that git now ignores, and each `.env` that a checkpoint before version 3 never held.
fn spare_secrets(plan: &mut RestorePlan, target: &LoadedCheckpoint, scan: &Scan) {
    let never_held = plan.steps.keys().filter(|path| target.record.version < 3 && path.name() == b".env");
    let is_deleted = |path: &&RepoPathBuf| {
        plan.steps.get(*path).is_some_and(|step| step.to == PathState::Absent && !step.from.is_directory())
    };
    let secrets: Vec<_> = scan.ignored_secrets.iter().chain(never_held).filter(is_deleted).cloned().collect();
    for path in secrets.iter().filter(|_| !target.record.is_backup) {
        plan.give_up(path, KeptReason::NotCaptured);
    }
}
