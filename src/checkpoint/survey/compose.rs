//! Joins the comparison with the base and the selection of what else is worth saving into one picture.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::comparison::Comparison;
use super::select::Selected;
use super::{Looker, Request};
use crate::checkpoint::coverage::{Coverage, selection_of};
use crate::checkpoint::picture::Picture;
use crate::checkpoint::staging::Staging;
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{ContentId, Head, MAX_POINTER_BYTES};
use crate::path;
use crate::probe::{PathState, Probed};
use crate::snapshot::{Reason, Skipped};
use crate::status::StatusOptions;
use crate::text::Text;

pub struct Survey {
    pub picture: Picture,
    /// Of the overlay's contents.
    pub sizes: HashMap<ContentId, u64>,
    pub staging: Option<Staging>,
    pub head: Head,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Text>,
}

pub type Findings = BTreeMap<Text, Probed>;

impl Survey {
    /// It has no index, head or warnings as yet. `findings` are those of `Looker::find_all`.
    pub(super) fn compose(
        mut findings: Findings,
        selected: Selected,
        comparison: &Comparison,
        is_sparse: bool,
        request: &Request<'_>,
        looker: &Looker<'_>,
    ) -> Result<Self> {
        let Selected { mut skipped, unlisted, rules, .. } = selected;
        skipped.extend(settle_large_files(&mut findings, comparison, request, looker)?);
        let reported = selection_of(&skipped);
        let unreadable =
            findings.iter().filter(|(path, found)| found.is_unreadable() && !reported.contains(path));
        skipped.extend(unreadable.map(|(path, _)| Skipped::new(path, Reason::Unreadable, None)));
        skipped.sort_by(|left, right| left.path.cmp(&right.path));
        skipped.dedup_by(|later, earlier| later.path == earlier.path);

        let coverage = Coverage::new(request.options, &skipped, rules, request.exclusions.clone());
        let mut entries = Vec::with_capacity(findings.len());
        let mut sizes = HashMap::with_capacity(findings.len());
        for (path, Probed { mut state, size }) in findings {
            if is_sparse && state == PathState::Absent && comparison.is_left_out(&path) {
                state = PathState::Unknown;
            }
            if state
                != comparison
                    .base
                    .at(&path)
                    .map_or(PathState::Absent, |entry| comparison.usual.state_of(entry))
            {
                sizes.extend(state.content().map(|id| (id, size)));
                entries.push((path, state));
            }
        }
        let overlay = entries.into_iter().collect();
        let mut picture =
            Picture { base: comparison.base.clone(), usual: comparison.usual, overlay, coverage };
        forget_untracked_ignored(&mut picture, comparison);
        picture.coverage.unlisted = around_captured(unlisted, &picture, looker)?;
        Ok(Self { picture, sizes, staging: None, head: Head::default(), skipped, warnings: Vec::new() })
    }
}

/// The base has these paths, but git does not track what is there now: a secret just untracked, say.
fn forget_untracked_ignored(picture: &mut Picture, comparison: &Comparison) {
    let changed = comparison.differing.keys().chain(&comparison.removed);
    for path in changed.filter(|path| comparison.index.at(path).is_empty()) {
        let is_file = |state: PathState| state != PathState::Absent && !state.is_directory();
        if picture.recorded(path).is_some_and(is_file) && picture.coverage.ignores(path, false) {
            picture.overlay.insert(path.clone(), PathState::Unknown);
        }
    }
}

/// An ignored directory can hold tracked or forced files. It is then replaced by what else it holds.
fn around_captured(mut pending: Vec<Text>, picture: &Picture, looker: &Looker<'_>) -> Result<Vec<Text>> {
    let root = &looker.repository.worktree.root;
    let mut unlisted = Vec::new();
    while let Some(listed) = pending.pop() {
        let path = path::without_slash(&listed);
        match picture.captured(path) {
            Some(PathState::Directory { .. }) => {
                looker.call.check()?;
                let entries = disk::if_reachable(disk::entries(root, path));
                let entries = entries.during("list", &path::on_disk(root, path))?.unwrap_or_default();
                pending.extend(
                    entries.iter().map(|(path, kind)| path::with_slash_if(kind.is_directory(), path)),
                );
            }
            Some(state) if state != PathState::Absent => {}
            _ => unlisted.push(listed),
        }
    }
    unlisted.sort();
    unlisted.dedup();
    Ok(unlisted)
}

impl Looker<'_> {
    /// The comparison's findings, with the selected files and directories and the `tracked` paths that the base lacks.
    pub(super) fn find_all(
        &self,
        selected: &mut Selected,
        mut tracked: Vec<Text>,
        comparison: &Comparison,
        request: &Request<'_>,
    ) -> Result<Findings> {
        tracked.extend(comparison.added.iter().cloned());
        tracked.retain(|path| path::is_safe(path));
        selected.unlisted.extend(request.exclusions.take_out(&mut tracked, Text::clone)?);
        let mut files = std::mem::take(&mut selected.files);
        let measured = self.measure(b"", &tracked)?;
        files.extend(tracked.into_iter().zip(measured));
        let unread: Vec<_> = files.iter_mut().filter(|(_, found)| found.is_unread()).collect();
        let read = self.look_at(&unread, |(path, _)| path)?;
        for ((_, found), read) in unread.into_iter().zip(read) {
            *found = read;
        }

        let is_new = |path: &&Text| comparison.base.at(path).is_none();
        let mut directories: BTreeSet<&[u8]> =
            selected.directories.iter().filter(is_new).map(|path| &**path).collect();
        for run in files.chunk_by(|(left, _), (right, _)| path::split(left).0 == path::split(right).0) {
            directories.extend(path::ancestors(&run[0].0).skip(1));
        }
        let paths: Vec<_> = directories.into_iter().collect();
        let found = self.measure(b"", &paths)?;
        // What stands where a tracked path's directory was may be ignored.
        let directories = paths.into_iter().zip(found).filter(|(_, found)| found.state.is_directory());
        let directories: Vec<_> = directories.map(|(path, found)| (Text::from(path), found)).collect();

        let is_kept = |(path, found): &(&Text, &Probed)| {
            !request.exclusions.contains(path, is_directory(path, **found, comparison))
        };
        let differing =
            comparison.differing.iter().filter(is_kept).map(|(path, found)| (path.clone(), *found));
        // A directory that stands at a tracked path may be a submodule, or ignored.
        files.retain(|(path, found)| !found.state.is_directory() || comparison.base.at(path).is_some());
        // Where a path is there twice, the later finding counts. A file that has left the index may be unwatched.
        Ok(differing.chain(files).chain(directories).collect())
    }
}

/// What is there, or else what the base has.
fn is_directory(path: &[u8], found: Probed, comparison: &Comparison) -> bool {
    let committed =
        || comparison.base.at(path).map_or(PathState::Absent, |entry| comparison.usual.state_of(entry));
    (if found.is_absent() { committed() } else { found.state }).is_directory()
}

/// Reads the large files that were put off. A clean one is skipped if a filter keeps its content out of reach.
fn settle_large_files(
    findings: &mut Findings,
    comparison: &Comparison,
    request: &Request<'_>,
    looker: &Looker<'_>,
) -> Result<Vec<Skipped>> {
    let is_large = |found: &Probed| {
        found.is_unread()
            || (matches!(found.state, PathState::File { .. }) && found.size > looker.max_read_bytes)
    };
    let large: Vec<_> = findings
        .iter()
        .filter(|(_, found)| is_large(found))
        .map(|(path, found)| (path.clone(), found.size))
        .collect();
    let changed = changed_among(
        large.iter().map(|(path, _)| path).filter(|path| comparison.base.at(path).is_some()),
        looker,
    )?;
    let clean_blob = |path: &Text| {
        let is_clean = !changed.contains(path) && !comparison.is_hidden(path);
        comparison.base.at(path).filter(|_| is_clean).map(|entry| entry.id)
    };
    let blobs: Vec<_> = large.iter().filter_map(|(path, _)| clean_blob(path)).collect();
    let mut blob_sizes = looker.repository.worktree.sizes(&blobs, looker.call)?.into_iter();

    let (mut skipped, mut to_read) = (Vec::new(), Vec::new());
    for (path, size) in large {
        match clean_blob(&path).and_then(|_| blob_sizes.next()) {
            Some(blob_size) if blob_size.is_none_or(|bytes| bytes < size.min(MAX_POINTER_BYTES)) => {
                skipped.push(Skipped::new(&path, Reason::LargeFile, Some(size)));
                findings.insert(path, PathState::Unknown.into());
            }
            None if request.is_saved && size > request.store_bytes => {
                let message = format!(
                    "{path} alone has {size} bytes, and the store holds {}. Raise `maxBytes`, or leave it out with `paths`.",
                    request.store_bytes
                );
                return Err(Error::new(Code::StoreFull, message).at(path));
            }
            _ => to_read.push(path),
        }
    }
    let found = Looker { max_read_bytes: u64::MAX, ..*looker }.look_at(&to_read, |path| path)?;
    findings.extend(to_read.into_iter().zip(found));
    Ok(skipped)
}

/// Those that git does not call clean.
fn changed_among<'a>(paths: impl Iterator<Item = &'a Text>, looker: &Looker<'_>) -> Result<BTreeSet<Text>> {
    let paths: Vec<_> = paths.cloned().collect();
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let status = looker.repository.engine.status(StatusOptions::without_renames(Some(paths)), looker.call)?;
    Ok(status.entries.into_iter().map(|entry| entry.path).collect())
}
