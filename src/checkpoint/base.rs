//! The commit that a checkpoint builds on. A file that equals the commit's is not stored again.

use std::sync::OnceLock;

use foldhash::HashSet;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::engine::{Reader, StagedChange};
use crate::error::Result;
use crate::git::{ContentId, Index, Mode, Repo, Selection, TreeEntry};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};

#[derive(Default)]
pub struct BaseCommit {
    pub commit: Option<ObjectId>,
    /// Sorted by path, and without submodules.
    pub entries: Vec<TreeEntry>,
    contents: OnceLock<HashSet<ContentId>>,
}

/// The permission bits that most of a work tree's paths have. Git keeps none, so these are assumed for the
/// base commit's paths, and only the exceptions are stored.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsualModes {
    pub file: u32,
    pub executable: u32,
    pub directory: u32,
}

impl BaseCommit {
    pub fn load(repo: &Repo, commit: Option<ObjectId>, call: &Call) -> Result<Self> {
        let Some(commit) = commit else { return Ok(Self::default()) };
        Ok(Self::new(commit, repo.list_tree(commit, &Selection::everything(), call)?))
    }

    /// As `load`, for HEAD's commit. It starts no git where the index, which is in memory, can give the entries.
    pub fn of_head(repo: &Repo, reader: &Reader<'_>, commit: ObjectId, call: &Call) -> Result<Self> {
        let refs = reader.refs()?;
        let index = &reader.inputs.index;
        // A conflict hides what HEAD has at its path, and a sparse index what a directory holds.
        let is_whole = !index.is_sparse() && !index.has_conflicts();
        let is_usable = is_whole && !refs.replaces_objects && refs.head.commit == Some(commit);
        match is_usable.then(|| reader.staged(&refs).ok()).flatten() {
            Some(staged) => Ok(Self::new(commit, with_directories(before_staging(index, &staged)))),
            None => Self::load(repo, Some(commit), call),
        }
    }

    fn new(commit: ObjectId, mut entries: Vec<TreeEntry>) -> Self {
        entries.retain(|entry| entry.mode != Mode::GITLINK && entry.path.is_safe());
        entries.sort_by(|left, right| left.path.cmp(&right.path));
        Self { commit: Some(commit), entries, contents: OnceLock::new() }
    }

    pub fn at(&self, path: &RepoPath) -> Option<&TreeEntry> {
        self.entries.binary_search_by(|entry| (*entry.path).cmp(path)).ok().map(|at| &self.entries[at])
    }

    pub fn under(&self, directory: &RepoPath) -> &[TreeEntry] {
        let prefix = directory.as_prefix();
        let rest = &self.entries[self.entries.partition_point(|entry| entry.path < prefix)..];
        &rest[..rest.partition_point(|entry| entry.path.starts_with(&prefix))]
    }

    /// The paths that only one of the two has, or that they have with another mode or content.
    pub fn paths_differing_from(&self, other: &Self) -> Vec<RepoPathBuf> {
        let mut paths = Vec::new();
        let mut others = other.entries.iter().peekable();
        for entry in &self.entries {
            while let Some(gone) = others.next_if(|other| other.path < entry.path) {
                paths.push(gone.path.clone());
            }
            let is_same = |other: &TreeEntry| {
                other.mode == entry.mode && (entry.mode == Mode::TREE || other.id == entry.id)
            };
            if !others.next_if(|other| other.path == entry.path).is_some_and(is_same) {
                paths.push(entry.path.clone());
            }
        }
        paths.extend(others.map(|gone| gone.path.clone()));
        paths
    }

    /// Whether the commit has this content at any path. `path` is the likeliest one, and is tried first.
    pub fn holds(&self, path: &RepoPath, id: ContentId) -> bool {
        let blobs = || self.entries.iter().filter(|entry| entry.mode != Mode::TREE);
        self.at(path).is_some_and(|entry| entry.id == id.0)
            || self.contents.get_or_init(|| blobs().map(|entry| ContentId(entry.id)).collect()).contains(&id)
    }
}

/// The index's files as they were before `staged`, sorted by path.
fn before_staging(index: &Index, staged: &[StagedChange]) -> Vec<TreeEntry> {
    let is_staged = |path: &RepoPath| staged.binary_search_by(|staged| (*staged.path).cmp(path)).is_ok();
    let unchanged =
        index.entries(index.all()).filter(|entry| !entry.is_intent_to_add() && !is_staged(entry.path));
    let mut files: Vec<_> = unchanged
        .map(|entry| TreeEntry { path: entry.path.into(), mode: entry.mode(), id: entry.id().to_owned() })
        .collect();
    for StagedChange { path, head, .. } in staged {
        files.extend(head.map(|head| TreeEntry { path: path.clone(), mode: head.mode, id: head.id }));
    }
    files.sort_by(|left, right| left.path.cmp(&right.path));
    files
}

/// Adds each directory before the first of the sorted `files` that it holds. Nothing reads a directory's id.
fn with_directories(files: Vec<TreeEntry>) -> Vec<TreeEntry> {
    let mut entries: Vec<TreeEntry> = Vec::with_capacity(files.len() + files.len() / 8);
    for file in files {
        let previous = entries.last().map_or(&b""[..], |previous| &previous.path);
        let shared =
            previous.iter().zip(file.path.as_bytes()).take_while(|(left, right)| left == right).count();
        let new = file.path.ancestors().skip(1).filter(|directory| directory.len() >= shared);
        entries.extend(new.map(|path| TreeEntry {
            path: path.into(),
            mode: Mode::TREE,
            id: file.id.kind().null(),
        }));
        entries.push(file);
    }
    entries
}

impl Default for UsualModes {
    fn default() -> Self {
        Self { file: 0o644, executable: 0o755, directory: 0o755 }
    }
}

impl UsualModes {
    pub fn among(entries: &[&TreeEntry], states: &[PathState]) -> Self {
        let commonest = |git_mode: Mode, otherwise: u32| {
            let mut counts = vec![0_usize; 0o10_000];
            for (_, state) in entries.iter().zip(states).filter(|(entry, _)| entry.mode == git_mode) {
                if let PathState::File { mode, .. } | PathState::Directory { mode } = *state {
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
            file: commonest(Mode::FILE, file),
            executable: commonest(Mode::EXECUTABLE, executable),
            directory: commonest(Mode::TREE, directory),
        }
    }

    pub fn state_of(self, entry: &TreeEntry) -> PathState {
        let id = ContentId(entry.id);
        match entry.mode {
            Mode::TREE => PathState::Directory { mode: self.directory },
            Mode::SYMLINK => PathState::Symlink { id },
            Mode::EXECUTABLE => PathState::File { mode: self.executable, id },
            _ => PathState::File { mode: self.file, id },
        }
    }
}
