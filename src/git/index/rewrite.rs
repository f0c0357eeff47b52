//! Writes an index again with some entries replaced, and brings each extension that git relies on up to date. Pure.
//!
//! The tables of offsets are dropped, and so is an optional extension that is not known here, as git drops one.

use std::io::{self, Write};
use std::ops::Range;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;

use super::bitmap::{self, count};
use super::cache_tree::CachedTree;
use super::decode::varint;
use super::encode::{Extension, encode};
use super::entry::{Blob, IndexEntry, Mode, NewEntry};
use super::table::Index;
use crate::git::objects::format::{encode_tree, object_id};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Writing the cache-tree recurses, so a deeper directory gets no node.
const MAX_CACHED_DEPTH: usize = 256;

/// The stored trees that directories may be equal to.
pub type KnownTrees = HashMap<RepoPathBuf, ObjectId>;

/// The entries that take the place of those at `old`.
pub(super) struct Splice {
    pub old: Range<usize>,
    pub new: Vec<NewEntry>,
}

/// An entry of the new index, with its position in the old one if it has not changed at all.
#[derive(Clone, Copy)]
struct Row<'a> {
    entry: IndexEntry<'a>,
    was_at: Option<usize>,
}

struct Rewrite<'a> {
    index: &'a Index,
    splices: &'a [Splice],
    trees: &'a KnownTrees,
    /// The directories that hold an entry whose content has changed.
    outdated: HashSet<&'a RepoPath>,
}

/// `splices` are in the order of their paths.
pub(super) fn rewrite(
    index: &Index,
    splices: &[Splice],
    trees: &KnownTrees,
    out: impl Write,
) -> io::Result<()> {
    let kept = |positions: Range<usize>| positions.map(|at| Row { entry: index.entry(at), was_at: Some(at) });
    let mut rows = Vec::with_capacity(index.all().len() + splices.len());
    let mut outdated = HashSet::default();
    let mut done = 0;
    for Splice { old, new } in splices {
        rows.extend(kept(done..old.start));
        done = old.end;
        let (old, new) = (index.entries(old.clone()), new.iter().map(NewEntry::as_entry));
        rows.extend(new.clone().map(|entry| Row { entry, was_at: None }));
        let content = |entry: IndexEntry<'_>| entry.value().revealed();
        if !old.clone().map(content).eq(new.clone().map(content)) {
            outdated.extend(old.chain(new).flat_map(|entry| entry.path.ancestors()));
        }
    }
    rows.extend(kept(done..index.all().end));

    let rewrite = Rewrite { index, splices, trees, outdated };
    let mut extensions = rewrite.extensions(&rows);
    if let Some(link) = rewrite.split_off_shared(&mut rows) {
        extensions.insert(0, (b"link", link));
    }
    encode(rows.iter().map(|row| row.entry), &extensions, &index.format, index.kind, out)
}

impl Rewrite<'_> {
    fn extensions(&self, rows: &[Row<'_>]) -> Vec<Extension> {
        let cache_tree = self.index.cache_tree();
        let mut nodes = Vec::new();
        self.write_node(RepoPath::ROOT, rows, cache_tree.as_ref().map(|tree| tree.root()), &mut nodes);
        let bodies = [
            (b"TREE", Some(nodes)),
            (b"REUC", Some(self.resolve_undo()).filter(|records| !records.is_empty())),
            (b"UNTR", self.untracked_cache()),
            (b"FSMN", self.fsmonitor(rows)),
            (b"sdir", self.index.is_sparse().then(Vec::new)),
        ];
        bodies.into_iter().filter_map(|(signature, body)| Some((signature, body?))).collect()
    }

    /// Writes the cache-tree's nodes for `directory`, whose entries are `rows`. Gives its tree, if that is known.
    fn write_node(
        &self,
        directory: &RepoPath,
        mut rows: &[Row<'_>],
        old: Option<CachedTree<'_>>,
        out: &mut Vec<u8>,
    ) -> Option<ObjectId> {
        if directory.ancestors().count() > MAX_CACHED_DEPTH {
            return None;
        }
        let known = self.trees.get(directory);
        let is_collapsed = self.index.is_collapsed(directory);
        if !directory.is_empty() && (is_collapsed || known.is_none()) && !self.outdated.contains(directory) {
            out.extend_from_slice(old?.encoded());
            return old?.tree().map(ToOwned::to_owned);
        }
        let entry_count = rows.len();
        let old_children: HashMap<_, _> = old.into_iter().flat_map(CachedTree::children).collect();
        let name_start = directory.as_prefix().len();
        let mut listed = Some(Vec::new());
        let mut children = Vec::new();
        let mut child_count = 0;
        while let Some(Row { entry, .. }) = rows.first() {
            let (length, name, blob) = if let Some(slash) = entry.path[name_start..].find_byte(b'/') {
                let child = entry.path.first_bytes(name_start + slash);
                let length =
                    rows.partition_point(|row| row.entry.path.starts_with(&entry.path[..=child.len()]));
                let written = children.len();
                let id = self.write_node(
                    child,
                    &rows[..length],
                    old_children.get(child.name()).copied(),
                    &mut children,
                );
                child_count += usize::from(children.len() > written);
                (length, child.name(), id.map(|id| Blob { mode: Mode::TREE, id }))
            } else {
                (
                    1,
                    entry.path.name(),
                    (entry.stage() == 0 && !entry.is_intent_to_add()).then(|| entry.blob()),
                )
            };
            listed = listed.zip(blob).map(|(mut listed, blob)| {
                listed.push((name, blob.mode.0, blob.id));
                listed
            });
            rows = &rows[length..];
        }
        let unchanged = old.and_then(CachedTree::tree).filter(|_| !self.outdated.contains(directory));
        let is_equal = |known: &ObjectId| {
            listed.is_some_and(|listed| {
                object_id(known.kind(), "tree", &encode_tree(listed)).ok() == Some(*known)
            })
        };
        let tree = unchanged.map(ToOwned::to_owned).or_else(|| known.copied().filter(is_equal));
        let entries = tree.map_or("-1".into(), |_| entry_count.to_string());
        out.extend([directory.name(), format!("\0{entries} {child_count}\n").as_bytes()].concat());
        out.extend(tree.iter().flat_map(|id| id.as_bytes()));
        out.append(&mut children);
        tree
    }

    /// Adds a record of each conflict that the edit resolves, by which `git checkout -m` can bring it back. Of two
    /// records for one path, git takes the later.
    fn resolve_undo(&self) -> Vec<u8> {
        let mut records = self.index.bytes[self.index.format.resolve_undo.clone()].to_vec();
        for splice in self.splices.iter().filter(|it| it.new.iter().all(|new| new.as_entry().stage() == 0)) {
            let stages = self.index.entries(splice.old.clone()).filter(|entry| entry.stage() != 0);
            let Some(first) = stages.clone().next() else { continue };
            let mode =
                |stage| stages.clone().find(|entry| entry.stage() == stage).map_or(0, |entry| entry.mode().0);
            records.extend(
                [first.path, format!("\0{:o}\0{:o}\0{:o}\0", mode(1), mode(2), mode(3)).as_bytes()].concat(),
            );
            records.extend(stages.flat_map(|entry| entry.id().as_bytes()));
        }
        records
    }

    /// Empties the cache if a path has come or gone. Its header stays, or git would stop keeping one.
    fn untracked_cache(&self) -> Option<Vec<u8>> {
        const STATS_AND_FLAGS_BYTES: usize = 2 * 36 + 4;
        let cache = &self.index.bytes[self.index.format.untracked_cache.clone()];
        let (ident_bytes, digits) = varint(cache)?;
        if self.splices.iter().all(|splice| splice.old.len() == 1 && splice.new.len() == 1) {
            return Some(cache.into());
        }
        let name = digits + ident_bytes + STATS_AND_FLAGS_BYTES + 2 * self.index.kind.len_in_bytes();
        Some([&cache[..=name + cache.get(name..)?.find_byte(0)?], b"\0"].concat())
    }

    /// Keeps the monitor's token, and has git look at each new entry's file.
    fn fsmonitor(&self, rows: &[Row<'_>]) -> Option<Vec<u8>> {
        let (token, unclean) = self.index.fsmonitor()?;
        let is_unclean = |at: &usize| rows[*at].was_at.is_none_or(|old| unclean.binary_search(&old).is_ok());
        let bitmap = bitmap::encode(&(0..rows.len()).filter(is_unclean).collect::<Vec<_>>());
        Some([&count(2)[..], token, b"\0", &count(bitmap.len()), &bitmap].concat())
    }

    /// For a split index, takes out the rows that the shared file has, and gives the link to it. The link deletes the
    /// shared file's other entries, and replaces none.
    fn split_off_shared(&self, rows: &mut Vec<Row<'_>>) -> Option<Vec<u8>> {
        let Index { bytes, offsets, format, kind, .. } = self.index;
        let shared_id = bytes[format.link.clone()].get(..kind.len_in_bytes())?;
        let mut is_kept = vec![false; format.shared_fields.len()];
        rows.retain(|row| {
            let shared =
                row.was_at.and_then(|at| format.shared_fields.binary_search(&offsets[at].fields).ok());
            shared.inspect(|position| is_kept[*position] = true).is_none()
        });
        let deleted: Vec<_> = (0..is_kept.len()).filter(|position| !is_kept[*position]).collect();
        Some([shared_id, &bitmap::encode(&deleted), &bitmap::encode(&[])].concat())
    }
}
