//! A work tree at one moment: what was there, what was not, and what nobody looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::base::{Base, UsualModes};
use super::coverage::Coverage;
use crate::git::Mode;
use crate::probe::PathState;
use crate::text::Text;

pub type Overlay = BTreeMap<Text, PathState>;

pub struct Picture {
    pub base: Arc<Base>,
    pub usual: UsualModes,
    /// Every path at which the base, with the usual modes, would be wrong.
    pub overlay: Overlay,
    pub coverage: Coverage,
}

impl Picture {
    /// What the base or the overlay says.
    pub fn recorded(&self, path: &[u8]) -> Option<PathState> {
        self.overlay.get(path).copied().or_else(|| {
            let entry = self.base.at(path).filter(|_| self.coverage.selection.contains(path))?;
            let is_excluded = self.coverage.exclusions.contains(path, entry.mode == Mode::TREE);
            (!is_excluded).then(|| self.usual.state_of(entry))
        })
    }

    /// As `recorded`, unless that is `Unknown`.
    pub fn captured(&self, path: &[u8]) -> Option<PathState> {
        self.recorded(path).filter(|state| state.is_known())
    }

    pub fn holds_file_under(&self, directory: &[u8]) -> bool {
        let prefix = crate::path::join(directory, b"");
        let overlaid = self.overlay.range(prefix.clone()..).map(|(path, _)| path);
        let committed = self.base.under(directory).iter().map(|entry| &entry.path);
        let mut paths = overlaid.take_while(|path| path.starts_with(&prefix)).chain(committed);
        paths.any(|path| {
            self.captured(path).is_some_and(|state| state != PathState::Absent && !state.is_directory())
        })
    }

    /// Ignore rules depend on what kind of thing is asked about, which `other` is at another time.
    pub fn at(&self, path: &[u8], other: PathState) -> PathState {
        self.recorded(path).unwrap_or_else(|| {
            if self.coverage.includes(path, other.is_directory()) {
                PathState::Absent
            } else {
                PathState::Unknown
            }
        })
    }

    /// Whether the picture set out to capture `path`.
    pub fn concerns(&self, path: &[u8]) -> bool {
        self.coverage.selection.contains(path) || self.overlay.contains_key(path)
    }

    /// Every path that both have recorded differently, or that only one has; and a few that are the same.
    pub fn may_differ_from(&self, other: &Self) -> BTreeSet<Text> {
        let mut paths: BTreeSet<_> = self.overlay.keys().chain(other.overlay.keys()).cloned().collect();
        let is_whole = |picture: &Self| picture.coverage.selection.is_everything();
        if self.base.commit != other.base.commit
            || self.usual != other.usual
            || self.coverage.exclusions.options != other.coverage.exclusions.options
            || !is_whole(self)
            || !is_whole(other)
        {
            let in_either = self.base.entries.iter().chain(&other.base.entries).map(|entry| &entry.path);
            paths.extend(in_either.filter(|path| self.recorded(path) != other.recorded(path)).cloned());
        }
        paths
    }

    /// Each path with its state here and in `later`, where they differ.
    pub fn changes_to<'a>(
        &'a self,
        later: &'a Self,
    ) -> impl Iterator<Item = (Text, PathState, PathState)> + 'a {
        self.may_differ_from(later).into_iter().filter_map(move |path| {
            let before = self.at(&path, later.recorded(&path).unwrap_or(PathState::Absent));
            let after = later.at(&path, before);
            (before != after).then_some((path, before, after))
        })
    }
}
