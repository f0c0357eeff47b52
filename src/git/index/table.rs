//! The entries of an index that has been read, and the ways to look them up.

use std::ops::Range;
use std::sync::Arc;

use gix_hash::Kind;

use super::bitmap;
use super::cache_tree::CacheTree;
use super::entry::{Blob, EntryValue, IndexEntry, Mode};
use super::stamp::IndexStamp;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct Index {
    /// `None` for the empty index of a repository that has no index file.
    pub(super) stamp: Option<IndexStamp>,
    /// False if the file could be replaced by another with the same stamp.
    pub(super) is_stamp_reliable: bool,
    /// Differs from that of every other index that this process has read.
    pub(super) serial: u64,
    pub(super) history: IndexHistory,
    pub(super) kind: Kind,
    pub(super) bytes: Vec<u8>,
    pub(super) offsets: Vec<EntryOffsets>,
    pub(super) format: IndexFormat,
    pub(super) has_left_out_entries: bool,
    pub(super) has_conflicts: bool,
    /// The positions of the gitlinks.
    pub(super) submodules: Vec<usize>,
}

/// The changes that led to one version from the earlier ones that this process has read.
#[derive(Clone)]
pub(super) struct IndexHistory {
    /// The serial of the first version.
    pub lineage: u64,
    /// The serial of the oldest version from which all changes are known.
    pub known_from: u64,
    /// The paths that each version changed, with its serial, oldest first.
    pub steps: Vec<(u64, Arc<[RepoPathBuf]>)>,
}

impl IndexHistory {
    pub fn starting_at(serial: u64) -> Self {
        Self { lineage: serial, known_from: serial, steps: Vec::new() }
    }
}

/// How the file was written, and where the body of each extension is in the bytes.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a feature of the file, in any combination")]
pub(super) struct IndexFormat {
    pub has_compressed_paths: bool,
    /// Whether `index.skipHash` has left zeros in the place of the checksum.
    pub skips_hash: bool,
    pub cache_tree: Range<usize>,
    pub resolve_undo: Range<usize>,
    pub untracked_cache: Range<usize>,
    pub fsmonitor: Range<usize>,
    pub link: Range<usize>,
    /// In a split index, where the fields of each entry of the shared file are.
    pub shared_fields: Vec<u32>,
    pub is_sparse: bool,
    pub has_unknown_extension: bool,
}

/// Where one entry is in the bytes. The path has its own offset because version 4 and split indexes store it elsewhere.
#[derive(Clone, Copy)]
pub(super) struct EntryOffsets {
    pub(super) fields: u32,
    pub(super) path: u32,
    pub(super) path_length: u32,
}

impl EntryOffsets {
    pub(super) fn path(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.path as usize..][..self.path_length as usize]
    }
}

/// One name in a directory of the index.
pub struct IndexChild<'a> {
    pub name: &'a [u8],
    /// A file's stages, or all the entries under a directory.
    pub entries: Range<usize>,
    pub is_directory: bool,
}

impl Index {
    /// Whether the file has an optional extension that may mean something to git, and means nothing here.
    pub fn has_unknown_extension(&self) -> bool {
        self.format.has_unknown_extension
    }

    pub fn serial(&self) -> u64 {
        self.serial
    }

    pub fn hash_kind(&self) -> Kind {
        self.kind
    }

    pub fn all(&self) -> Range<usize> {
        0..self.offsets.len()
    }

    #[inline]
    pub fn entry(&self, position: usize) -> IndexEntry<'_> {
        let offset = self.offsets[position];
        IndexEntry::new(
            &self.bytes[offset.fields as usize..],
            RepoPath::new(offset.path(&self.bytes)),
            self.kind,
        )
    }

    pub fn entries(&self, positions: Range<usize>) -> impl Iterator<Item = IndexEntry<'_>> + Clone {
        positions.map(|position| self.entry(position))
    }

    /// The entries at exactly `path`: one, none, or the stages of a conflict.
    pub fn at(&self, path: &RepoPath) -> Range<usize> {
        self.range(path, |other| other == path.as_bytes())
    }

    /// The first entry at `path`.
    pub fn get(&self, path: &RepoPath) -> Option<IndexEntry<'_>> {
        self.entries(self.at(path)).next()
    }

    pub fn values_at(&self, path: &RepoPath) -> Vec<EntryValue> {
        self.entries(self.at(path)).map(IndexEntry::value).collect()
    }

    /// What a commit of the index would hold at `path`.
    pub fn staged_blob(&self, path: &RepoPath) -> Option<Blob> {
        self.get(path).filter(|entry| entry.stage() == 0 && !entry.is_intent_to_add()).map(IndexEntry::blob)
    }

    /// The paths that cannot stay beside a file at `path`: those above it and those under it.
    pub fn in_the_way<'a>(&'a self, path: &'a RepoPath) -> impl Iterator<Item = &'a RepoPath> {
        let above = path.ancestors().filter(|directory| self.get(directory).is_some());
        above.chain(self.entries(self.under(path)).map(|entry| entry.path))
    }

    pub fn unmerged_paths(&self) -> Vec<RepoPathBuf> {
        let entries = self.entries(if self.has_conflicts { self.all() } else { 0..0 });
        let mut paths: Vec<_> = entries.filter(|it| it.stage() != 0).map(|it| it.path.to_owned()).collect();
        paths.dedup();
        paths
    }

    pub fn under(&self, directory: &RepoPath) -> Range<usize> {
        let prefix = directory.as_prefix();
        self.range(&prefix, |other| other.starts_with(&prefix))
    }

    fn range(&self, first: &[u8], belongs: impl Fn(&[u8]) -> bool) -> Range<usize> {
        let start = self.offsets.partition_point(|offset| offset.path(&self.bytes) < first);
        start..self.end_of_run(start..self.offsets.len(), belongs)
    }

    /// The first of `positions` whose path fails `belongs`. The paths that pass must all come first.
    fn end_of_run(&self, positions: Range<usize>, belongs: impl Fn(&[u8]) -> bool) -> usize {
        positions.start + self.offsets[positions].partition_point(|offset| belongs(offset.path(&self.bytes)))
    }

    /// The names directly in `directory`, whose entries are `positions`, in git's order.
    ///
    /// A directory that a sparse index has collapsed holds one entry, whose name is empty.
    pub fn children(
        &self,
        directory: &RepoPath,
        mut positions: Range<usize>,
    ) -> impl Iterator<Item = IndexChild<'_>> {
        let name_start = if directory.is_empty() { 0 } else { directory.len() + 1 };
        std::iter::from_fn(move || {
            let start = positions.clone().next()?;
            let path = self.offsets[start].path(&self.bytes);
            let slash =
                path[name_start..].iter().position(|byte| *byte == b'/').map(|slash| name_start + slash);
            positions.start = match slash {
                Some(slash) => self.end_of_run(positions.clone(), |other| other.starts_with(&path[..=slash])),
                None if !self.has_conflicts || self.entry(start).stage() == 0 => start + 1,
                None => self.end_of_run(positions.clone(), |other| other == path),
            };
            let name = &path[name_start..slash.unwrap_or(path.len())];
            Some(IndexChild { name, entries: start..positions.start, is_directory: slash.is_some() })
        })
    }

    /// The entries at `path`, under any ASCII case if `ignore_case`.
    pub fn spellings(&self, path: &RepoPath, ignore_case: bool) -> Vec<IndexEntry<'_>> {
        if !ignore_case {
            return self.entries(self.at(path)).collect();
        }
        let runs = self.starting_in_any_case(path).into_iter();
        runs.flat_map(|run| self.entries(run).take_while(|entry| entry.path.len() == path.len())).collect()
    }

    pub fn has_directory(&self, directory: &RepoPath, ignore_case: bool) -> bool {
        !self.under(directory).is_empty()
            || (ignore_case && !self.starting_in_any_case(&directory.as_prefix()).is_empty())
    }

    /// `path` with its directories in the case that the index already has them in, as `git add` stores a new file under
    /// `core.ignoreCase`.
    pub fn in_known_case(&self, path: &RepoPath) -> RepoPathBuf {
        let with_known_directory = |directory: &RepoPath| {
            let runs =
                [self.under(directory)].into_iter().chain(self.starting_in_any_case(&directory.as_prefix()));
            let known = self.entry(runs.flatten().next()?).path;
            Some(RepoPath::new(&[&known[..directory.len()], &path[directory.len()..]].concat()).to_owned())
        };
        path.ancestors().rev().find_map(with_known_directory).unwrap_or_else(|| path.into())
    }

    /// The runs of entries that start with `prefix` in any ASCII case, found by narrowing a byte at a time.
    fn starting_in_any_case(&self, prefix: &[u8]) -> Vec<Range<usize>> {
        let mut runs = Vec::from([self.all()]);
        for (at, byte) in prefix.iter().enumerate() {
            let cases = [byte.to_ascii_uppercase(), byte.to_ascii_lowercase()];
            let cases = &cases[..if byte.is_ascii_alphabetic() { 2 } else { 1 }];
            let narrowed = |run: &Range<usize>, byte: &u8| {
                let start = self.end_of_run(run.clone(), |path| path.get(at) < Some(byte));
                start..self.end_of_run(start..run.end, |path| path.get(at) == Some(byte))
            };
            let all_cases = runs.iter().flat_map(|run| cases.iter().map(|byte| narrowed(run, byte)));
            runs = all_cases.filter(|run| !run.is_empty()).collect();
            if runs.is_empty() {
                break;
            }
        }
        runs
    }

    /// Whether `path` is a tracked file, or a directory that holds one.
    pub fn tracks(&self, path: &RepoPath, ignore_case: bool) -> bool {
        !self.spellings(path, ignore_case).is_empty() || self.has_directory(path, ignore_case)
    }

    /// Whether some directories may stand as one entry each.
    pub fn is_sparse(&self) -> bool {
        self.format.is_sparse
    }

    /// Whether a sparse index has one entry for this whole directory.
    pub fn is_collapsed(&self, directory: &RepoPath) -> bool {
        self.format.is_sparse && !self.at(&directory.as_prefix()).is_empty()
    }

    pub fn has_conflicts(&self) -> bool {
        self.has_conflicts
    }

    pub fn has_left_out_entries(&self) -> bool {
        self.has_left_out_entries
    }

    pub fn is_left_out(&self, path: &RepoPath) -> bool {
        self.has_left_out_entries && self.entries(self.at(path)).any(IndexEntry::skips_worktree)
    }

    pub fn is_submodule(&self, path: &RepoPath) -> bool {
        !self.submodules.is_empty() && self.entries(self.at(path)).any(|entry| entry.mode() == Mode::GITLINK)
    }

    pub fn submodules(&self) -> impl Iterator<Item = &RepoPath> {
        self.submodules.iter().map(|position| self.entry(*position).path)
    }

    /// Whether the file may have been written again after git looked: to a git that compares seconds, and to one
    /// that compares nanoseconds.
    pub fn raciness(&self, entry: IndexEntry<'_>) -> [bool; 2] {
        let modified = entry.stat().mtime;
        [modified.0 >= self.written().0, modified >= self.written()]
    }

    /// When the index file was written, as an entry would record that time.
    pub fn written(&self) -> (u32, u32) {
        self.stamp.as_ref().map_or((0, 0), IndexStamp::written)
    }

    pub fn cache_tree(&self) -> Option<CacheTree<'_>> {
        CacheTree::decode(&self.bytes[self.format.cache_tree.clone()], self.kind)
    }

    /// The token that git last had from its file monitor, and the positions of the entries that were not clean then.
    pub fn fsmonitor(&self) -> Option<(&[u8], Vec<usize>)> {
        bitmap::fsmonitor(&self.bytes[self.format.fsmonitor.clone()], self.offsets.len())
    }
}
