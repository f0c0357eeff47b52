//! The index as a state stores it: compact, with entries and flags but no stat data.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::error::damaged;
use crate::error::Result;
use crate::git::{Index, IndexEntry};
use crate::repo_path::RepoPathBuf;

const STAGE: u8 = 0b11;
const INTENT_TO_ADD: u8 = 1 << 2;
const ASSUME_UNCHANGED: u8 = 1 << 3;
const SKIP_WORKTREE: u8 = 1 << 4;
/// Limits the prefix that a path shares with the previous one, so that a small state cannot unpack to gigabytes.
const MAX_SHARED_BYTES: usize = 255;

#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedIndex(pub String);

/// How many bytes the path shares with the one before, the rest of it, the mode, the flags and the id.
type PackedEntry<'a> = (u8, &'a [u8], u32, u8, &'a [u8]);

#[derive(PartialEq, Eq)]
pub struct UnpackedEntry {
    pub path: RepoPathBuf,
    pub mode: u32,
    flags: u8,
    pub id: ObjectId,
}

impl UnpackedEntry {
    pub fn stage(&self) -> u8 {
        self.flags & STAGE
    }

    pub fn is_intent_to_add(&self) -> bool {
        self.flags & INTENT_TO_ADD != 0
    }

    pub fn is_left_out(&self) -> bool {
        self.flags & SKIP_WORKTREE != 0
    }

    pub fn hides_more_than(&self, earlier: Option<&Self>) -> bool {
        self.flags & !earlier.map_or(0, |earlier| earlier.flags) & (ASSUME_UNCHANGED | SKIP_WORKTREE) != 0
    }

    pub fn value(&self) -> String {
        format!("{:o} {} {}", self.mode, self.id, self.flags)
    }
}

impl PackedIndex {
    pub fn of<'a>(index: &'a Index) -> Self {
        let mut previous: &[u8] = b"";
        let pack = |entry: IndexEntry<'a>| -> PackedEntry<'a> {
            let path = entry.path;
            let shared = path
                .iter()
                .zip(previous)
                .take(MAX_SHARED_BYTES)
                .take_while(|(left, right)| left == right)
                .count();
            previous = path;
            let named = [
                (entry.is_intent_to_add(), INTENT_TO_ADD),
                (entry.is_assumed_unchanged(), ASSUME_UNCHANGED),
                (entry.skips_worktree(), SKIP_WORKTREE),
            ];
            let flags =
                named.iter().filter(|(is_set, _)| *is_set).fold(entry.stage(), |all, (_, bit)| all | bit);
            (
                u8::try_from(shared).unwrap_or(u8::MAX),
                &path[shared..],
                entry.mode().0,
                flags,
                entry.id().as_bytes(),
            )
        };
        let packed: Vec<_> = index.entries(index.all()).map(pack).collect();
        if packed.is_empty() {
            return Self::default();
        }
        Self(STANDARD.encode(postcard::to_stdvec(&packed).expect("writing to memory cannot fail")))
    }

    /// Unpacks the entries, sorted by path and then by stage.
    pub fn entries(&self) -> Result<Vec<UnpackedEntry>> {
        let unpack = || {
            let bytes = STANDARD.decode(&self.0).ok()?;
            let packed: Vec<PackedEntry<'_>> =
                if bytes.is_empty() { Vec::new() } else { postcard::from_bytes(&bytes).ok()? };
            let mut entries: Vec<UnpackedEntry> = Vec::with_capacity(packed.len());
            for (shared, rest, mode, flags, id) in packed {
                let start = entries.last().map_or(&[][..], |last| &last.path).get(..shared.into())?;
                entries.push(UnpackedEntry {
                    path: [start, rest].concat().into(),
                    mode,
                    flags,
                    id: ObjectId::try_from(id).ok()?,
                });
            }
            entries.sort_by(|left, right| left.path.cmp(&right.path));
            Some(entries)
        };
        unpack().ok_or_else(|| damaged("index"))
    }
}
