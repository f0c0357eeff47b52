//! A file's diff, in the shape that JavaScript gets.

use serde::Serialize;

use super::file_pair::FilePair;

use crate::patch::WrittenHunk;
use crate::repo_path::RepoPathBuf;
use crate::status::{FileChange, FileEvent, LineCounts};
use crate::text::Text;
use crate::wire::{BYTES_PER_LINE, Reply};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    #[serde(flatten)]
    pub(super) change: FileEvent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) original_path: Option<RepoPathBuf>,
    pub(super) lines: LineCounts,
    #[serde(flatten)]
    pub(super) patches: Patches,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Patches {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hunks: Option<Vec<WrittenHunk>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub too_large: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl Patches {
    pub fn too_large() -> Self {
        Self { too_large: true, ..Self::default() }
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.patch.iter().chain(self.hunks.iter().flatten().map(|hunk| &hunk.patch))
    }

    pub fn len(&self) -> usize {
        self.texts().map(|patch| patch.len()).sum()
    }

    /// About the most that the patches take as JSON, where a control character or a stray byte takes six.
    pub fn bytes_in_reply(&self) -> usize {
        let escaped = |patch: &Text| patch.iter().filter(|byte| !(b' '..=b'~').contains(byte)).count();
        self.texts().map(|patch| patch.len() + 5 * escaped(patch)).sum()
    }
}

impl FileDiff {
    pub(super) fn withheld(change: &FilePair, lines: LineCounts) -> Self {
        let event = FileChange::between(change.before.is_some(), change.after.is_some());
        Self {
            change: FileEvent { path: change.path.clone(), event },
            original_path: None,
            lines,
            patches: Patches { withheld: true, ..Patches::default() },
        }
    }

    /// Long patches follow the list in pieces, so that JavaScript can yield between them.
    pub fn reply(mut diffs: Vec<Self>) -> Reply {
        let mut long = Vec::new();
        for (position, Self { patches, .. }) in diffs.iter_mut().enumerate() {
            if patches.len() > BYTES_PER_LINE {
                let patch = patches.patch.as_mut().map(std::mem::take);
                long.push((position, patch, patches.hunks.take()));
            }
        }
        let mut reply = Reply::list(&diffs);
        for (position, patch, hunks) in long {
            reply = reply.extend_text(&(position, "patch"), &patch.unwrap_or_default());
            let Some(mut hunks) = hunks else { continue };
            let long_hunks =
                hunks.iter_mut().enumerate().filter(|(_, hunk)| hunk.patch.len() > BYTES_PER_LINE);
            let texts: Vec<_> = long_hunks.map(|(at, hunk)| (at, std::mem::take(&mut hunk.patch))).collect();
            reply = reply.extend(&(position, "hunks"), &hunks);
            for (at, text) in texts {
                reply = reply.extend_text(&(position, "hunks", at, "patch"), &text);
            }
        }
        reply
    }
}
