//! Remembers which hunks of a diff have been applied to a text, since that says exactly where each other hunk
//! belongs. Pure.
//!
//! The text alone may not say it: with little context, two sets of hunks can give the same text among repeated lines.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::call::lock;
use crate::patch::{FilePatch, Hunk};
use crate::text;

const REMEMBERED_TEXTS: usize = 1024;

/// The hunks applied to each recent text. The key is a digest of the diff's ids and the text, so no entry can go stale.
#[derive(Default)]
pub struct HunkHistory(Mutex<VecDeque<(u128, AppliedHunks)>>);

/// Describes a text as one side of a diff, with some of the diff's changes made or undone.
#[derive(Clone)]
pub struct AppliedHunks {
    is_from_new_side: bool,
    /// Each change's position in the old file, and the lines by which the new file is longer there. Sorted.
    toggled: Vec<(usize, isize)>,
}

fn key(patch: &FilePatch, text: &[u8]) -> u128 {
    let mut ids = [&patch.before, &patch.after].map(|side| side.as_ref().and_then(|side| side.id.as_ref()));
    if patch.is_reversed {
        ids.reverse();
    }
    text::digest(&(ids, xxhash_rust::xxh3::xxh3_128(text)))
}

impl HunkHistory {
    pub(super) fn get(&self, patch: &FilePatch, text: &[u8]) -> Option<AppliedHunks> {
        let key = key(patch, text);
        lock(&self.0).iter().rfind(|(known, _)| *known == key).map(|(_, applied)| applied.clone())
    }

    pub(super) fn insert(&self, patch: &FilePatch, text: &[u8], applied: AppliedHunks) {
        let entry = (key(patch, text), applied);
        let mut known = lock(&self.0);
        if known.len() == REMEMBERED_TEXTS {
            known.pop_front();
        }
        known.push_back(entry);
    }
}

impl AppliedHunks {
    pub fn none_yet(is_from_new_side: bool) -> Self {
        Self { is_from_new_side, toggled: Vec::new() }
    }

    /// Where each hunk starts in the text, and the description of the text once they are applied. `None` if
    /// one of them is applied already.
    pub fn with_hunks(&self, patch: &FilePatch, hunks: &[Hunk]) -> Option<(Vec<usize>, Self)> {
        let is_undoing = patch.is_reversed != self.is_from_new_side;
        let mut earlier = self.toggled.iter().peekable();
        let mut shift = 0;
        let mut starts = Vec::new();
        let mut changes = Vec::new();
        for hunk in hunks {
            let first = changes.len();
            changes.extend(changes_of(hunk, patch.is_reversed));
            while let Some((_, growth)) = earlier.next_if(|(position, _)| *position < changes[first].0) {
                shift += if self.is_from_new_side { -growth } else { *growth };
            }
            let start = if is_undoing { hunk.after.start } else { hunk.before.start };
            starts.push(start.checked_add_signed(shift)?);
        }
        changes.sort_unstable();
        changes.iter().all(|change| self.toggled.binary_search(change).is_ok() == is_undoing).then_some(())?;
        let mut toggled = self.toggled.clone();
        if is_undoing {
            toggled.retain(|change| changes.binary_search(change).is_err());
        } else {
            toggled.extend(changes);
            toggled.sort_unstable();
        }
        Some((starts, Self { toggled, ..*self }))
    }
}

fn changes_of(hunk: &Hunk, is_reversed: bool) -> impl Iterator<Item = (usize, isize)> {
    let start = if is_reversed { hunk.after.start } else { hunk.before.start };
    hunk.changes.iter().map(move |change| {
        let change = if is_reversed { change.invert() } else { change.clone() };
        (
            start + change.before.start as usize,
            change.after.len().cast_signed() - change.before.len().cast_signed(),
        )
    })
}
