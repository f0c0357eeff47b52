//! Puts files back: plan, prepare the new files, back up the old ones, and only then touch the work tree. Blocks.

mod index;
mod merge;
mod moved;
mod obstacles;
mod plan;
mod report;
mod spelling;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::index::{IndexPlan, plan_index};
use self::merge::merge_edited_files;
use self::moved::spare_moved_files;
use self::obstacles::avoid_obstacles;
use self::plan::{KeptReason, RestorePlan};
use self::report::{report_uncaptured, report_uncaptured_between};
use self::spelling::respell;
use self::steps::{directory_steps, prepare_files};
use super::base::UsualModes;
use super::contents::ContentReader;
use super::context::{Context, LoadedCheckpoint};
use super::current::CurrentTree;
use super::lfs::LfsFiles;
use super::manifest::Manifest;
use super::save::{SaveRequest, save};
use super::scan::Scan;
use super::scope::CaptureScope;
use crate::repo_path::RepoPath;

use super::widen::widen;
use crate::error::Result;
use crate::git::Head;
use crate::ignore::SavedRules;
use crate::probe::PathState;
use crate::snapshot::SnapshotOptions;
use crate::status::Selection;
use crate::text::Text;
use crate::wire::Reply;
use crate::write::{Transaction, WriteTurn};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreOptions {
    paths: Option<Vec<Text>>,
    dry_run: Option<bool>,
    index: Option<bool>,
    merge: Option<bool>,
}

impl RestoreOptions {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }
}

pub struct Restored {
    /// The id of the checkpoint that undoes this restore. `None` after a dry run.
    pub(super) backup: Option<String>,
    pub(super) plan: RestorePlan,
}

impl Restored {
    pub fn reply(&self) -> Reply {
        #[derive(Serialize)]
        struct RestoreSummary<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            backup: Option<&'a String>,
        }
        #[derive(Serialize)]
        struct KeptPath<'a> {
            path: &'a RepoPath,
            reason: KeptReason,
        }
        let files = self.plan.steps.iter().filter(|(_, step)| step.concerns_a_file());
        let [written, deleted] = [true, false].map(|arrives| {
            files
                .clone()
                .filter(|(_, step)| step.to.content().is_some() == arrives)
                .map(|(path, _)| path)
                .collect::<Vec<_>>()
        });
        let kept: Vec<_> =
            self.plan.kept.iter().map(|(path, reason)| KeptPath { path, reason: *reason }).collect();
        Reply::new(&RestoreSummary { backup: self.backup.as_ref() })
            .extend(&["written"], &written)
            .extend(&["deleted"], &deleted)
            .extend(&["kept"], &kept)
    }
}

/// With `until`, only what changed from `id` to that checkpoint is undone. Without a `turn` it is a dry run.
pub fn restore(
    context: &mut Context<'_>,
    id: &str,
    until: Option<&str>,
    options: &RestoreOptions,
    turn: Option<WriteTurn>,
) -> Result<Restored> {
    let repo = context.repo();
    let call = context.call;
    let selection = Selection::within(&repo.root, options.paths.as_deref())?;
    let transaction = turn.map(|turn| Transaction::begin(repo, turn, call)).transpose();
    let transaction = transaction.map_err(|error| error.into_error(repo))?;
    let mut target = context.load_own(id)?;
    let mut until = until.map(|until| context.load_own(until)).transpose()?;
    let mut lfs = LfsFiles::new(repo, call);
    let (mut plan, head) = plan_files(context, &mut target, until.as_mut(), &selection, &mut lfs)?;
    let merged = match until.as_ref().filter(|_| options.merge == Some(true)) {
        Some(until) => Some(merge_edited_files(context, &mut plan, id, &until.record.checkpoint.id, &lfs)?),
        None => None,
    };
    avoid_obstacles(&mut plan, repo, call)?;
    let index = match options.index {
        Some(true) => plan_index(context, &target, until.as_ref(), &selection, &mut plan)?,
        _ => None,
    };

    let wanted = plan.steps.values().filter_map(|step| step.to.content());
    let wanted = wanted.chain(index.iter().flat_map(IndexPlan::lost_blobs));
    let mut elsewhere = lfs.files();
    elsewhere.extend(merged.iter().flat_map(|merged| merged.files.clone()));
    let contents = ContentReader::gather(context.locked.store, repo, wanted, elsewhere, call)?;
    let Some(mut transaction) = transaction else {
        for (path, step) in &plan.steps {
            step.to.content().map_or(Ok(()), |content| contents.copy(content, std::io::sink(), id, path))?;
        }
        return Ok(Restored { backup: None, plan });
    };
    if let Some(index) = &index {
        index.store_lost_blobs(repo, &contents, id, call)?;
    }
    prepare_files(&mut transaction, &repo.root, &mut plan, (&contents, id), call)?;
    drop(contents);

    context.locked.spared_checkpoints = [Some(&target), until.as_ref()]
        .into_iter()
        .flatten()
        .map(|loaded| loaded.record.checkpoint.id.clone())
        .collect();
    if target.record.is_backup {
        lfs.look_up(
            plan.steps.iter().filter(|(_, step)| step.from.content().is_some()).map(|(path, _)| path),
        )?;
    }
    // The lock comes first, so that a restore which cannot have it leaves no backup.
    if index.as_ref().is_some_and(|index| !index.edit.changes.is_empty()) {
        transaction.lock_index(call).map_err(|error| error.into_error(repo))?;
    }
    let backup = back_up(context, &mut plan, index.as_ref(), &lfs, head, format!("Before restoring {id}"))?;
    transaction.retain_files(|path| plan.steps.contains_key(path));
    transaction.change_directories(directory_steps(&plan));
    transaction.edit_index(index.map(|index| index.edit).unwrap_or_default());
    let left_out = transaction.run_what_fits(call).map_err(|error| error.into_error(repo))?;
    for (path, obstacle) in left_out.files {
        plan.give_up(&path, obstacle.into());
    }
    plan.kept.extend(left_out.entries.into_iter().map(|(path, obstacle)| (path, obstacle.into())));
    Ok(Restored { backup: Some(backup), plan })
}

/// Plans the restore or the revert. The plan may still have steps that something on disk stands in the way of.
fn plan_files(
    context: &mut Context<'_>,
    target: &mut LoadedCheckpoint,
    mut until: Option<&mut LoadedCheckpoint>,
    selection: &Selection,
    lfs: &mut LfsFiles<'_>,
) -> Result<(RestorePlan, Head)> {
    let repo = context.repo();
    let mut scan = context.scan_like(&until.as_deref().unwrap_or(target).record, selection)?;
    let mut manifests = vec![&mut target.manifest, &mut scan.manifest];
    manifests.extend(until.as_mut().map(|until| &mut until.manifest));
    let lost = lfs.resolve_differing(&mut manifests, selection)?;

    let checkpoints: Vec<&LoadedCheckpoint> =
        [Some(&*target), until.as_deref()].into_iter().flatten().collect();
    let uncaptured = widen(context, &mut scan, &checkpoints, selection, until.is_none())?;
    let mut current = CurrentTree::new(&scan.manifest, context.scanner.probe(repo, context.call)?);
    let mut plan = match &until {
        Some(until) => RestorePlan::revert(&target.manifest, &until.manifest, &mut current, selection)?,
        None => RestorePlan::restore(&target.manifest, &mut current, selection)?,
    };
    plan.kept.extend(lost.into_iter().map(|path| (path, KeptReason::NotCaptured)));
    let made = context.locked.store.time_of(&target.record);
    spare_moved_files(&mut plan, target, made, &repo.root, context.call)?;
    respell(&mut plan, &target.manifest, &repo.root)?;
    for step in plan.steps.values_mut() {
        step.to = lfs.resolve(step.to)?;
    }
    plan.add_parents(&target.manifest, &mut current)?;
    match &until {
        Some(until) => report_uncaptured_between(&mut plan, target, until, selection),
        None => report_uncaptured(&mut plan, target, &uncaptured, selection),
    }
    Ok((plan, scan.head))
}

/// Saves the plan's paths and no others. The backup has no base commit, so that it depends on none of
/// git's objects.
fn back_up(
    context: &mut Context<'_>,
    plan: &mut RestorePlan,
    index: Option<&IndexPlan>,
    lfs: &LfsFiles<'_>,
    head: Head,
    label: String,
) -> Result<String> {
    let paths: Vec<_> = plan.steps.keys().filter(|path| !plan.respelled.contains(*path)).cloned().collect();
    let found = context.scanner.read_anew(context.engine, &paths, context.call)?;
    let mut overlay: BTreeMap<_, _> =
        plan.steps.keys().map(|path| (path.clone(), PathState::Absent)).collect();
    let mut sizes = HashMap::default();
    for (path, found) in paths.into_iter().zip(found) {
        overlay.insert(path, lfs.refer_to(found.state));
        sizes.extend(found.state.content().map(|id| (id, found.size)));
    }
    let options = SnapshotOptions::of_nothing();
    let scope = CaptureScope::new(&options, &[], SavedRules::default(), Arc::default());
    let manifest = Manifest { base: Arc::default(), usual: UsualModes::default(), overlay, scope };
    let staging = index.map(IndexPlan::replaced);
    let mut scan = Scan { manifest, sizes, staging, head, skipped: Vec::new(), warnings: Vec::new() };
    let label = Some(label.into_bytes().into());
    let backup =
        save(context, &mut scan, &SaveRequest { label, options, is_backup: true, if_changed: false })?;
    for (path, saved) in scan.manifest.overlay {
        if saved != lfs.refer_to(plan.steps[&path].from) || !saved.is_known() {
            plan.give_up(&path, KeptReason::ChangedSince);
        }
    }
    Ok(backup.id)
}
