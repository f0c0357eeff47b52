//! The names in one directory, packed into two allocations.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::FileKind;

pub struct Names {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy)]
struct Slot {
    start: usize,
    length: u32,
    kind: FileKind,
}

/// Gathers names without allocating, unless the directory is a large one.
#[derive(Default)]
pub(super) struct Gathered {
    bytes: SmallVec<[u8; 2048]>,
    /// Most names differ within their first bytes, which compare far quicker as one number.
    slots: SmallVec<[(u128, Slot); 64]>,
}

impl Gathered {
    pub fn push(&mut self, name: &[u8], kind: FileKind) {
        let mut leading = [0; 17];
        let shown = name.len().min(16);
        leading[..shown].copy_from_slice(&name[..shown]);
        leading[shown] = if kind.is_directory() { b'/' } else { 0 };
        let key = u128::from_be_bytes(*leading.first_chunk().expect("there is a byte to spare"));
        let length = u32::try_from(name.len()).expect("no system has names of 4 GiB");
        self.slots.push((key, Slot { start: self.bytes.len(), length, kind }));
        self.bytes.extend_from_slice(name);
    }

    pub fn sorted(&mut self) -> Names {
        let mut names = Names { bytes: self.bytes.to_vec(), slots: Vec::new() };
        self.slots.sort_unstable_by(|(left_key, left), (right_key, right)| {
            left_key.cmp(right_key).then_with(|| {
                tree_order(
                    names.name(*left),
                    left.kind.is_directory(),
                    names.name(*right),
                    right.kind.is_directory(),
                )
            })
        });
        names.slots = self.slots.iter().map(|(_, slot)| *slot).collect();
        names
    }
}

impl Names {
    fn name(&self, slot: Slot) -> &[u8] {
        &self.bytes[slot.start..][..slot.length as usize]
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// The names, in `tree_order`.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], FileKind)> {
        self.slots.iter().map(|slot| (self.name(*slot), slot.kind))
    }

    /// Whether `wanted` is among the names, in any case. A file system that ignores case would find it.
    pub fn may_hold(&self, wanted: &[u8]) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.length as usize == wanted.len() && self.name(*slot).eq_ignore_ascii_case(wanted))
    }
}

/// The order of git's trees and index: by bytes, with a "/" after each directory's name.
pub fn tree_order(left: &[u8], left_is_directory: bool, right: &[u8], right_is_directory: bool) -> Ordering {
    let shared = left.len().min(right.len());
    let next = |name: &[u8], is_directory: bool| name.get(shared).copied().or(is_directory.then_some(b'/'));
    left[..shared]
        .cmp(&right[..shared])
        .then_with(|| next(left, left_is_directory).cmp(&next(right, right_is_directory)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_sorts_as_if_its_name_ended_in_a_slash() {
        let mut names = Gathered::default();
        for (name, kind) in [("a0", FileKind::File), ("a", FileKind::Directory), ("a.b", FileKind::File)] {
            names.push(name.as_bytes(), kind);
        }
        let names = names.sorted();
        assert_eq!(names.iter().map(|(name, _)| name).collect::<Vec<_>>(), [&b"a.b"[..], b"a", b"a0"]);
    }
}
