//! Keeps a restore from deleting an ignored or skipped file that has only been moved since the checkpoint. Blocks.
//!
//! No checkpoint holds such a file. The backup would, but it is evicted in time, and the file would then be lost.

use std::cell::LazyCell;
use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use foldhash::HashSet;

use super::plan::{KeptReason, RestorePlan};
use crate::call::Call;
use crate::checkpoint::context::LoadedCheckpoint;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::probe::PathState;
use crate::repo_path::RepoPath;

/// Gives up the deletion of each file that existed at `made`, the checkpoint's time, but that the
/// checkpoint does not hold.
pub fn spare_moved_files(
    plan: &mut RestorePlan,
    checkpoint: &LoadedCheckpoint,
    made: SystemTime,
    root: &Path,
    call: &Call,
) -> Result<()> {
    let uncaptured = || checkpoint.uncaptured().map(|path| path.without_slash());
    if uncaptured().all(|path| path.name() == b".git") {
        return Ok(());
    }
    let manifest = &checkpoint.manifest;
    let held: HashSet<_> = manifest.overlay.values().filter_map(|state| state.content()).collect();
    let lost_names: LazyCell<HashSet<_>, _> = LazyCell::new(|| {
        let lost = uncaptured().filter(|path| path.on_disk(root).symlink_metadata().is_err());
        lost.map(RepoPath::name).collect()
    });
    let mut moved = Vec::new();
    for (path, step) in plan.steps.iter().filter(|(_, step)| step.to == PathState::Absent) {
        if step.from.content().is_none_or(|id| held.contains(&id) || manifest.base.holds(path, id)) {
            continue;
        }
        call.check()?;
        let file = path.on_disk(root);
        let Some(metadata) = disk::if_reachable(file.symlink_metadata()).during("look at", &file)? else {
            continue;
        };
        let has_lost_name = || path.split(|byte| *byte == b'/').any(|name| lost_names.contains(name));
        // A captured file that was moved and then edited is old too, so an edited file is spared only if
        // it has a lost path's name.
        let is_moved = match metadata.created() {
            Ok(born) if born < made && is_untouched_only_copy(&metadata, made) => true,
            Ok(born) if born > made => false,
            Ok(_) => has_lost_name(),
            // Without a time of birth, an old file may be one that was lost under another name.
            Err(_) => has_lost_name() || (!lost_names.is_empty() && is_untouched_only_copy(&metadata, made)),
        };
        moved.extend(is_moved.then(|| path.clone()));
    }
    for path in moved {
        plan.give_up(&path, KeptReason::NotCaptured);
    }
    Ok(())
}

/// Whether the file is unmodified and has no other link. A package manager links old files from its cache,
/// where a copy stays.
fn is_untouched_only_copy(metadata: &Metadata, since: SystemTime) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(metadata) > 1 {
        return false;
    }
    metadata.modified().is_ok_and(|modified| modified < since)
}
