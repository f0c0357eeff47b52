//! Keeps the untracked files within a total count and size.
//!
//! The largest groups are skipped first. A group is a whole untracked directory, or a lone file in a tracked one.
//! Taking a directory whole is what stops a build's thousand small folders from slipping through.

use bstr::ByteSlice;

use super::types::{Filtered, IndexLookup, Limits, SkipReason, Skipped};
use crate::repo_path::{RepoPath, RepoPathBuf};

struct FileGroup<'a> {
    path: &'a RepoPath,
    files: Vec<&'a RepoPathBuf>,
    bytes: u64,
}

/// Adds each of the sorted `candidates` to the kept or the skipped paths of `result`.
pub fn apply(
    candidates: &[RepoPathBuf],
    limits: &Limits,
    tracked: &impl IndexLookup,
    size: &impl Fn(&RepoPath) -> Option<u64>,
    result: &mut Filtered,
) {
    // The smallest are admitted first, so that sizes are read only for as many files as can be kept.
    let mut groups = groups(candidates, tracked);
    groups.sort_by_key(|group| group.files.len());
    let mut room = Some(limits.max_files);
    groups.retain_mut(|group| {
        room = room.and_then(|room| measure(group, room, limits, size, &mut result.skipped));
        if room.is_none() {
            result.skipped.push(Skipped::new(group.path, SkipReason::Budget, None));
        }
        room.is_some()
    });

    groups.sort_by_key(|group| (group.bytes, group.path.ends_with(b"/")));
    let mut total = 0_u64;
    for group in groups {
        total = total.saturating_add(group.bytes);
        if total <= limits.max_bytes {
            result.kept.extend(group.files.into_iter().cloned());
        } else {
            result.skipped.push(Skipped::new(group.path, SkipReason::Budget, Some(group.bytes)));
        }
    }
}

fn groups<'a>(candidates: &'a [RepoPathBuf], tracked: &impl IndexLookup) -> Vec<FileGroup<'a>> {
    let mut groups: Vec<FileGroup<'a>> = Vec::new();
    for file in candidates {
        if let Some(group) =
            groups.last_mut().filter(|group| group.path.ends_with(b"/") && file.starts_with(group.path))
        {
            group.files.push(file);
        } else {
            let end = file.find_iter("/").find(|&end| !tracked.holds_tracked_files(file.first_bytes(end)));
            groups.push(FileGroup {
                path: end.map_or(&**file, |end| file.first_bytes(end + 1)),
                files: vec![file],
                bytes: 0,
            });
        }
    }
    groups
}

/// Moves the large and the unreadable files of the group to `skipped`. Returns how many more files there is
/// room for, or `None` if the group does not fit.
fn measure(
    group: &mut FileGroup<'_>,
    mut room: usize,
    limits: &Limits,
    size: &impl Fn(&RepoPath) -> Option<u64>,
    skipped: &mut Vec<Skipped>,
) -> Option<usize> {
    for file in std::mem::take(&mut group.files) {
        match size(file) {
            None => skipped.push(Skipped::new(file, SkipReason::Unreadable, None)),
            Some(size) if size > limits.large_file_bytes => {
                skipped.push(Skipped::new(file, SkipReason::LargeFile, Some(size)));
            }
            Some(size) => {
                room = room.checked_sub(1)?;
                group.files.push(file);
                group.bytes = group.bytes.saturating_add(size);
            }
        }
    }
    Some(room)
}
