//! Keeps the untracked files within a total count and size.
//!
//! What goes is a whole untracked directory, or a lone file in a tracked one, the largest first.
//! Taking a directory whole is what stops a build's thousand small folders from slipping through.

use bstr::ByteSlice;

use super::filter::{Filtered, Limits, Reason, Skipped, Tracked};
use crate::text::Text;

struct Unit<'a> {
    path: &'a [u8],
    files: Vec<&'a Text>,
    bytes: u64,
}

/// `candidates` are sorted.
pub fn apply(
    candidates: &[Text],
    limits: &Limits,
    tracked: &impl Tracked,
    size: &impl Fn(&[u8]) -> Option<u64>,
    result: &mut Filtered,
) {
    // The smallest are admitted first, so that sizes are read only for as many files as can be kept.
    let mut units = units(candidates, tracked);
    units.sort_by_key(|unit| unit.files.len());
    let mut room = Some(limits.max_files);
    units.retain_mut(|unit| {
        room = room.and_then(|room| measure(unit, room, limits, size, &mut result.skipped));
        if room.is_none() {
            result.skipped.push(Skipped::new(unit.path, Reason::Budget, None));
        }
        room.is_some()
    });

    units.sort_by_key(|unit| (unit.bytes, unit.path.ends_with(b"/")));
    let mut total = 0_u64;
    for unit in units {
        total = total.saturating_add(unit.bytes);
        if total <= limits.max_bytes {
            result.kept.extend(unit.files.into_iter().cloned());
        } else {
            result.skipped.push(Skipped::new(unit.path, Reason::Budget, Some(unit.bytes)));
        }
    }
}

fn units<'a>(candidates: &'a [Text], tracked: &impl Tracked) -> Vec<Unit<'a>> {
    let mut units: Vec<Unit<'a>> = Vec::new();
    for file in candidates {
        if let Some(unit) =
            units.last_mut().filter(|unit| unit.path.ends_with(b"/") && file.starts_with(unit.path))
        {
            unit.files.push(file);
        } else {
            let end = file.find_iter("/").find(|&end| !tracked.holds_tracked_files(&file[..end]));
            units.push(Unit { path: end.map_or(&**file, |end| &file[..=end]), files: vec![file], bytes: 0 });
        }
    }
    units
}

/// Takes the large and the unreadable files out of `unit`. Returns the room left, or `None` if it does not fit.
fn measure(
    unit: &mut Unit<'_>,
    mut room: usize,
    limits: &Limits,
    size: &impl Fn(&[u8]) -> Option<u64>,
    skipped: &mut Vec<Skipped>,
) -> Option<usize> {
    for file in std::mem::take(&mut unit.files) {
        match size(file) {
            None => skipped.push(Skipped::new(file, Reason::Unreadable, None)),
            Some(size) if size > limits.large_file_bytes => {
                skipped.push(Skipped::new(file, Reason::LargeFile, Some(size)));
            }
            Some(size) => {
                room = room.checked_sub(1)?;
                unit.files.push(file);
                unit.bytes = unit.bytes.saturating_add(size);
            }
        }
    }
    Some(room)
}
