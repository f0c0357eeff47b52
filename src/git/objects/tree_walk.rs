//! Compares two trees in this process. A tree is listed by comparing the empty one with it. Blocks.

use std::cmp::Ordering;

use gix_hash::ObjectId;
use gix_object::Kind;

use super::local::{LocalObjects, parse_entries};
use crate::call::Call;
use crate::disk::tree_order;
use crate::git::refs::IfCertain;
use crate::git::{Blob, Mode, RawChange, Selection};
use crate::repo_path::RepoPath;

/// A few small trees can name each other so as to list more than memory or the stack can hold.
const MAX_DEPTH: usize = 128;
const MAX_BYTES: usize = 64 << 20;

impl LocalObjects<'_> {
    /// The entries that differ, in git's order. A directory comes before what it holds.
    pub(in crate::git) fn compare_trees(
        &self,
        trees: [ObjectId; 2],
        selection: &Selection,
        call: &Call,
    ) -> IfCertain<Vec<RawChange>> {
        let mut walk = TreeWalk { objects: self, selection, call, changes: Vec::new(), bytes: 0 };
        walk.compare(trees, RepoPath::ROOT, 0)?;
        Some(walk.changes)
    }
}

struct TreeWalk<'a> {
    objects: &'a LocalObjects<'a>,
    selection: &'a Selection,
    call: &'a Call,
    changes: Vec<RawChange>,
    /// The memory that `changes` takes.
    bytes: usize,
}

impl TreeWalk<'_> {
    fn compare(&mut self, trees: [ObjectId; 2], directory: &RepoPath, depth: usize) -> IfCertain<()> {
        self.call.check().ok().filter(|()| depth < MAX_DEPTH)?;
        let hash = trees[0].kind();
        let [old, new] =
            [self.objects.read(&trees[0], Kind::Tree)?, self.objects.read(&trees[1], Kind::Tree)?];
        let [old, new] = [parse_entries(&old, hash)?, parse_entries(&new, hash)?];
        let (mut old, mut new) = (&old[..], &new[..]);
        loop {
            let order = match (old.first(), new.first()) {
                (None, None) => return Some(()),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some(old), Some(new)) => {
                    tree_order(old.0, old.1.mode == Mode::TREE, new.0, new.1.mode == Mode::TREE)
                }
            };
            let before = if order.is_le() { old.split_off_first() } else { None };
            let after = if order.is_ge() { new.split_off_first() } else { None };
            if before == after {
                continue;
            }
            let (name, Blob { mode, .. }) = before.or(after)?;
            let path = directory.join(name);
            if !self.selection.is_everything() && !self.selection.touches(&path) {
                continue;
            }
            self.bytes += size_of::<RawChange>() + path.len();
            (self.bytes < MAX_BYTES).then_some(())?;
            let sides = [before, after].map(|entry| entry.map(|(_, blob)| *blob));
            let letter = match sides {
                [None, _] => b'A',
                [_, None] => b'D',
                [Some(before), Some(after)] if before.mode.has_type_of(after.mode) => b'M',
                _ => b'T',
            };
            let [before, after] = sides.map(|side| side.unwrap_or(Blob::none(hash)));
            let below = (*mode == Mode::TREE).then(|| path.clone());
            self.changes.push(RawChange { letter, path, before, after, origin: None });
            if let Some(directory) = below {
                self.compare(
                    sides.map(|side| side.map_or(hash.empty_tree(), |tree| tree.id)),
                    &directory,
                    depth + 1,
                )?;
            }
        }
    }
}
