//! Saves what a restore is about to overwrite or delete. Blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::index::IndexPlan;
use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::base::UsualModes;
use crate::checkpoint::budget::{cost, take_largest};
use crate::checkpoint::context::Context;
use crate::checkpoint::lfs::LfsFiles;
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::save::{SaveRequest, save};
use crate::checkpoint::scan::Scan;
use crate::checkpoint::scope::CaptureScope;
use crate::error::Result;
use crate::git::OpenOperation;
use crate::ignore::SavedRules;
use crate::probe::PathState;
use crate::snapshot::SnapshotOptions;
use crate::write::HeadMove;

const BYTES_PER_RECORD: u64 = 2048;

/// Gives up the steps of the largest files, until the store has room to back up the others.
pub fn keep_what_does_not_fit(
    context: &mut Context<'_>,
    plan: &mut RestorePlan,
    lfs: &LfsFiles<'_>,
) -> Result<()> {
    let mut copied = BTreeMap::<_, Vec<_>>::new();
    for (path, step) in &plan.steps {
        if let Some(id) = lfs.refer_to(step.from).content() {
            copied.entry(id.0).or_default().push(path.clone());
        }
    }
    let first_paths: Vec<_> = copied.values().map(|paths| paths[0].clone()).collect();
    let found = context.scanner.look_at(context.engine, &first_paths, 0, context.call)?;
    let mut missing = Vec::new();
    for ((id, paths), found) in copied.into_iter().zip(found) {
        let id = crate::git::ContentId(id);
        if context.locked.store.object_size(id).is_some() {
            context.locked.spared_objects.insert(id);
        } else {
            missing.push((found.size, paths));
        }
    }
    let lists = BYTES_PER_RECORD + plan.steps.keys().map(|path| cost(path, 0)).sum::<u64>();
    let shortfall = context.locked.shortfall(lists + missing.iter().map(|(size, _)| size).sum::<u64>())?;
    for path in
        take_largest(&mut missing, shortfall, |(size, _)| *size).into_iter().flat_map(|(_, paths)| paths)
    {
        plan.give_up(&path, KeptReason::NotCaptured);
    }
    Ok(())
}

/// Saves the plan's paths and no others. The backup has no base commit, so that it depends on none of
/// git's objects.
pub fn back_up(
    context: &mut Context<'_>,
    plan: &mut RestorePlan,
    index: Option<&IndexPlan>,
    lfs: &LfsFiles<'_>,
    (head_move, operation): (&HeadMove, Option<OpenOperation>),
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
    let mut scan =
        Scan { staging, head: head_move.from.clone(), operation, ..Scan::of_files(manifest, sizes) };
    let head_move = (!head_move.is_nothing()).then(|| head_move.clone());
    let label = Some(label.into_bytes().into());
    let backup = save(
        context,
        &mut scan,
        &SaveRequest { label, options, is_backup: true, if_changed: false, is_pinned: false, head_move },
    )?;
    for (path, saved) in scan.manifest.overlay {
        if saved != lfs.refer_to(plan.steps[&path].from) || !saved.is_known() {
            plan.give_up(&path, KeptReason::ChangedSince);
        }
    }
    Ok(backup.id)
}
