//! Compares HEAD's trees with the index, in this process. Everything here blocks.

use std::ops::Range;

use foldhash::HashMap;
use gix_hash::{ObjectId, oid};

use super::change::StagedChange;
use crate::call::Call;
use crate::disk::tree_order;
use crate::git::{Blob, CachedTree, Index, IndexChild, LocalObjects, Mode, TreeEntry};
use crate::repo_path::RepoPath;
use crate::status::StatusCode;

/// The comparison recurses, so a tree deeper than this is left to git.
const MAX_DEPTH: usize = 256;

/// Compares HEAD with the index, skipping each tree that the cache-tree shows to be equal. A method returns `None` to
/// leave the comparison to git.
pub struct TreeComparison<'a> {
    index: &'a Index,
    objects: &'a LocalObjects<'a>,
    call: &'a Call,
    staged: Vec<StagedChange>,
}

impl<'a> TreeComparison<'a> {
    pub fn run(
        index: &'a Index,
        commit: Option<ObjectId>,
        objects: &'a LocalObjects<'a>,
        call: &'a Call,
    ) -> Option<Vec<StagedChange>> {
        let tree = match commit {
            Some(commit) => Some(objects.tree_of_commit(&commit)?),
            None => None,
        };
        let cache_tree = index.cache_tree();
        let mut comparison = Self { index, objects, call, staged: Vec::new() };
        comparison.directory(
            RepoPath::ROOT,
            tree.as_deref(),
            index.all(),
            cache_tree.as_ref().map(|cache| cache.root()),
            0,
        )?;
        Some(comparison.staged)
    }

    fn directory(
        &mut self,
        path: &RepoPath,
        tree: Option<&oid>,
        entries: Range<usize>,
        cached: Option<CachedTree<'_>>,
        depth: usize,
    ) -> Option<()> {
        if tree.zip(cached).is_some_and(|(tree, cached)| cached.is(tree, entries.len())) {
            return Some(());
        }
        let index = self.index;
        if index.is_collapsed(path) {
            return (Some(index.entry(entries.start).id()) == tree).then_some(());
        }
        (depth < MAX_DEPTH && self.call.check().is_ok()).then_some(())?;
        let committed = tree.map_or(Some(Vec::new()), |tree| self.objects.tree(tree))?;
        let order = |entry: &TreeEntry, name: &[u8], is_directory| {
            tree_order(&entry.path, entry.mode == Mode::TREE, name, is_directory)
        };
        committed
            .is_sorted_by(|left, right| order(left, &right.path, right.mode == Mode::TREE).is_lt())
            .then_some(())?;
        let cached: HashMap<_, _> = cached.into_iter().flat_map(CachedTree::children).collect();

        let mut committed = committed.iter().peekable();
        for child in index.children(path, entries) {
            while let Some(gone) =
                committed.next_if(|entry| order(entry, child.name, child.is_directory).is_lt())
            {
                self.gone(path, gone, depth)?;
            }
            let before = committed.next_if(|entry| order(entry, child.name, child.is_directory).is_eq());
            if child.is_directory {
                let tree = before.map(|entry| entry.id.as_ref());
                let cached = cached.get(child.name).copied();
                self.directory(&path.join(child.name), tree, child.entries, cached, depth + 1)?;
            } else {
                self.file(before, &child)?;
            }
        }
        committed.try_for_each(|gone| self.gone(path, gone, depth))
    }

    fn gone(&mut self, directory: &RepoPath, entry: &TreeEntry, depth: usize) -> Option<()> {
        let path = directory.join(&entry.path);
        if entry.mode == Mode::TREE {
            return self.directory(&path, Some(&entry.id), 0..0, None, depth + 1);
        }
        self.record(&path, Some(Blob { mode: entry.mode, id: entry.id }), None);
        Some(())
    }

    fn file(&mut self, before: Option<&TreeEntry>, child: &IndexChild<'_>) -> Option<()> {
        let entry = self.index.entry(child.entries.start);
        (entry.mode().is_blob() || entry.mode() == Mode::GITLINK).then_some(())?;
        if entry.stage() == 0 {
            let after = Blob { mode: entry.mode(), id: entry.id().to_owned() };
            let before = before.map(|before| Blob { mode: before.mode, id: before.id });
            self.record(entry.path, before, (!entry.is_intent_to_add()).then_some(after));
        }
        Some(())
    }

    fn record(&mut self, path: &RepoPath, head: Option<Blob>, index: Option<Blob>) {
        let code = match (head, index) {
            _ if head == index => return,
            (None, _) => StatusCode::Added,
            (_, None) => StatusCode::Deleted,
            (Some(head), Some(index)) if head.mode.has_type_of(index.mode) => StatusCode::Modified,
            _ => StatusCode::TypeChanged,
        };
        self.staged.push(StagedChange { path: path.into(), code, head, index, origin: None });
    }
}
