//! Saves what a restore is about to overwrite or delete. Blocks.

use std::collections::BTreeMap;

use super::index::IndexPlan;
use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::backup::{Backup, BackupRequest, save_backup};
use crate::checkpoint::budget::{cost, take_largest};
use crate::checkpoint::context::Context;
use crate::checkpoint::lfs::LfsFiles;
use crate::error::Result;
use crate::git::OpenOperation;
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

/// Saves the plan's paths, and gives up each that has changed since it was planned.
pub fn back_up(
    context: &mut Context<'_>,
    plan: &mut RestorePlan,
    index: Option<&IndexPlan>,
    lfs: &LfsFiles<'_>,
    (head_move, operation): (&HeadMove, Option<OpenOperation>),
    label: String,
) -> Result<String> {
    let paths = plan.steps.keys().filter(|path| !plan.case_renames.contains(*path)).cloned().collect();
    let absent = plan.steps.keys().filter(|path| plan.case_renames.contains(*path)).cloned().collect();
    let staging = index.map(IndexPlan::replaced);
    let request = BackupRequest { paths, absent, staging, head_move: head_move.clone(), operation, label };
    let Backup { id, files } = save_backup(context, request, lfs)?;
    for (path, saved) in files {
        if saved != lfs.refer_to(plan.steps[&path].from) || !saved.is_known() {
            plan.give_up(&path, KeptReason::ChangedSince);
        }
    }
    Ok(id)
}
