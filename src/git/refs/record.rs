//! What the readers of loose refs, packed refs and reftables have in common.

use std::collections::BTreeMap;

use gix_hash::{Kind, ObjectId};
use serde::{Deserialize, Serialize};

use crate::git::RefName;

/// An answer that was worked out in this process. `None` means that only git can tell.
pub type IfCertain<T> = Option<T>;

pub enum RefValue {
    /// Also a reftable's note that the ref was deleted.
    Missing,
    Id(ObjectId),
    Symbolic(RefName),
}

/// The end of a reflog's entry. Times cannot serve, since they are whole seconds and can be set. Checkpoints store it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReflogMark {
    /// An offset in the file, or a reftable's update index.
    pub(super) position: u64,
    /// A digest of the line, by which it is found again once older ones have expired.
    pub(super) line: Option<u32>,
}

/// One move of HEAD.
pub struct HeadEntry {
    pub(super) mark: ReflogMark,
    pub old: ObjectId,
    pub new: ObjectId,
    pub(super) seconds: u64,
    pub message: Vec<u8>,
}

/// A search for one ref, or for all refs under a prefix that ends in "/".
pub struct Search<'a> {
    pub wanted: &'a [u8],
    pub hash: Kind,
    pub found: BTreeMap<RefName, RefValue>,
}

impl Search<'_> {
    pub fn is_for_prefix(&self) -> bool {
        self.wanted.ends_with(b"/")
    }

    pub fn wants(&self, name: &[u8]) -> bool {
        if self.is_for_prefix() { name.starts_with(self.wanted) } else { name == self.wanted }
    }

    /// Whether no name from `name` onwards is wanted, in a sorted file.
    pub fn ends_before(&self, name: &[u8]) -> bool {
        name > self.wanted && !self.wants(name)
    }

    pub fn is_complete(&self) -> bool {
        !self.is_for_prefix() && !self.found.is_empty()
    }

    /// Sources are searched from the newest to the oldest, so a ref's first value stands.
    pub fn add(&mut self, name: &[u8], value: RefValue) {
        self.found.entry(name.into()).or_insert(value);
    }

    pub fn value_of_hex(&self, hex: &[u8]) -> IfCertain<RefValue> {
        let id = ObjectId::from_hex(hex).ok()?;
        (id.kind() == self.hash && !id.is_null()).then_some(RefValue::Id(id))
    }
}

/// Bisects a sorted file of `count` blocks for the last one whose first ref sorts before the wanted name, else 0.
pub fn first_block_to_read(
    count: u64,
    mut starts_before: impl FnMut(u64) -> IfCertain<bool>,
) -> IfCertain<u64> {
    let (mut low, mut high) = (0, count);
    while high - low > 1 {
        let middle = low.midpoint(high);
        if starts_before(middle)? { low = middle } else { high = middle }
    }
    Some(low)
}
