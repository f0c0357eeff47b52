//! For a revert, merges the undo into the text files that have been edited since the later checkpoint. Blocks.

use super::plan::{EditedFile, RestorePlan, RestoreStep};
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::Context;
use crate::checkpoint::lfs::LfsFiles;
use crate::checkpoint::merged::{MAX_MERGED_BYTES, MergedFiles};
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::probe::{PathState, Probe};

/// Adds a step for each edited file that merges cleanly, which the plan would otherwise keep. `from` and
/// `to` are the checkpoints' ids.
pub fn merge_edited_files(
    context: &Context<'_>,
    plan: &mut RestorePlan,
    [from, to]: [&str; 2],
    lfs: &LfsFiles<'_>,
    merged: &mut MergedFiles,
) -> Result<()> {
    let repo = context.repo();
    let edited = std::mem::take(&mut plan.edited);
    let wanted = edited.iter().flat_map(|file| [file.before, file.after]).filter_map(PathState::content);
    let contents = ContentReader::gather(context, wanted, lfs, merged)?;
    let mut probe = Probe::new(repo, None, context.call)?;
    for EditedFile { path, before, after, now } in edited {
        let (
            PathState::File { mode: old_mode, id: old_id },
            PathState::File { mode: later_mode, id: later_id },
            PathState::File { mode, id },
        ) = (before, after, now)
        else {
            continue;
        };
        if contents.size(old_id)?.max(contents.size(later_id)?) > Some(MAX_MERGED_BYTES) {
            continue;
        }
        let Some(current) = probe.read(&path, MAX_MERGED_BYTES)? else { continue };
        if ContentId::of(id.0.kind(), &current).during("hash", &path.to_path_buf())? != id {
            continue;
        }
        let (old, later) = (contents.read(old_id, from, &path)?, contents.read(later_id, to, &path)?);
        let Some(id) = merged.merge(repo, &later, [&current, &old], context.call)? else { continue };
        let to = PathState::File { mode: if mode == later_mode { old_mode } else { mode }, id };
        plan.kept.remove(&path);
        plan.steps.extend((to != now).then_some((path, RestoreStep { from: now, to })));
    }
    Ok(())
}
