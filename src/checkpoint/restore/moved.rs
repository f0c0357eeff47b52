//! Keeps a restore from deleting an ignored or skipped file that the turn has only moved. Blocks.
//!
//! No checkpoint holds such a file, and a backup makes room for newer ones in time.

use std::cell::LazyCell;
use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use foldhash::HashSet;

use super::plan::{Kept, Plan};
use crate::call::Call;
use crate::checkpoint::job::Loaded;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::path;
use crate::probe::PathState;

impl Plan {
    /// Gives up the deletion of each file that was there at `made`, the checkpoint's time, and that it does not hold.
    pub fn spare_moved_files(
        &mut self,
        then: &Loaded,
        made: SystemTime,
        root: &Path,
        call: &Call,
    ) -> Result<()> {
        let uncaptured = || then.uncaptured().map(|path| path::without_slash(path));
        if uncaptured().all(|path| path::split(path).1 == b".git") {
            return Ok(());
        }
        let picture = &then.picture;
        let held: HashSet<_> = picture.overlay.values().filter_map(|state| state.content()).collect();
        let lost_names: LazyCell<HashSet<_>, _> = LazyCell::new(|| {
            let lost = uncaptured().filter(|path| path::on_disk(root, path).symlink_metadata().is_err());
            lost.map(|path| path::split(path).1).collect()
        });
        let mut moved = Vec::new();
        for (path, step) in self.steps.iter().filter(|(_, step)| step.to == PathState::Absent) {
            if step.from.content().is_none_or(|id| held.contains(&id) || picture.base.holds(path, id)) {
                continue;
            }
            call.check()?;
            let file = path::on_disk(root, path);
            let Some(metadata) = disk::if_reachable(file.symlink_metadata()).during("look at", &file)? else {
                continue;
            };
            let has_lost_name = || path.split(|byte| *byte == b'/').any(|name| lost_names.contains(name));
            // A captured file that was moved and then edited is old too, and only its name tells it from these.
            let is_moved = match metadata.created() {
                Ok(born) if born < made && is_untouched_only_copy(&metadata, made) => true,
                Ok(born) if born > made => false,
                Ok(_) => has_lost_name(),
                // Without a time of birth, an old file may be one that was lost under another name.
                Err(_) => {
                    has_lost_name() || (!lost_names.is_empty() && is_untouched_only_copy(&metadata, made))
                }
            };
            moved.extend(is_moved.then(|| path.clone()));
        }
        for path in moved {
            self.give_up(&path, Kept::NotCaptured);
        }
        Ok(())
    }
}

/// A package manager links old files from its cache, where they stay.
fn is_untouched_only_copy(metadata: &Metadata, since: SystemTime) -> bool {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(metadata) > 1 {
        return false;
    }
    metadata.modified().is_ok_and(|modified| modified < since)
}
