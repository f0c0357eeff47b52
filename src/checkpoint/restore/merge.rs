//! Undoes a turn's lines in the text files that have been edited since. Blocks.

use std::path::PathBuf;

use foldhash::HashMap;

use super::plan::{Edited, Plan, Step};
use crate::checkpoint::contents::Contents;
use crate::checkpoint::job::Job;
use crate::checkpoint::lfs::LfsFiles;
use crate::diff::{self, Touching, is_binary};
use crate::disk::ScratchFile;
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::probe::{PathState, Probe};

const MAX_MERGED_BYTES: u64 = 16 << 20;

/// The merged contents, which no checkpoint holds.
pub struct Merged {
    pub files: HashMap<ContentId, PathBuf>,
    _directory: ScratchFile,
}

impl Job<'_> {
    /// Turns each edited file that merges cleanly from a path that is kept into a step. `from` and `to` are ids.
    pub fn merge(&self, plan: &mut Plan, from: &str, to: &str, lfs: &LfsFiles<'_>) -> Result<Merged> {
        let worktree = self.worktree();
        let kind = worktree.hash_kind()?;
        let directory = worktree.scratch.directory()?;
        let edited = std::mem::take(&mut plan.edited);
        let wanted = edited.iter().flat_map(|file| [file.before, file.after]).filter_map(PathState::content);
        let contents = Contents::gather(self.session.store, worktree, wanted, lfs.files(), self.call)?;
        let mut probe = Probe::new(worktree, None, self.call)?;
        let mut files = HashMap::default();
        for Edited { path, before, after, now } in edited {
            let (
                PathState::File { mode: old_mode, id: old_id },
                PathState::File { mode: turn_mode, id: turn_id },
                PathState::File { mode, id },
            ) = (before, after, now)
            else {
                continue;
            };
            if contents.size(old_id)?.max(contents.size(turn_id)?) > Some(MAX_MERGED_BYTES) {
                continue;
            }
            let id_of = |bytes: &[u8]| ContentId::of(kind, bytes).during("write to", directory.path());
            let Some(current) = probe.read(&path, MAX_MERGED_BYTES)? else { continue };
            let old = contents.read(old_id, from, &path)?;
            let turn = contents.read(turn_id, to, &path)?;
            if id_of(&current)? != id || [&old, &turn, &current].iter().any(|bytes| is_binary(bytes)) {
                continue;
            }
            let text = diff::merge(&turn, [&current, &old], Touching::Conflict, worktree, self.call)?;
            let Some(text) = text else { continue };
            let merged_id = id_of(&text)?;
            let file = directory.path().join(merged_id.to_string());
            std::fs::write(&file, text).during("write", &file)?;
            files.insert(merged_id, file);
            let merged =
                PathState::File { mode: if mode == turn_mode { old_mode } else { mode }, id: merged_id };
            plan.kept.remove(&path);
            plan.steps.extend((merged != now).then_some((path, Step { from: now, to: merged })));
        }
        Ok(Merged { files, _directory: directory })
    }
}
