//! Parses an index file, as gitformat-index(5) describes it. Whatever is malformed gives `None`.

use std::sync::atomic::{AtomicU64, Ordering};

use bstr::ByteSlice;
use gix_hash::{Kind, oid};

use super::bitmap::set_bits;
use super::entry::{EXTENDED, INTENT_TO_ADD, IndexEntry, LONGEST_NAME, Mode, SKIP_WORKTREE, STAT_BYTES};
use super::table::{EntryOffsets, Index, IndexFormat, IndexHistory};
use crate::repo_path::RepoPath;

const HEADER_BYTES: usize = 12;
/// Keeps a small version 4 file from standing for gigabytes of paths.
const MAX_EXPANSION: usize = 64;

static SERIALS: AtomicU64 = AtomicU64::new(0);

/// Where the parts of one file are. A split index is two files.
#[derive(Default)]
struct IndexParts {
    offsets: Vec<EntryOffsets>,
    format: IndexFormat,
}

impl Index {
    pub fn empty(kind: Kind) -> Self {
        assemble(Vec::new(), IndexParts::default(), kind).expect("no entries are in order")
    }
}

/// `read_shared` gives the bytes of the shared index with that id.
pub fn decode(
    mut bytes: Vec<u8>,
    kind: Kind,
    read_shared: impl FnOnce(&oid) -> Option<Vec<u8>>,
) -> Option<Index> {
    let mut parts = parse(&mut bytes, 0, kind)?;
    if !parts.format.link.is_empty() {
        let link = bytes[parts.format.link.clone()].to_vec();
        let (id, bitmaps) = link.split_at_checked(kind.len_in_bytes())?;
        let id = oid::from_bytes_unchecked(id);
        if !id.is_null() {
            let start = bytes.len();
            bytes.extend(read_shared(id).filter(|shared| shared.ends_with(id.as_bytes()))?);
            let shared = parse(&mut bytes, start, kind)?;
            parts.format.shared_fields = shared.offsets.iter().map(|offset| offset.fields).collect();
            parts.offsets = join_split(&bytes, shared.offsets, &parts.offsets, bitmaps, kind)?;
        }
    }
    assemble(bytes, parts, kind)
}

/// Every lookup relies on the order of the entries, so that is checked.
fn assemble(bytes: Vec<u8>, parts: IndexParts, kind: Kind) -> Option<Index> {
    let mut submodules = Vec::new();
    let mut has_left_out_entries = false;
    let mut has_conflicts = false;
    let mut previous: Option<IndexEntry<'_>> = None;
    for (position, offset) in parts.offsets.iter().enumerate() {
        let entry = entry_at(&bytes, *offset, kind);
        let follows = |previous: IndexEntry<'_>| {
            previous.path < entry.path
                || (previous.path == entry.path && (1..entry.stage()).contains(&previous.stage()))
        };
        if entry.path.is_empty() || !previous.is_none_or(follows) {
            return None;
        }
        submodules.extend((entry.mode() == Mode::GITLINK).then_some(position));
        has_left_out_entries |= entry.skips_worktree();
        has_conflicts |= entry.stage() != 0;
        previous = Some(entry);
    }
    let IndexParts { offsets, format } = parts;
    let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
    Some(Index {
        stamp: None,
        is_stamp_reliable: true,
        serial,
        history: IndexHistory::starting_at(serial),
        kind,
        bytes,
        offsets,
        format,
        has_left_out_entries,
        has_conflicts,
        submodules,
    })
}

fn entry_at(bytes: &[u8], offset: EntryOffsets, kind: Kind) -> IndexEntry<'_> {
    IndexEntry::new(&bytes[offset.fields as usize..], RepoPath::new(offset.path(bytes)), kind)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The number of variable width that `encoded` starts with, and how many bytes it takes.
pub(super) fn varint(encoded: &[u8]) -> Option<(usize, usize)> {
    let digits = encoded.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    let digit = |byte: &u8| usize::from(byte & 0x7F);
    Some((
        encoded[1..digits].iter().fold(digit(&encoded[0]), |value, byte| (value + 1) << 7 | digit(byte)),
        digits,
    ))
}

/// Parses the file that runs from `start` to the end. The paths of version 4 are spelled out after it.
fn parse(bytes: &mut Vec<u8>, start: usize, kind: Kind) -> Option<IndexParts> {
    let end = bytes.len().checked_sub(kind.len_in_bytes())?;
    let content = &bytes[..end];
    content.get(start..)?.starts_with(b"DIRC").then_some(())?;
    let version = u32_at(content, start + 4).filter(|version| (2..=4).contains(version))?;
    let count = u32_at(content, start + 8).filter(|count| *count <= end / STAT_BYTES)?;

    let mut parts = IndexParts { offsets: Vec::with_capacity(count), ..IndexParts::default() };
    parts.format.has_compressed_paths = version == 4;
    parts.format.skips_hash = bytes[end..].iter().all(|byte| *byte == 0);
    let mut paths = ExpandedPaths { bytes: Vec::new(), last_start: 0, most_bytes: end * MAX_EXPANSION };
    let mut at = start + HEADER_BYTES;
    for _ in 0..count {
        let fields = at;
        at += STAT_BYTES + kind.len_in_bytes();
        let flags = u16_at(content, at)?;
        at += 2;
        if flags & EXTENDED != 0 {
            u16_at(content, at).filter(|extended| extended & !(SKIP_WORKTREE | INTENT_TO_ADD) == 0)?;
            at += 2;
        }
        let (path, path_length) = if version == 4 {
            at += paths.add(&content[at..])?;
            (bytes.len() + paths.last_start, paths.bytes.len() - paths.last_start)
        } else {
            let length = match flags & LONGEST_NAME {
                LONGEST_NAME => content[at..].find_byte(0)?,
                length => length.into(),
            };
            let path = at;
            at = fields + (at - fields + length + 1).next_multiple_of(8);
            (at <= end && content[path + length] == 0).then_some((path, length))?
        };
        parts.offsets.push(EntryOffsets {
            fields: fields.try_into().ok()?,
            path: path.try_into().ok()?,
            path_length: path_length.try_into().ok()?,
        });
    }
    parse_extensions(content, at, &mut parts)?;
    bytes.reserve_exact(paths.bytes.len());
    bytes.append(&mut paths.bytes);
    Some(parts)
}

fn parse_extensions(content: &[u8], mut at: usize, parts: &mut IndexParts) -> Option<()> {
    while at < content.len() {
        let body = at + 8..at + 8 + u32_at(content, at + 4)?;
        content.get(body.clone())?;
        match &content[at..at + 4] {
            b"TREE" => parts.format.cache_tree = body.clone(),
            b"FSMN" => parts.format.fsmonitor = body.clone(),
            b"link" => parts.format.link = body.clone(),
            b"sdir" => parts.format.is_sparse = true,
            b"REUC" => parts.format.resolve_undo = body.clone(),
            b"UNTR" => parts.format.untracked_cache = body.clone(),
            b"EOIE" | b"IEOT" => {}
            [b'A'..=b'Z', ..] => parts.format.has_unknown_extension = true,
            _ => return None,
        }
        at = body.end;
    }
    Some(())
}

/// Version 4 gives each path as a number of bytes to drop from the one before, and bytes to add.
struct ExpandedPaths {
    bytes: Vec<u8>,
    last_start: usize,
    most_bytes: usize,
}

impl ExpandedPaths {
    /// Returns how many bytes of `encoded` the path took.
    fn add(&mut self, encoded: &[u8]) -> Option<usize> {
        let (dropped, digits) = varint(encoded)?;
        let added = &encoded[digits..][..encoded[digits..].find_byte(0)?];
        let kept =
            self.last_start..self.bytes.len().checked_sub(dropped).filter(|end| *end >= self.last_start)?;
        self.last_start = self.bytes.len();
        self.bytes.extend_from_within(kept);
        self.bytes.extend_from_slice(added);
        (self.bytes.len() <= self.most_bytes).then_some(digits + added.len() + 1)
    }
}

/// Merges a split index with its shared one. The first entries of `own` replace shared ones, and the rest are
/// additions.
fn join_split(
    bytes: &[u8],
    mut shared: Vec<EntryOffsets>,
    own: &[EntryOffsets],
    bitmaps: &[u8],
    kind: Kind,
) -> Option<Vec<EntryOffsets>> {
    let (deleted, replaced) = if bitmaps.is_empty() {
        (Vec::new(), Vec::new())
    } else {
        let (deleted, rest) = set_bits(bitmaps, shared.len())?;
        (deleted, set_bits(rest, shared.len())?.0)
    };
    let (replacements, additions) = own.split_at_checked(replaced.len())?;
    for (position, replacement) in replaced.into_iter().zip(replacements) {
        shared[position].fields = replacement.fields;
    }
    let kept =
        shared.into_iter().enumerate().filter(|(position, _)| deleted.binary_search(position).is_err());
    let mut offsets: Vec<_> = additions.iter().copied().chain(kept.map(|(_, offset)| offset)).collect();
    let key = |offset: &EntryOffsets| (offset.path(bytes), entry_at(bytes, *offset, kind).stage());
    // The sort is stable, so an addition comes before a shared entry of its name, and is the one kept.
    offsets.sort_by_key(key);
    offsets.dedup_by_key(|offset| key(offset));
    Some(offsets)
}
