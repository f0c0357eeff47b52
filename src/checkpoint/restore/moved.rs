//! Keeps a restore from deleting an ignored or skipped file that has only been moved since the checkpoint. Blocks.
//!
//! No checkpoint holds such a file. The backup would, but it is evicted in time, and the file would then be lost.

use std::cmp::Ordering;

use foldhash::HashSet;

use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::bounds::is_version_control_folder;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::checkpoint::scan::Inode;
use crate::checkpoint::store::read_inodes;
use crate::disk::{self, Stat};
use crate::error::{IoContext, Result};
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;

/// Gives up the deletion of each file that has the inode of an uncaptured one, or lies in a directory that has.
pub fn spare_moved_files(
    context: &Context<'_>,
    plan: &mut RestorePlan,
    checkpoint: &LoadedCheckpoint,
) -> Result<()> {
    let LoadedCheckpoint { record, manifest } = checkpoint;
    if checkpoint.uncaptured().all(|path| is_version_control_folder(path))
        || plan.steps.values().all(|step| step.to != PathState::Absent)
    {
        return Ok(());
    }
    let inodes = read_inodes(context.locked.store, record)?;
    let made = context.locked.store.time_of(record);
    let held: HashSet<_> = manifest.overlay.values().filter_map(|state| state.content()).collect();
    let mut moved = HashSet::<RepoPathBuf>::default();
    for (path, step) in plan.steps.iter().filter(|(_, step)| step.to == PathState::Absent) {
        context.call.check()?;
        let is_held =
            step.from.content().is_some_and(|id| held.contains(&id) || manifest.base.holds(path, id));
        let file = path.on_disk(&context.repo().root);
        let Some(stat) = disk::if_reachable(Stat::of(&file)).during("look at", &file)? else { continue };
        let recorded = &inodes[inodes.partition_point(|inode| inode.0 < stat.inode)..];
        let recorded = &recorded[..recorded.partition_point(|inode| inode.0 == stat.inode)];
        // A checkpoint before version 3 has no inodes, so any file that it did not hold may be one.
        let may_be_moved = !recorded.is_empty() || (record.version < 3 && !stat.kind.is_directory());
        // A file system gives a deleted file's inode to a new one.
        let is_older =
            || match file.symlink_metadata().and_then(|found| found.created()).map(|born| born.cmp(&made)) {
                Ok(Ordering::Equal) => recorded.contains(&Inode(stat.inode, Some(stat.size))),
                Ok(order) => order.is_lt(),
                Err(_) => !recorded.is_empty(),
            };
        let is_only_copy = stat.kind.is_directory() || !stat.has_other_names;
        if !is_held && (moved.contains(path.parent()) || (may_be_moved && is_only_copy && is_older())) {
            moved.insert(path.clone());
        }
    }
    for path in moved {
        plan.give_up(&path, KeptReason::NotCaptured);
    }
    Ok(())
}
