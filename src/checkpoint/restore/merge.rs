//! For a revert, merges the undo into the text files that have been edited since the later checkpoint. Blocks.

use std::path::PathBuf;

use foldhash::HashMap;

use super::plan::{EditedFile, RestorePlan, RestoreStep};
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::Context;
use crate::checkpoint::lfs::LfsFiles;
use crate::diff::{self, Touching, is_binary};
use crate::disk::ScratchFile;
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::probe::{PathState, Probe};

const MAX_MERGED_BYTES: u64 = 16 << 20;

/// The merged contents, which no checkpoint holds.
pub struct MergedFiles {
    pub files: HashMap<ContentId, PathBuf>,
    _directory: ScratchFile,
}

/// Adds a step for each edited file that merges cleanly, which the plan would otherwise keep. `from` and
/// `to` are the checkpoints' ids.
pub fn merge_edited_files(
    context: &Context<'_>,
    plan: &mut RestorePlan,
    from: &str,
    to: &str,
    lfs: &LfsFiles<'_>,
) -> Result<MergedFiles> {
    let repo = context.repo();
    let kind = repo.hash_kind()?;
    let directory = repo.scratch.directory()?;
    let edited = std::mem::take(&mut plan.edited);
    let wanted = edited.iter().flat_map(|file| [file.before, file.after]).filter_map(PathState::content);
    let contents = ContentReader::gather(context.locked.store, repo, wanted, lfs.files(), context.call)?;
    let mut probe = Probe::new(repo, None, context.call)?;
    let mut files = HashMap::default();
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
        let id_of = |bytes: &[u8]| ContentId::of(kind, bytes).during("write to", directory.path());
        let Some(current) = probe.read(&path, MAX_MERGED_BYTES)? else { continue };
        let old = contents.read(old_id, from, &path)?;
        let later = contents.read(later_id, to, &path)?;
        if id_of(&current)? != id || [&old, &later, &current].iter().any(|bytes| is_binary(bytes)) {
            continue;
        }
        let text = diff::merge(&later, [&current, &old], Touching::Conflict, context.call)?;
        let Some(text) = text else { continue };
        let merged_id = id_of(&text)?;
        let file = directory.path().join(merged_id.to_string());
        std::fs::write(&file, text).during("write", &file)?;
        files.insert(merged_id, file);
        let merged =
            PathState::File { mode: if mode == later_mode { old_mode } else { mode }, id: merged_id };
        plan.kept.remove(&path);
        plan.steps.extend((merged != now).then_some((path, RestoreStep { from: now, to: merged })));
    }
    Ok(MergedFiles { files, _directory: directory })
}
