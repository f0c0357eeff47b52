//! Where the file system ignores case, deleting `file` also deletes `File`, which must then be written again. Blocks.

use std::path::Path;

use foldhash::HashMap;

use super::plan::{RestorePlan, RestoreStep};
use crate::checkpoint::manifest::Manifest;
use crate::disk::Spellings;
use crate::error::Result;
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;

/// Adds a step for each path of `target` that a deletion would take with it.
pub fn plan_case_renames(plan: &mut RestorePlan, target: &Manifest, root: &Path) -> Result<()> {
    let mut deleted = HashMap::<RepoPathBuf, Vec<RepoPathBuf>>::default();
    for (path, _) in plan.steps.iter().filter(|(_, step)| step.to == PathState::Absent) {
        deleted.entry(path.folded()).or_default().push(path.clone());
    }
    if deleted.is_empty() {
        return Ok(());
    }
    let mut on_disk = Spellings::new(root);
    for twin in target.base.entries.iter().map(|entry| &entry.path).chain(target.overlay.keys()) {
        let Some(spellings) = deleted.get(&twin.folded()) else { continue };
        let Some(wanted) =
            target.recorded(twin).filter(|state| ![PathState::Absent, PathState::Unknown].contains(state))
        else {
            continue;
        };
        for spelling in spellings.iter().filter(|spelling| *spelling != twin) {
            if on_disk.are_one_file(spelling, twin)? {
                plan.steps.insert(twin.clone(), RestoreStep { from: PathState::Absent, to: wanted });
                plan.kept.remove(twin);
                plan.case_renames.insert(twin.clone());
            }
        }
    }
    Ok(())
}
