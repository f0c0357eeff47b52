//! Compares every path of the base commit with the disk. Git's verdict cannot stand in for this:
//! a file that it calls clean may have other bytes or permissions than its blob gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use gix_index::entry::Flags;

use super::Looker;
use super::probe::Found;
use crate::checkpoint::base::{Base, UsualModes};
use crate::error::Result;
use crate::git::{Index, TreeEntry};
use crate::path;
use crate::status::Selection;
use crate::text::Text;

pub struct Sweep {
    pub base: Arc<Base>,
    pub index: Arc<Index>,
    pub usual: UsualModes,
    /// The base's paths at which something else was found.
    pub differing: BTreeMap<Text, Found>,
    /// The files that the index has and the base lacks.
    pub added: Vec<Text>,
    /// The other way round.
    pub removed: Vec<Text>,
    pub submodules: Vec<Text>,
}

impl Sweep {
    pub fn new(
        base: &Arc<Base>,
        index: Arc<Index>,
        selection: &Selection,
        looker: &Looker<'_>,
    ) -> Result<Self> {
        let is_whole = selection.is_everything();
        let entries: Vec<_> =
            base.entries.iter().filter(|entry| is_whole || selection.contains(&entry.path)).collect();
        let found = looker.look_at(&entries, |entry| &entry.path)?;
        let usual = UsualModes::among(&entries, &found.iter().map(|found| found.state).collect::<Vec<_>>());

        let staged = || index.entries().iter().map(|entry| index.path(entry));
        let committed = || {
            base.entries
                .iter()
                .filter(|entry| !usual.state_of(entry).is_directory())
                .map(|entry| &*entry.path)
        };
        let (added, removed) =
            (only_in(staged(), committed(), selection), only_in(committed(), staged(), selection));
        let submodules = index.submodules().filter(|path| selection.contains(path)).map(Text::from).collect();
        let mut sweep =
            Self { base: base.clone(), index, usual, differing: BTreeMap::new(), added, removed, submodules };
        sweep.note(&entries, found);
        Ok(sweep)
    }

    /// Looks again at each of `dirty`, with all under it.
    pub fn update(&mut self, dirty: &[Text], looker: &Looker<'_>) -> Result<()> {
        let (base, all) = (self.base.clone(), Selection::exactly(dirty.iter().cloned()));
        let outermost = dirty.iter().filter(|path| path.is_empty() || !all.contains(path::split(path).0));
        let entries: Vec<_> =
            outermost.flat_map(|path| base.at(path).into_iter().chain(base.under(path))).collect();
        let found = looker.look_at(&entries, |entry| &entry.path)?;
        self.note(&entries, found);
        Ok(())
    }

    fn note(&mut self, entries: &[&TreeEntry], found: Vec<Found>) {
        for (entry, found) in entries.iter().zip(found) {
            if found.state == self.usual.state_of(entry) {
                self.differing.remove(&entry.path);
            } else {
                self.differing.insert(entry.path.clone(), found);
            }
        }
    }

    /// Whether a sparse checkout leaves out `path`, or all that is under it.
    pub fn is_left_out(&self, path: &[u8]) -> bool {
        let entries = self.index.entries();
        let mut tracked =
            entries[self.index.at(path)].iter().chain(&entries[self.index.under(path)]).peekable();
        match tracked.peek() {
            Some(_) => tracked.all(|entry| entry.flags.contains(Flags::SKIP_WORKTREE)),
            None => path::ancestors(path).any(|directory| self.index.is_collapsed(directory)),
        }
    }

    /// Whether git has been told not to look at the file.
    pub fn is_hidden(&self, path: &[u8]) -> bool {
        let entries = &self.index.entries()[self.index.at(path)];
        entries.iter().any(|entry| entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::ASSUME_VALID))
    }
}

/// Both are sorted.
fn only_in<'a>(
    these: impl Iterator<Item = &'a [u8]>,
    others: impl Iterator<Item = &'a [u8]>,
    selection: &Selection,
) -> Vec<Text> {
    let mut others = others.peekable();
    let lone = these.filter(|path| {
        while others.next_if(|other| other < path).is_some() {}
        others.peek() != Some(path) && path::is_safe(path) && selection.contains(path)
    });
    lone.map(Text::from).collect()
}
