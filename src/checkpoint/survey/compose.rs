//! Joins the comparison with the base, the list of what else is worth saving, and the layout into one picture.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::comparison::Comparison;
use super::layout::Layout;
use super::probe::Found;
use super::{Looker, Request};
use crate::checkpoint::picture::{Coverage, Picture, selection_of};
use crate::checkpoint::state::State;
use crate::error::{Code, Error, Result};
use crate::git::{ContentId, Head};
use crate::path;
use crate::snapshot::{Reason, Skipped, Snapshot};
use crate::status::{Selection, StatusOptions};
use crate::text::Text;

pub struct Survey {
    pub picture: Picture,
    /// Of the overlay's files and symlinks.
    pub sizes: BTreeMap<Text, u64>,
    pub head: Head,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Text>,
}

/// A blob this small stands for content that a filter such as LFS keeps elsewhere.
const MAX_POINTER_BYTES: u64 = 1024;

type Findings = BTreeMap<Text, Found>;

/// Git says nothing of a clean submodule, and lists the files of a bare repository.
fn skip_repositories(
    snapshot: &mut Snapshot,
    comparison: &Comparison,
    layout: &Layout,
    looker: &Looker<'_>,
) -> Result<()> {
    let found = looker.look_at(&comparison.submodules, |path| path)?;
    let present = comparison.submodules.iter().zip(found).filter(|(_, found)| found.state.is_directory());
    let repositories: Vec<_> = present.map(|(path, _)| path.clone()).chain(layout.repositories()).collect();
    let (inside, untracked) = (Selection::exactly(repositories.clone()), &mut snapshot.untracked);
    untracked.kept.retain(|path| !inside.contains(path));
    untracked.skipped.retain(|skipped| !inside.contains(&skipped.path));
    let reported = selection_of(&untracked.skipped);
    let unreported = repositories.iter().filter(|path| !reported.contains(path));
    untracked
        .skipped
        .extend(unreported.map(|path| Skipped::new(&path::join(path, b""), Reason::NestedRepository, None)));
    Ok(())
}

impl Survey {
    pub(super) fn compose(
        mut snapshot: Snapshot,
        comparison: &Comparison,
        layout: &Layout,
        is_sparse: bool,
        request: &Request<'_>,
        looker: &Looker<'_>,
    ) -> Result<Self> {
        skip_repositories(&mut snapshot, comparison, layout, looker)?;
        let mut findings = look_beyond_base(&snapshot, comparison, layout, looker)?;
        let Snapshot { head, untracked, warnings, .. } = snapshot;
        let mut skipped = untracked.skipped;
        skipped.extend(settle_large_files(&mut findings, comparison, request, looker)?);
        let reported = selection_of(&skipped);
        let unreadable =
            findings.iter().filter(|(path, found)| found.is_unreadable() && !reported.contains(path));
        skipped.extend(unreadable.map(|(path, _)| Skipped::new(path, Reason::Unreadable, None)));
        skipped.sort_by(|left, right| left.path.cmp(&right.path));
        skipped.dedup_by(|later, earlier| later.path == earlier.path);
        // The lists of files would make a checkpoint grow with what it leaves out.
        for skipped in &mut skipped {
            skipped.files = Vec::new();
        }

        let coverage = Coverage::new(request.options, &skipped, Arc::new(layout.rules()));
        let (mut overlay, mut sizes) = (BTreeMap::new(), BTreeMap::new());
        for (path, Found { mut state, size }) in findings {
            if is_sparse && state == State::Absent && comparison.is_left_out(&path) {
                state = State::Unknown;
            }
            if state
                != comparison.base.at(&path).map_or(State::Absent, |entry| comparison.usual.state_of(entry))
            {
                sizes.extend(state.content().map(|_| (path.clone(), size)));
                overlay.insert(path, state);
            }
        }
        // The base has these paths, but git does not track what is there now: a secret just untracked, say.
        let untracked = comparison
            .differing
            .keys()
            .chain(&comparison.removed)
            .filter(|path| comparison.index.at(path).is_empty());
        for path in untracked {
            let is_file = overlay
                .get(path)
                .map_or(comparison.removed.binary_search(path).is_ok(), |state| state.content().is_some());
            if is_file && coverage.ignores(path, false) {
                overlay.insert(path.clone(), State::Unknown);
            }
        }
        let picture = Picture { base: comparison.base.clone(), usual: comparison.usual, overlay, coverage };
        Ok(Self { picture, sizes, head, skipped, warnings })
    }
}

/// The comparison's findings, with the files and directories that the base lacks.
fn look_beyond_base(
    snapshot: &Snapshot,
    comparison: &Comparison,
    layout: &Layout,
    looker: &Looker<'_>,
) -> Result<Findings> {
    // A file that has left the index may be unwatched, so these are looked at even if the base has them.
    let listed = snapshot.tracked_paths.iter().chain(&snapshot.untracked.kept).chain(&comparison.added);
    let files: BTreeSet<&[u8]> = listed.map(|path| &**path).filter(|path| path::is_safe(path)).collect();
    let skipped = selection_of(&snapshot.untracked.skipped);
    let new_directories = layout
        .directories()
        .filter(|path| comparison.base.at(path).is_none() && !skipped.contains(path) && path::is_safe(path));
    let directories: BTreeSet<&[u8]> =
        files.iter().flat_map(|path| path::ancestors(path).skip(1)).chain(new_directories).collect();

    let paths: Vec<_> = files.union(&directories).copied().collect();
    let found = looker.look_at(&paths, |path| path)?;
    let is_captured = |(path, found): &(&[u8], Found)| match found.state {
        _ if comparison.base.at(path).is_some() => true,
        // One that stands at a tracked path may be a submodule, or ignored.
        State::Directory { .. } => directories.contains(path),
        // So may a file that stands where a tracked path's directory was.
        _ => files.contains(path),
    };
    let mut findings = comparison.differing.clone();
    findings
        .extend(paths.into_iter().zip(found).filter(is_captured).map(|(path, found)| (path.into(), found)));
    Ok(findings)
}

/// Reads the large files that were put off. A clean one whose blob is only a pointer is skipped.
fn settle_large_files(
    findings: &mut Findings,
    comparison: &Comparison,
    request: &Request<'_>,
    looker: &Looker<'_>,
) -> Result<Vec<Skipped>> {
    let is_large = |found: &Found| match found.state {
        State::Unknown => found.size > 0,
        state => matches!(state, State::File { .. }) && found.size > looker.most_bytes,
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
        comparison.base.at(path).filter(|_| is_clean).map(|entry| ContentId(entry.id).text())
    };
    let blobs: Vec<_> = large.iter().filter_map(|(path, _)| clean_blob(path)).collect();
    let mut blob_sizes =
        looker.call.block_on(looker.repository.worktree.sizes(&blobs, looker.call))?.into_iter();

    let (mut skipped, mut to_read) = (Vec::new(), Vec::new());
    for (path, size) in large {
        match clean_blob(&path).and_then(|_| blob_sizes.next()) {
            Some(blob_size) if blob_size.is_none_or(|bytes| bytes < size.min(MAX_POINTER_BYTES)) => {
                skipped.push(Skipped::new(&path, Reason::LargeFile, Some(size)));
                findings.insert(path, State::Unknown.into());
            }
            None if size > request.most_bytes => {
                let message = format!(
                    "{path} alone has {size} bytes, and the store holds {}. Raise `maxBytes`, or leave it out with `paths`.",
                    request.most_bytes
                );
                return Err(Error::new(Code::StoreFull, message).at(path));
            }
            _ => to_read.push(path),
        }
    }
    let found = Looker { most_bytes: u64::MAX, ..*looker }.look_at(&to_read, |path| path)?;
    findings.extend(to_read.into_iter().zip(found));
    Ok(skipped)
}

/// Those that git does not call clean.
fn changed_among<'a>(paths: impl Iterator<Item = &'a Text>, looker: &Looker<'_>) -> Result<BTreeSet<Text>> {
    let paths: Vec<_> = paths.cloned().collect();
    if paths.is_empty() {
        return Ok(BTreeSet::new());
    }
    let status = looker.repository.status(StatusOptions::without_renames(Some(paths)), looker.call);
    Ok(looker.call.block_on(status)?.entries.into_iter().map(|entry| entry.path).collect())
}
