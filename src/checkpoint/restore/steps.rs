//! Hands a restore's plan to the transaction. Blocks.

use std::io;
use std::path::Path;

use bstr::ByteSlice;

use super::plan::{KeptReason, RestorePlan, RestoreStep};
use crate::call::Call;
use crate::checkpoint::contents::ContentReader;
use crate::disk::{self, Cursor};
use crate::error::{Error, IoContext, Result};
use crate::probe::PathState;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::write::{DirectoryStep, NewDirectory, Slot, Transaction};

/// Why a file could not be prepared.
enum Unprepared {
    /// The system makes no symlinks there.
    Refused,
    Failed(Error),
}

impl From<Error> for Unprepared {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Whether a symlink at `path` to `target` leads to a directory once the plan is carried out.
fn will_be_directory(plan: &RestorePlan, root: &Path, path: &RepoPath, target: &Path) -> bool {
    let in_tree = repo_path::normalize(&path.parent().to_path_lossy().join(target));
    let step = in_tree.and_then(|target| plan.steps.get(&target));
    step.map_or_else(|| disk::link_leads_to_directory(root, path, target), |step| step.to.is_directory())
}

/// Prepares the plan's files. It fails if any content is lost, or the disk is full. A symlink that the system refuses
/// to make is dropped from the plan.
pub fn prepare_files(
    transaction: &mut Transaction<'_>,
    root: &Path,
    plan: &mut RestorePlan,
    (contents, checkpoint): (&ContentReader<'_>, &str),
    call: &Call,
) -> Result<()> {
    let mut tree = Cursor::new(root).during("open", root)?;
    let mut refused = Vec::new();
    for (path, &RestoreStep { from, to }) in plan.steps.iter().filter(|(_, step)| step.concerns_a_file()) {
        let old = if from.is_directory() { PathState::Absent } else { from };
        let Some(id) = to.content() else {
            transaction.delete_file(path, old)?;
            continue;
        };
        let file = &path.on_disk(root);
        let prepare = |slot: &Slot<'_>| {
            if let PathState::File { .. } = to {
                contents.copy(id, slot.create().during("write", file)?, checkpoint, path)?;
            } else {
                let target = contents.read(id, checkpoint, path)?;
                let target = target.to_path_lossy();
                match slot.symlink(&target, || will_be_directory(plan, root, path, &target)) {
                    Err(error)
                        if disk::is_forbidden(&error) || error.kind() == io::ErrorKind::Unsupported =>
                    {
                        return Err(Unprepared::Refused);
                    }
                    made => made.during("write", file)?,
                }
            }
            // The file gets the owner of what it replaces, or the directory's.
            let replaced = tree.locate(path).and_then(|(directory, name)| directory.symlink_metadata(name));
            slot.copy_owner(&replaced.or_else(|_| slot.parent.dir_metadata()).during("write", file)?);
            if let PathState::File { mode, .. } = to {
                if matches!(old, PathState::File { .. }) {
                    slot.copy_acl(&mut tree, path);
                }
                slot.set_mode(mode).during("write", file)?;
            }
            Ok(())
        };
        match transaction.write_file(path, old, prepare, call) {
            Ok(_) => {}
            Err(Unprepared::Refused) => refused.push(path.clone()),
            Err(Unprepared::Failed(error)) => return Err(error),
        }
    }
    for path in refused {
        plan.give_up(&path, KeptReason::Blocked);
    }
    Ok(())
}

pub fn directory_steps(plan: &RestorePlan) -> Vec<DirectoryStep> {
    let steps = plan.steps.iter().filter(|(_, step)| step.from.is_directory() || step.to.is_directory());
    let describe = |(path, step): (&RepoPathBuf, &RestoreStep)| DirectoryStep {
        path: path.clone(),
        old: step.from.directory_mode(),
        new: step.to.directory_mode().map_or(NewDirectory::Absent, NewDirectory::Mode),
    };
    steps.map(describe).collect()
}
