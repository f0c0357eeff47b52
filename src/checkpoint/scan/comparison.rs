//! Compares every path of the base commit with the disk. Git's verdict cannot stand in for this:
//! a file that it calls clean may have other bytes or permissions than its blob gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::prober::Prober;
use crate::checkpoint::base::{BaseCommit, UsualModes};
use crate::repo_path::{RepoPath, RepoPathBuf};

use crate::engine::PathTree;
use crate::error::Result;
use crate::git::{Index, IndexEntry, Mode, TreeEntry};
use crate::probe::Probed;
use crate::status::Selection;

pub struct BaseComparison {
    pub base: Arc<BaseCommit>,
    pub index: Arc<Index>,
    pub usual: UsualModes,
    /// The base's paths at which something else was found.
    pub differing: BTreeMap<RepoPathBuf, Probed>,
    /// The files that the index has and the base lacks.
    pub added: Vec<RepoPathBuf>,
    /// The files that the base has and the index lacks.
    pub removed: Vec<RepoPathBuf>,
}

impl BaseComparison {
    /// `known` holds the states that the sweep has already established, sorted by position in the index.
    pub fn new(
        base: &Arc<BaseCommit>,
        index: Arc<Index>,
        selection: &Selection,
        known: &[(usize, Probed)],
        prober: &Prober<'_>,
    ) -> Result<Self> {
        let is_whole = selection.is_everything();
        let entries: Vec<_> =
            base.entries.iter().filter(|entry| is_whole || selection.contains(&entry.path)).collect();
        let found = look_at_rest(&entries, &index, known, prober)?;
        let usual = UsualModes::among(&entries, &found.iter().map(|found| found.state).collect::<Vec<_>>());

        let (added, removed) = added_and_removed(&index, index.all(), &base.entries, selection);
        let mut comparison =
            Self { base: base.clone(), index, usual, differing: BTreeMap::new(), added, removed };
        comparison.note(&entries, found);
        Ok(comparison)
    }

    /// Takes a newer base and index. Returns the paths at which the bases differ, which `update` must then be given.
    pub fn move_to(&mut self, base: &Arc<BaseCommit>, index: &Arc<Index>) -> Vec<RepoPathBuf> {
        let changed =
            if Arc::ptr_eq(base, &self.base) { Vec::new() } else { base.paths_differing_from(&self.base) };
        for path in &changed {
            self.differing.remove(path);
        }
        (self.base, self.index) = (base.clone(), index.clone());
        changed
    }

    /// Probes each of `dirty` again, with all under it. `scope` holds the same paths, and matches them in any
    /// letter case if git does.
    pub fn update(
        &mut self,
        dirty: &[RepoPathBuf],
        scope: &PathTree,
        known: &[(usize, Probed)],
        prober: &Prober<'_>,
    ) -> Result<()> {
        let base = self.base.clone();
        let all = Selection::exactly(dirty.iter().cloned());
        let outermost = || all.paths().filter(|path| path.is_empty() || !all.contains(path.parent()));
        self.added.retain(|path| !all.contains(path));
        self.removed.retain(|path| !all.contains(path));
        for path in outermost() {
            let itself = base.at(path).map_or(&[][..], std::slice::from_ref);
            for (staged, committed) in
                [(self.index.at(path), itself), (self.index.under(path), base.under(path))]
            {
                let (added, removed) = added_and_removed(&self.index, staged, committed, &all);
                self.added.extend(added);
                self.removed.extend(removed);
            }
        }
        let mut entries: Vec<_> = if scope.ignores_case() {
            base.entries.iter().filter(|entry| scope.contains(&entry.path)).collect()
        } else {
            outermost().flat_map(|path| base.at(path).into_iter().chain(base.under(path))).collect()
        };
        entries.sort_by_key(|entry| &entry.path);
        let found = look_at_rest(&entries, &self.index, known, prober)?;
        self.note(&entries, found);
        Ok(())
    }

    fn note(&mut self, entries: &[&TreeEntry], found: Vec<Probed>) {
        for (entry, found) in entries.iter().zip(found) {
            if found.state == self.usual.state_of(entry) {
                self.differing.remove(&entry.path);
            } else {
                self.differing.insert(entry.path.clone(), found);
            }
        }
    }

    /// Whether a sparse checkout leaves out `path`, or all that is under it.
    pub fn is_left_out(&self, path: &RepoPath) -> bool {
        let mut tracked = self
            .index
            .entries(self.index.at(path))
            .chain(self.index.entries(self.index.under(path)))
            .peekable();
        match tracked.peek() {
            Some(_) => tracked.all(IndexEntry::skips_worktree),
            None => path.ancestors().any(|directory| self.index.is_collapsed(directory)),
        }
    }

    /// Whether git has been told not to look at the file.
    pub fn is_hidden(&self, path: &RepoPath) -> bool {
        self.index.entries(self.index.at(path)).any(IndexEntry::is_hidden)
    }
}

/// The state of each of the sorted `entries`: taken from `known` if it is there, and otherwise probed.
fn look_at_rest(
    entries: &[&TreeEntry],
    index: &Index,
    known: &[(usize, Probed)],
    prober: &Prober<'_>,
) -> Result<Vec<Probed>> {
    let mut known = known.iter().map(|(position, found)| (index.entry(*position).path, *found)).peekable();
    let mut recall = |entry: &&TreeEntry| {
        while known.next_if(|(path, _)| **path < *entry.path).is_some() {}
        known.next_if(|(path, _)| **path == *entry.path).map(|(_, found)| found)
    };
    let recalled: Vec<_> = entries.iter().map(&mut recall).collect();
    let rest: Vec<_> =
        entries.iter().zip(&recalled).filter(|(_, found)| found.is_none()).map(|(entry, _)| entry).collect();
    let mut looked_at = prober.look_at(&rest, |entry| &entry.path)?.into_iter();
    Ok(recalled.into_iter().filter_map(|found| found.or_else(|| looked_at.next())).collect())
}

/// The selected files that only the `staged` entries of the index have, and those that only `committed` has.
fn added_and_removed(
    index: &Index,
    staged: std::ops::Range<usize>,
    committed: &[TreeEntry],
    selection: &Selection,
) -> (Vec<RepoPathBuf>, Vec<RepoPathBuf>) {
    let staged = index.entries(staged).map(|entry| entry.path);
    let committed = committed.iter().filter(|entry| entry.mode != Mode::TREE).map(|entry| &*entry.path);
    (only_in(staged.clone(), committed.clone(), selection), only_in(committed, staged, selection))
}

/// The safe, selected paths of `these` that `others` lacks. Both must be sorted.
fn only_in<'a>(
    these: impl Iterator<Item = &'a RepoPath>,
    others: impl Iterator<Item = &'a RepoPath>,
    selection: &Selection,
) -> Vec<RepoPathBuf> {
    let mut others = others.peekable();
    let lone = these.filter(|path| {
        while others.next_if(|other| other < path).is_some() {}
        others.peek() != Some(path) && path.is_safe() && selection.contains(path)
    });
    lone.map(RepoPathBuf::from).collect()
}
