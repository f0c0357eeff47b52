//! The state of each path of a work tree at one moment, as a base commit and the differences from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::base::{BaseCommit, UsualModes};
use super::scope::CaptureScope;
use crate::git::Mode;
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub type Overlay = BTreeMap<RepoPathBuf, PathState>;

pub struct Manifest {
    pub base: Arc<BaseCommit>,
    pub usual: UsualModes,
    /// The state of each path that differs from the base commit with the usual modes.
    pub overlay: Overlay,
    pub scope: CaptureScope,
}

impl Manifest {
    pub fn commit(&self) -> Option<gix_hash::ObjectId> {
        self.base.commit
    }

    /// The path's state in the overlay, or else in the base commit.
    pub fn recorded(&self, path: &RepoPath) -> Option<PathState> {
        self.overlay.get(path).copied().or_else(|| {
            let entry = self.base.at(path).filter(|_| self.scope.selection.contains(path))?;
            let is_excluded = self.scope.exclusions.contains(path, entry.mode == Mode::TREE);
            (!is_excluded).then(|| self.usual.state_of(entry))
        })
    }

    /// As `recorded`, unless that is `Unknown`.
    pub fn captured(&self, path: &RepoPath) -> Option<PathState> {
        self.recorded(path).filter(|state| state.is_known())
    }

    pub fn holds_file_under(&self, directory: &RepoPath) -> bool {
        let prefix = directory.as_prefix();
        let overlaid = self.overlay.range(prefix.clone()..).map(|(path, _)| path);
        let committed = self.base.under(directory).iter().map(|entry| &entry.path);
        let mut paths = overlaid.take_while(|path| path.starts_with(&prefix)).chain(committed);
        paths.any(|path| {
            self.captured(path).is_some_and(|state| state != PathState::Absent && !state.is_directory())
        })
    }

    /// The path's state, which for an unrecorded one is `Absent` inside the scope and `Unknown` outside.
    /// Ignore rules depend on whether the path is a directory, so that is taken from `other`, its state at
    /// another time.
    pub fn at(&self, path: &RepoPath, other: PathState) -> PathState {
        self.recorded(path).unwrap_or_else(|| {
            if self.scope.includes(path, other.is_directory()) {
                PathState::Absent
            } else {
                PathState::Unknown
            }
        })
    }

    /// Whether the manifest set out to capture `path`.
    pub fn concerns(&self, path: &RepoPath) -> bool {
        self.scope.selection.contains(path) || self.overlay.contains_key(path)
    }

    /// The paths at which the two manifests may differ. A few of them can turn out to be the same.
    pub fn may_differ_from(&self, other: &Self) -> BTreeSet<RepoPathBuf> {
        let mut paths: BTreeSet<_> = self.overlay.keys().chain(other.overlay.keys()).cloned().collect();
        let is_whole = |manifest: &Self| manifest.scope.selection.is_everything();
        if self.usual != other.usual
            || self.scope.exclusions.options != other.scope.exclusions.options
            || !is_whole(self)
            || !is_whole(other)
        {
            let in_either = self.base.entries.iter().chain(&other.base.entries).map(|entry| &entry.path);
            paths.extend(in_either.filter(|path| self.recorded(path) != other.recorded(path)).cloned());
        } else if self.base.commit != other.base.commit {
            paths.extend(self.base.paths_differing_from(&other.base));
        }
        paths
    }

    /// Each path with its state here and in `later`, where they differ.
    pub fn changes_to<'a>(
        &'a self,
        later: &'a Self,
    ) -> impl Iterator<Item = (RepoPathBuf, PathState, PathState)> + 'a {
        self.may_differ_from(later).into_iter().filter_map(move |path| {
            let before = self.at(&path, later.recorded(&path).unwrap_or(PathState::Absent));
            let after = later.at(&path, before);
            (before != after).then_some((path, before, after))
        })
    }
}
