//! The passes of one scan: sweep the tree, compare it with the base commit, and add what the base lacks. Blocks.

use std::sync::Arc;

use super::cache::{PreviousScan, ScanCache};
use super::comparison::BaseComparison;
use super::compose::{Scan, find_all};
use super::layout::Layout;
use super::nested::enter_repositories;
use super::pointers::find_lfs_files;
use super::prober::Prober;
use super::request::{Purpose, ScanRequest};
use super::select::{ScannedRepository, TrackedFiles, select_untracked};
use super::tracked::{KnownIds, states_without_reading};
use crate::call::QUICK_TIMEOUT;
use crate::checkpoint::base::BaseCommit;
use crate::checkpoint::staging;
use crate::engine::{Descent, Observation, PathTree, Reader, SweepPlan, UntrackedFiles};
use crate::error::Result;
use crate::git::{LfsStore, is_withheld_warning};
use crate::probe::Probed;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot;
use crate::status::Selection;
use crate::trace::Source;

/// Completes the scan: adds the untracked files, the nested repositories, the index and HEAD to the comparison.
pub fn complete_scan(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    comparison: &BaseComparison,
    layout: &Layout,
    cache: &mut ScanCache,
    request: &ScanRequest<'_>,
) -> Result<Scan> {
    let Prober { engine, call, .. } = *prober;
    let repo = &engine.repo;
    let inputs = reader.inputs;
    let commit = comparison.base.commit;
    let asks_git = repo.has_repository && !layout.doubtful.is_empty();
    let status = asks_git.then(|| engine.status(request.options.status_options(), call));
    let status = status.transpose()?.unwrap_or_default();
    let (tracked_paths, listed) = snapshot::split_status(status.entries, &status.warnings);

    let enclosing = if repo.has_repository { None } else { cache.enclosing_index(repo, call)? };
    let (index, prefix) = enclosing.unwrap_or_else(|| (inputs.index.clone(), RepoPathBuf::default()));
    let tracked = TrackedFiles { index: &index, prefix: &prefix };
    let repository =
        ScannedRepository { root: RepoPath::ROOT, repo, reader, layout, keys: &cache.keys, tracked };
    let mut selected = select_untracked(prober, &repository, asks_git.then_some(listed), request)?;
    let room = selected.keep_within(request.budget);
    if !request.follows_version_1 {
        enter_repositories(prober, &mut selected, cache, room, request)?;
    }
    let selection = request.options.selection();
    let is_there = |path: &&RepoPathBuf| {
        let path = path.without_slash();
        selection.contains(path) && !comparison.differing.get(path).is_some_and(|found| found.is_absent())
    };
    selected
        .unlisted
        .extend(cache.excluded_from(&comparison.base, request.exclusions)?.iter().filter(is_there).cloned());

    let mut findings = find_all(prober, &mut selected, tracked_paths, comparison, request)?;
    if let Some(store) = LfsStore::find(&repo.common_dir, &inputs.config) {
        find_lfs_files(prober, &mut findings, comparison, &store, &mut cache.pointers)?;
    }
    let is_sparse = inputs.settings.sparse_checkout;
    let mut scan = Scan::compose(findings, selected, comparison, is_sparse, request, prober)?;
    // A checkpoint holds raw bytes, so it lacks nothing for want of a filter.
    scan.warnings = status.warnings.into_iter().filter(|warning| !is_withheld_warning(warning)).collect();
    if request.purpose >= Purpose::Restore && repo.has_repository {
        let mut staging = staging::capture(repo, reader, commit, call)?;
        staging.retain(|path, _| selection.contains(path) && path.is_safe());
        scan.staging = Some(staging);
    }
    if repo.has_repository {
        let call = &call.or_timeout(QUICK_TIMEOUT);
        scan.reflog = (request.purpose == Purpose::Save).then(|| repo.mark_reflog(&repo.git_dir)).flatten();
        scan.operation = repo.open_operation(call)?;
        scan.head = repo.head(call)?;
    }
    Ok(scan)
}

pub fn compare_everything(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    base: &Arc<BaseCommit>,
    selection: &Selection,
) -> Result<(BaseComparison, Layout)> {
    prober.call.trace(|trace| trace.reach(Source::Sweep));
    let mut layout = Layout::new(reader.inputs.rules.clone());
    let known = sweep(prober, reader, &PathTree::from(selection), &mut layout)?;
    Ok((BaseComparison::new(base, reader.inputs.index.clone(), selection, &known, prober)?, layout))
}

pub fn compare_changed_paths(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    base: &Arc<BaseCommit>,
    earlier: PreviousScan,
    observation: &Observation,
) -> Result<(BaseComparison, Layout)> {
    let PreviousScan { mut comparison, mut layout, .. } = earlier;
    let doubtful = layout.doubtful.iter().map(|(directory, _)| directory);
    let dirty = observation.dirty.iter().chain(&observation.dirty_ignored).chain(doubtful);
    // A watcher goes by the index, so it may not follow a file that only the base has.
    let mut dirty: Vec<_> = dirty.chain(&comparison.removed).cloned().collect();

    dirty.extend(comparison.move_to(base, &reader.inputs.index));
    prober
        .call
        .trace(|trace| trace.reach(if dirty.is_empty() { Source::Memory } else { Source::ChangedPaths }));
    let scope = PathTree::of(dirty.iter().map(|path| &**path), reader.inputs.settings.ignore_case);
    let known = sweep(prober, reader, &scope, &mut layout)?;
    comparison.update(&dirty, &scope, &known, prober)?;
    Ok((comparison, layout))
}

/// Updates the layout within `scope`. Returns the states that the sweep has established, by position in the index.
fn sweep(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    scope: &PathTree,
    layout: &mut Layout,
) -> Result<Vec<(usize, Probed)>> {
    let plan = SweepPlan { scope, untracked: UntrackedFiles::AllAndUnlisted, descent: Descent::IntoDoubtful };
    let mut swept = reader.sweep(plan, &KnownIds { index: &reader.inputs.index, prober })?;
    let swept_files = std::mem::take(&mut swept.items);
    layout.update(&prober.engine.repo, scope, swept);
    states_without_reading(prober, reader, swept_files)
}
