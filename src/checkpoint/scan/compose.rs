//! Builds a scan's manifest from the comparison with the base commit and the untracked files that were selected.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::comparison::BaseComparison;
use super::prober::Prober;
use super::request::ScanRequest;
use super::select::SelectedPaths;
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::scope::{CaptureScope, selection_of};
use crate::checkpoint::staging::Staging;
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{ContentId, Head, MAX_POINTER_BYTES};
use crate::probe::{PathState, Probed};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot::{SkipReason, Skipped};
use crate::status::StatusOptions;
use crate::text::Text;

pub struct Scan {
    pub manifest: Manifest,
    /// The size of each content that the overlay names.
    pub sizes: HashMap<ContentId, u64>,
    pub staging: Option<Staging>,
    pub head: Head,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Text>,
}

pub type ProbedPaths = BTreeMap<RepoPathBuf, Probed>;

impl Scan {
    /// Builds the scan from what `find_all` found. The caller fills in the index, the head and the warnings.
    pub(super) fn compose(
        mut findings: ProbedPaths,
        selected: SelectedPaths,
        comparison: &BaseComparison,
        is_sparse: bool,
        request: &ScanRequest<'_>,
        prober: &Prober<'_>,
    ) -> Result<Self> {
        let SelectedPaths { mut skipped, unlisted, rules, .. } = selected;
        skipped.extend(settle_large_files(&mut findings, comparison, request, prober)?);
        let reported = selection_of(&skipped);
        let unreadable =
            findings.iter().filter(|(path, found)| found.is_unreadable() && !reported.contains(path));
        skipped.extend(unreadable.map(|(path, _)| Skipped::new(path, SkipReason::Unreadable, None)));
        skipped.sort_by(|left, right| left.path.cmp(&right.path));
        skipped.dedup_by(|later, earlier| later.path == earlier.path);

        let scope = CaptureScope::new(request.options, &skipped, rules, request.exclusions.clone());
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
        let mut manifest =
            Manifest { base: comparison.base.clone(), usual: comparison.usual, overlay, scope };
        forget_untracked_ignored(&mut manifest, comparison);
        manifest.scope.unlisted = around_captured(unlisted, &manifest, prober)?;
        Ok(Self { manifest, sizes, staging: None, head: Head::default(), skipped, warnings: Vec::new() })
    }
}

/// Marks as uncaptured each file that the base commit has, but that is now untracked and ignored. It may be a
/// secret that has just been removed from the index.
fn forget_untracked_ignored(manifest: &mut Manifest, comparison: &BaseComparison) {
    let changed = comparison.differing.keys().chain(&comparison.removed);
    for path in changed.filter(|path| comparison.index.at(path).is_empty()) {
        let is_file = |state: PathState| state != PathState::Absent && !state.is_directory();
        if manifest.recorded(path).is_some_and(is_file) && manifest.scope.ignores(path, false) {
            manifest.overlay.insert(path.clone(), PathState::Unknown);
        }
    }
}

/// Replaces each unlisted directory that holds captured files, such as tracked or forced ones, by its other entries.
fn around_captured(
    mut pending: Vec<RepoPathBuf>,
    manifest: &Manifest,
    prober: &Prober<'_>,
) -> Result<Vec<RepoPathBuf>> {
    let root = &prober.engine.repo.root;
    let mut unlisted = Vec::new();
    while let Some(listed) = pending.pop() {
        let path = listed.without_slash();
        match manifest.captured(path) {
            Some(PathState::Directory { .. }) => {
                prober.call.check()?;
                let entries = disk::if_reachable(disk::entries(root, path));
                let entries = entries.during("list", &path.on_disk(root))?.unwrap_or_default();
                pending.extend(entries.iter().map(|(path, kind)| path.with_slash_if(kind.is_directory())));
            }
            Some(state) if state != PathState::Absent => {}
            _ => unlisted.push(listed),
        }
    }
    unlisted.sort();
    unlisted.dedup();
    Ok(unlisted)
}

/// Probes all that may differ from the base commit: the selected files and directories, and the `tracked`
/// paths that the base lacks. The comparison's differences are included.
pub fn find_all(
    prober: &Prober<'_>,
    selected: &mut SelectedPaths,
    mut tracked: Vec<RepoPathBuf>,
    comparison: &BaseComparison,
    request: &ScanRequest<'_>,
) -> Result<ProbedPaths> {
    tracked.extend(comparison.added.iter().cloned());
    tracked.retain(|path| path.is_safe());
    selected.unlisted.extend(request.exclusions.take_out(&mut tracked, RepoPathBuf::clone)?);
    let mut files = std::mem::take(&mut selected.files);
    let measured = prober.measure(RepoPath::ROOT, &tracked)?;
    files.extend(tracked.into_iter().zip(measured));
    let unread: Vec<_> = files.iter_mut().filter(|(_, found)| found.is_unread()).collect();
    let read = prober.look_at(&unread, |(path, _)| path)?;
    for ((_, found), read) in unread.into_iter().zip(read) {
        *found = read;
    }

    let is_new = |path: &&RepoPathBuf| comparison.base.at(path).is_none();
    let mut directories: BTreeSet<&RepoPath> =
        selected.directories.iter().filter(is_new).map(|path| &**path).collect();
    for run in files.chunk_by(|(left, _), (right, _)| left.parent() == right.parent()) {
        directories.extend(run[0].0.ancestors().skip(1));
    }
    let paths: Vec<_> = directories.into_iter().collect();
    let found = prober.measure(RepoPath::ROOT, &paths)?;
    // A file that has replaced a tracked path's directory may be ignored, so only directories are kept.
    let directories = paths.into_iter().zip(found).filter(|(_, found)| found.state.is_directory());
    let directories: Vec<_> = directories.map(|(path, found)| (RepoPathBuf::from(path), found)).collect();

    let is_kept = |(path, found): &(&RepoPathBuf, &Probed)| {
        !request.exclusions.contains(path, is_directory(path, **found, comparison))
    };
    let differing = comparison.differing.iter().filter(is_kept).map(|(path, found)| (path.clone(), *found));
    // A directory that stands at a tracked path may be a submodule, or ignored.
    files.retain(|(path, found)| !found.state.is_directory() || comparison.base.at(path).is_some());
    // If a path is listed twice, the later probe wins: the comparison may be stale for a file that has
    // left the index, since that may not be watched.
    Ok(differing.chain(files).chain(directories).collect())
}

/// Whether the path is a directory on disk or, if it is absent there, in the base commit.
fn is_directory(path: &RepoPath, found: Probed, comparison: &BaseComparison) -> bool {
    let committed =
        || comparison.base.at(path).map_or(PathState::Absent, |entry| comparison.usual.state_of(entry));
    (if found.is_absent() { committed() } else { found.state }).is_directory()
}

/// Reads the large files that earlier steps only measured. A clean one is skipped instead if its blob is
/// missing or is only a filter's pointer.
fn settle_large_files(
    findings: &mut ProbedPaths,
    comparison: &BaseComparison,
    request: &ScanRequest<'_>,
    prober: &Prober<'_>,
) -> Result<Vec<Skipped>> {
    let is_large = |found: &Probed| {
        found.is_unread()
            || (matches!(found.state, PathState::File { .. }) && found.size > prober.max_read_bytes)
    };
    let large: Vec<_> = findings
        .iter()
        .filter(|(_, found)| is_large(found))
        .map(|(path, found)| (path.clone(), found.size))
        .collect();
    let changed = changed_among(
        large.iter().map(|(path, _)| path).filter(|path| comparison.base.at(path).is_some()),
        prober,
    )?;
    let clean_blob = |path: &RepoPathBuf| {
        let is_clean = !changed.contains(path) && !comparison.is_hidden(path);
        comparison.base.at(path).filter(|_| is_clean).map(|entry| entry.id)
    };
    let blobs: Vec<_> = large.iter().filter_map(|(path, _)| clean_blob(path)).collect();
    let mut blob_sizes = prober.engine.repo.objects(prober.call).sizes(&blobs)?.into_iter();

    let mut skipped = Vec::new();
    let mut to_read = Vec::new();
    for (path, size) in large {
        match clean_blob(&path).and_then(|_| blob_sizes.next()) {
            Some(blob_size) if blob_size.is_none_or(|bytes| bytes < size.min(MAX_POINTER_BYTES)) => {
                skipped.push(Skipped::new(&path, SkipReason::LargeFile, Some(size)));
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
    let found = Prober { max_read_bytes: u64::MAX, ..*prober }.look_at(&to_read, |path| path)?;
    findings.extend(to_read.into_iter().zip(found));
    Ok(skipped)
}

/// Those of `paths` that a status lists as changed.
fn changed_among<'a>(
    paths: impl Iterator<Item = &'a RepoPathBuf>,
    prober: &Prober<'_>,
) -> Result<BTreeSet<RepoPathBuf>> {
    let paths: Vec<_> = paths.cloned().collect();
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let status = prober.engine.status(
        StatusOptions::without_renames(Some(paths.into_iter().map(Text::from).collect())),
        prober.call,
    )?;
    Ok(status.entries.into_iter().map(|entry| entry.path).collect())
}
