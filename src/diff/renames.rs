//! Pairs deleted files with new ones, by git's measure of how alike they are. Blocks.
//!
//! Git compares every pair, and gives up past a limit. Here each new file is compared with the few deleted ones that
//! share its rarer lines, so the time grows with the number of files.

use std::cmp::Reverse;

use bstr::ByteSlice;
use foldhash::HashMap;
use gix_hash::{Kind, ObjectId};
use xxhash_rust::xxh3::xxh3_64;

use super::file_pair::{Content, Contents, FilePair, Side, batch_size};
use super::lines::is_binary;
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Mode};

const MIN_PERCENT: u8 = 50;
/// A file that keeps its name wins over a closer match if it is at least this alike.
const NAMESAKE_PERCENT: u8 = 75;
/// Content is compared in spans: lines, cut into pieces of at most this many bytes.
const SPAN_BYTES: usize = 64;
/// A span that occurs in more deleted files than this is too common to help choose candidates.
const MAX_FILES_PER_SPAN: usize = 64;
const CANDIDATES: usize = 8;

/// What is kept of a deleted or a new file's content.
struct Fingerprint<'a> {
    /// The file's position in the list of changes.
    position: usize,
    name: &'a [u8],
    mode: Mode,
    id: Option<ObjectId>,
    size: usize,
    /// The hash of each distinct span, sorted, with the bytes that its occurrences cover.
    spans: Vec<(u64, usize)>,
}

/// The positions of a deleted file and a new one, and how alike they are in percent.
type Rename = (usize, usize, u8);

pub fn pair(
    mut changes: Vec<FilePair>,
    contents: &impl Contents,
    kind: Kind,
    call: &Call,
) -> Result<Vec<FilePair>> {
    let positions_lacking = |lacks: fn(&FilePair) -> bool| -> Vec<_> {
        (0..changes.len()).filter(|position| lacks(&changes[*position])).collect()
    };
    let deleted = positions_lacking(|change| change.after.is_none());
    let added = positions_lacking(|change| change.before.is_none());
    if deleted.is_empty() || added.is_empty() {
        return Ok(changes);
    }
    let fingerprints = |positions: &[usize], side: Side| {
        disk::in_parallel(positions, batch_size(positions.len()), |batch| {
            let mut reader = contents.reader()?;
            let take = |position: &usize| {
                call.check()?;
                let change = &changes[*position];
                Fingerprint::of(*position, change, &change.read(side, &mut reader)?, kind)
            };
            batch.iter().map(take).collect()
        })
    };
    let mut sources = fingerprints(&deleted, Side::Before)?;
    let mut targets = fingerprints(&added, Side::After)?;

    let mut is_paired = vec![false; changes.len()];
    let mut pairs = identical(&sources, &targets, &mut is_paired);
    for files in [&mut sources, &mut targets] {
        files.retain(|file| !is_paired[file.position] && file.mode.is_file());
    }
    pairs.extend(similar(&sources, &targets, &mut is_paired, call)?);
    for (source, target, percent) in pairs {
        changes[target].before = changes[source].before.take();
        changes[target].origin = Some((changes[source].path.clone(), percent));
        changes[target].is_unconverted |= changes[source].is_unconverted;
    }
    changes.retain(|change| change.before.is_some() || change.after.is_some());
    Ok(changes)
}

impl<'a> Fingerprint<'a> {
    fn of(position: usize, change: &'a FilePair, content: &Content, kind: Kind) -> Result<Self> {
        let version = change.before.or(change.after).expect("a change has at least one side");
        let name = change.path.name();
        let unread = Self { position, name, mode: version.mode, id: version.id, size: 0, spans: Vec::new() };
        let Content::Bytes(bytes) = content else { return Ok(unread) };
        let hash = || ContentId::of(kind, bytes).map(|id| id.0).during("hash", &change.path.to_path_buf());
        Ok(Self {
            id: Some(version.id.map_or_else(hash, Ok)?),
            size: bytes.len(),
            spans: spans_of(bytes),
            ..unread
        })
    }

    fn percent_alike(&self, other: &Self) -> u8 {
        let larger = self.size.max(other.size);
        if larger == 0 || 2 * self.size.min(other.size) < larger {
            return 0;
        }
        let bytes_in_other = |hash: u64| {
            other.spans.binary_search_by_key(&hash, |(hash, _)| *hash).map_or(0, |at| other.spans[at].1)
        };
        let shared: usize = self.spans.iter().map(|(hash, bytes)| bytes_in_other(*hash).min(*bytes)).sum();
        u8::try_from(100 * shared / larger).unwrap_or(100)
    }
}

fn spans_of(bytes: &[u8]) -> Vec<(u64, usize)> {
    let normalized = (!is_binary(bytes) && bytes.contains_str("\r\n")).then(|| bytes.replace("\r\n", "\n"));
    let lines = normalized.as_deref().unwrap_or(bytes).lines_with_terminator();
    let mut spans: Vec<_> =
        lines.flat_map(|line| line.chunks(SPAN_BYTES)).map(|span| (xxh3_64(span), span.len())).collect();
    spans.sort_unstable();
    spans.dedup_by(|later, first| {
        let is_repeat = later.0 == first.0;
        first.1 += if is_repeat { later.1 } else { 0 };
        is_repeat
    });
    spans
}

/// Pairs the files with identical content, first those that also have the same name.
fn identical(
    sources: &[Fingerprint<'_>],
    targets: &[Fingerprint<'_>],
    is_paired: &mut [bool],
) -> Vec<Rename> {
    let mut pairs = Vec::new();
    for by_name in [true, false] {
        let key = |file: &Fingerprint<'_>| {
            let mode = if file.mode.is_file() { Mode::FILE } else { file.mode };
            Some((file.id?, mode, by_name.then(|| file.name.to_vec())))
        };
        let mut free: HashMap<_, Vec<_>> = HashMap::default();
        for source in sources.iter().rev().filter(|source| !is_paired[source.position]) {
            if let Some(key) = key(source) {
                free.entry(key).or_default().push(source.position);
            }
        }
        for target in targets {
            let key = key(target).filter(|_| !is_paired[target.position]);
            if let Some(source) = key.and_then(|key| free.get_mut(&key)?.pop()) {
                is_paired[source] = true;
                is_paired[target.position] = true;
                pairs.push((source, target.position, 100));
            }
        }
    }
    pairs
}

fn similar(
    sources: &[Fingerprint<'_>],
    targets: &[Fingerprint<'_>],
    is_paired: &mut [bool],
    call: &Call,
) -> Result<Vec<Rename>> {
    let mut by_span: Vec<(u64, usize)> = Vec::new();
    let mut by_name: HashMap<&[u8], Vec<usize>> = HashMap::default();
    for (at, source) in sources.iter().enumerate() {
        by_span.extend(source.spans.iter().map(|(hash, _)| (*hash, at)));
        by_name.entry(source.name).or_default().push(at);
    }
    by_span.sort_unstable();
    let mut matches = disk::in_parallel(targets, batch_size(targets.len()), |batch| {
        let mut matches = Vec::new();
        for target in batch {
            call.check()?;
            let namesakes = by_name.get(target.name).map_or(&[][..], Vec::as_slice);
            let few_namesakes = namesakes.iter().copied().filter(|_| namesakes.len() <= CANDIDATES);
            for source in candidates(target, &by_span).chain(few_namesakes).map(|at| &sources[at]) {
                let percent = target.percent_alike(source);
                let keeps_name = source.name == target.name;
                let wins_by_name = keeps_name && namesakes.len() == 1 && percent >= NAMESAKE_PERCENT;
                let rank = Reverse((wins_by_name, percent, keeps_name));
                matches.extend(
                    (percent >= MIN_PERCENT).then_some((rank, (source.position, target.position, percent))),
                );
            }
        }
        Ok(matches)
    })?;
    matches.sort_unstable();
    let claim = |&(source, target, _): &Rename| {
        let is_free = !is_paired[source] && !is_paired[target];
        is_paired[source] |= is_free;
        is_paired[target] |= is_free;
        is_free
    };
    Ok(matches.into_iter().map(|(_, pair)| pair).filter(claim).collect())
}

/// The sources that have the most of the target's rarer spans.
fn candidates(target: &Fingerprint<'_>, by_span: &[(u64, usize)]) -> impl Iterator<Item = usize> {
    let mut shared: HashMap<usize, usize> = HashMap::default();
    for (hash, bytes) in &target.spans {
        let from_first = &by_span[by_span.partition_point(|(other, _)| other < hash)..];
        if from_first.get(MAX_FILES_PER_SPAN).is_none_or(|(other, _)| other != hash) {
            for (_, source) in from_first.iter().take_while(|(other, _)| other == hash) {
                *shared.entry(*source).or_default() += bytes;
            }
        }
    }
    let mut ranked: Vec<_> = shared.into_iter().map(|(source, bytes)| (Reverse(bytes), source)).collect();
    ranked.sort_unstable();
    ranked.into_iter().take(CANDIDATES).map(|(_, source)| source)
}
