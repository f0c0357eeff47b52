//! A work tree at one moment: what was there, what was not, and what nobody looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::base::{Base, UsualModes};
use super::state::State;
use crate::ignore::{GitRules, SavedRules};
use crate::path;
use crate::snapshot::{Skipped, SnapshotOptions};
use crate::status::Selection;
use crate::text::Text;

pub type Overlay = BTreeMap<Text, State>;

pub struct Picture {
    pub base: Arc<Base>,
    pub usual: UsualModes,
    /// Every path at which the base, with the usual modes, would be wrong.
    pub overlay: Overlay,
    pub coverage: Coverage,
}

/// Where a path that is in neither the base nor the overlay is known to have been absent.
pub struct Coverage {
    pub selection: Selection,
    forced: Selection,
    skipped: Selection,
    pub rules: Arc<SavedRules>,
    compiled: OnceLock<GitRules>,
}

impl Coverage {
    /// The paths in `options` are relative and normal.
    pub fn new(options: &SnapshotOptions, skipped: &[Skipped], rules: Arc<SavedRules>) -> Self {
        Self {
            selection: options.paths.clone().map_or_else(Selection::everything, Selection::exactly),
            forced: Selection::exactly(options.force_include.iter().flatten().cloned()),
            skipped: selection_of(skipped),
            rules,
            compiled: OnceLock::new(),
        }
    }

    fn includes(&self, path: &[u8], is_directory: bool) -> bool {
        self.selection.contains(path) && !self.skipped.contains(path) && !self.ignores(path, is_directory)
    }

    pub fn ignores(&self, path: &[u8], is_directory: bool) -> bool {
        let rules = self.compiled.get_or_init(|| GitRules::from_saved(&self.rules));
        !self.forced.contains(path) && rules.ignores(path, is_directory)
    }
}

pub fn selection_of(skipped: &[Skipped]) -> Selection {
    Selection::exactly(skipped.iter().map(|skipped| path::without_slash(&skipped.path).into()))
}

impl Picture {
    /// What the base or the overlay says.
    pub fn recorded(&self, path: &[u8]) -> Option<State> {
        self.overlay.get(path).copied().or_else(|| {
            let entry = self.base.at(path).filter(|_| self.coverage.selection.contains(path))?;
            Some(self.usual.state_of(entry))
        })
    }

    /// Ignore rules depend on what kind of thing is asked about, which `other` is at another time.
    pub fn at(&self, path: &[u8], other: State) -> State {
        self.recorded(path).unwrap_or_else(|| {
            if self.coverage.includes(path, other.is_directory()) { State::Absent } else { State::Unknown }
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
            || !is_whole(self)
            || !is_whole(other)
        {
            let in_either = self.base.entries.iter().chain(&other.base.entries).map(|entry| &entry.path);
            paths.extend(in_either.filter(|path| self.recorded(path) != other.recorded(path)).cloned());
        }
        paths
    }

    /// Each path with its state here and in `later`, where they differ.
    pub fn changes_to<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = (Text, State, State)> + 'a {
        self.may_differ_from(later).into_iter().filter_map(move |path| {
            let before = self.at(&path, later.recorded(&path).unwrap_or(State::Absent));
            let after = later.at(&path, before);
            (before != after).then_some((path, before, after))
        })
    }
}
