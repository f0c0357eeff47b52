//! Builds a scan's manifest from the comparison with the base commit and the untracked files that were selected.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::comparison::BaseComparison;
use super::ignored::{Inode, inodes_of};
use super::prober::Prober;
use super::request::{Purpose, ScanRequest};
use super::select::SelectedPaths;
use crate::checkpoint::bounds::is_version_control_folder;
use crate::checkpoint::budget::{self, name_briefly, take_largest};
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::scope::{CaptureScope, selection_of};
use crate::checkpoint::staging::Staging;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Head, MAX_POINTER_BYTES, OpenOperation, ReflogMark};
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
    pub operation: Option<OpenOperation>,
    pub reflog: Option<ReflogMark>,
    /// The secret files that git ignores.
    pub ignored_secrets: Vec<RepoPathBuf>,
    /// Sorted.
    pub inodes: Vec<Inode>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Text>,
}

pub type ProbedPaths = BTreeMap<RepoPathBuf, Probed>;

impl Scan {
    /// A scan with nothing but files.
    pub fn of_files(manifest: Manifest, sizes: HashMap<ContentId, u64>) -> Self {
        let (staging, head, operation, reflog, ignored_secrets, inodes, skipped, warnings) =
            Default::default();
        Self { manifest, sizes, staging, head, operation, reflog, ignored_secrets, inodes, skipped, warnings }
    }

    /// Leaves out the largest of the files that must be copied, until the others fit in `budget`.
    pub fn keep_within(&mut self, budget: u64) {
        if self.sizes.values().sum::<u64>() <= budget {
            return;
        }
        let Manifest { base, overlay, .. } = &self.manifest;
        let mut copied = BTreeMap::<_, Vec<_>>::new();
        for (path, id) in overlay.iter().filter_map(|(path, state)| Some((path, state.content()?))) {
            if !base.holds(path, id) {
                copied.entry((self.sizes[&id], id.0)).or_default().push(path.clone());
            }
        }
        let excess = copied.keys().map(|(size, _)| size).sum::<u64>().saturating_sub(budget);
        let largest = take_largest(&mut copied.into_iter().collect(), excess, |((size, _), _)| *size);
        self.leave_out(largest.into_iter().flat_map(|(_, paths)| paths));
    }

    /// Names these files as past the budget.
    pub fn leave_out(&mut self, paths: impl Iterator<Item = RepoPathBuf>) {
        for path in paths {
            let size =
                self.manifest.overlay.remove(&path).and_then(PathState::content).map(|id| self.sizes[&id]);
            self.skipped.push(Skipped::new(&path, SkipReason::Budget, size));
            self.manifest.overlay.extend(self.manifest.base.at(&path).map(|_| (path, PathState::Unknown)));
        }
        name_briefly(&mut self.skipped);
    }

    /// Builds the scan from what `find_all` found. The caller fills in the index, the head and the warnings.
    pub(super) fn compose(
        mut findings: ProbedPaths,
        selected: SelectedPaths,
        comparison: &BaseComparison,
        is_sparse: bool,
        request: &ScanRequest<'_>,
        prober: &Prober<'_>,
    ) -> Result<Self> {
        let SelectedPaths { mut skipped, unlisted, rules, ignored, .. } = selected;
        skipped.extend(settle_large_files(&mut findings, comparison, request, prober)?);
        let reported = selection_of(&skipped);
        let unreadable =
            findings.iter().filter(|(path, found)| found.is_unreadable() && !reported.contains(path));
        skipped.extend(unreadable.map(|(path, _)| Skipped::new(path, SkipReason::Unreadable, None)));
        name_briefly(&mut skipped);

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
        forget_untracked_ignored(&mut manifest, comparison, &ignored.secrets);
        manifest.scope.unlisted = around_captured(unlisted, &manifest, prober)?;
        let mut inodes = Vec::new();
        if request.purpose == Purpose::Save {
            let uncaptured = skipped.iter().map(|skipped| &skipped.path).chain(&manifest.scope.unlisted);
            let uncaptured: Vec<_> = uncaptured.filter(|path| !is_version_control_folder(path)).collect();
            inodes =
                [ignored.inodes, inodes_of(&prober.engine.repo.root, &uncaptured, prober.call)?].concat();
            inodes.sort_unstable();
        }
        Ok(Self { skipped, inodes, ignored_secrets: ignored.secrets, ..Self::of_files(manifest, sizes) })
    }
}

/// Marks as uncaptured each file that the base commit has, but that is now untracked and ignored, and no secret.
fn forget_untracked_ignored(manifest: &mut Manifest, comparison: &BaseComparison, secrets: &[RepoPathBuf]) {
    let changed = comparison.differing.keys().chain(&comparison.removed);
    for path in changed.filter(|path| comparison.index.at(path).is_empty() && !secrets.contains(path)) {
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

/// Reads the large files that earlier steps only measured. One that git does not have is skipped if it cannot fit, and
/// so is one past the caller's limit whose blob is missing or is only a filter's pointer.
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
        let reason = match clean_blob(&path).and_then(|_| blob_sizes.next()) {
            Some(Some(bytes)) if bytes >= size.min(MAX_POINTER_BYTES) => None,
            Some(_) if request.options.large_file_bytes().is_some() => Some(SkipReason::LargeFile),
            _ => (budget::cost(&path, size) > request.budget).then_some(SkipReason::Budget),
        };
        if let Some(reason) = reason {
            skipped.push(Skipped::new(&path, reason, Some(size)));
            findings.insert(path, PathState::Unknown.into());
        } else {
            to_read.push(path);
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
