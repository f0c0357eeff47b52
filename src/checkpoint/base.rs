//! The commit that a checkpoint builds on. What equals it is not stored again.

use std::sync::OnceLock;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::call::Call;
use crate::error::Result;
use crate::git::{ContentId, TreeEntry, Worktree};
use crate::path;
use crate::text::Text;

const DIRECTORY: u32 = 0o040_000;
const EXECUTABLE: u32 = 0o100_755;
const SYMLINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;

#[derive(Default)]
pub struct Base {
    pub commit: Option<Text>,
    /// By path, without submodules.
    pub entries: Vec<TreeEntry>,
    contents: OnceLock<HashSet<ContentId>>,
}

/// Git keeps no permission bits. These are the ones that most of a work tree's paths have.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsualModes {
    pub file: u32,
    pub executable: u32,
    pub directory: u32,
}

impl Base {
    pub fn load(worktree: &Worktree, commit: Option<&Text>, call: &Call) -> Result<Self> {
        let Some(commit) = commit else { return Ok(Self::default()) };
        let mut entries = worktree.list_tree(commit, call)?;
        entries.retain(|entry| entry.mode != SUBMODULE && path::is_safe(&entry.path));
        entries.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Self { commit: Some(commit.clone()), entries, contents: OnceLock::new() })
    }

    pub fn at(&self, path: &[u8]) -> Option<&TreeEntry> {
        self.entries.binary_search_by(|entry| (*entry.path).cmp(path)).ok().map(|at| &self.entries[at])
    }

    pub fn under(&self, directory: &[u8]) -> &[TreeEntry] {
        let prefix = path::join(directory, b"");
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path < prefix)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(&prefix))]
    }

    /// Whether the commit has this content, first of all at `path`.
    pub fn holds(&self, path: &[u8], id: ContentId) -> bool {
        let blobs = || self.entries.iter().filter(|entry| entry.mode != DIRECTORY);
        self.at(path).is_some_and(|entry| entry.id == id.0)
            || self.contents.get_or_init(|| blobs().map(|entry| ContentId(entry.id)).collect()).contains(&id)
    }
}

impl Default for UsualModes {
    fn default() -> Self {
        Self { file: 0o644, executable: 0o755, directory: 0o755 }
    }
}

impl UsualModes {
    pub fn among(entries: &[&TreeEntry], states: &[State]) -> Self {
        let commonest = |git_mode: u32, otherwise: u32| {
            let mut counts = vec![0_usize; 0o10_000];
            for (_, state) in entries.iter().zip(states).filter(|(entry, _)| entry.mode == git_mode) {
                if let State::File { mode, .. } | State::Directory { mode } = *state {
                    counts[mode as usize] += 1;
                }
            }
            (0..)
                .zip(counts)
                .filter(|(_, count)| *count > 0)
                .max_by_key(|(_, count)| *count)
                .map_or(otherwise, |(mode, _)| mode)
        };
        let Self { file, executable, directory } = Self::default();
        Self {
            file: commonest(0o100_644, file),
            executable: commonest(EXECUTABLE, executable),
            directory: commonest(DIRECTORY, directory),
        }
    }

    pub fn state_of(self, entry: &TreeEntry) -> State {
        let id = ContentId(entry.id);
        match entry.mode {
            DIRECTORY => State::Directory { mode: self.directory },
            SYMLINK => State::Symlink { id },
            EXECUTABLE => State::File { mode: self.executable, id },
            _ => State::File { mode: self.file, id },
        }
    }
}
