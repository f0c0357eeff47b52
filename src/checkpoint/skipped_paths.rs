//! Adds to a scan the paths that it skipped but that a checkpoint knows about, so that a diff or a restore covers them.
//!
//! A restore must back up whatever is added, so a path that would not fit in the store stays uncaptured. Blocks.

use std::collections::BTreeSet;

use super::bounds::is_off_limits;
use super::budget::cost;
use super::closed_folders::ClosedFolders;
use super::context::{Context, LoadedCheckpoint};
use super::manifest::Manifest;
use super::scan::Scan;

use crate::disk::{self, FileKind};
use crate::error::{IoContext, Result};
use crate::local::has_secret_name;
use crate::probe::{PathState, Probed};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot::SkipReason;
use crate::status::Selection;

/// Paths that are added together or not at all.
#[derive(Default)]
struct PathGroup {
    /// The uncaptured path that they lie under.
    top: Option<RepoPathBuf>,
    found: Vec<(RepoPathBuf, Probed)>,
    /// The paths under `top` that stay uncaptured even if the group is added.
    rest: Vec<RepoPathBuf>,
}

impl PathGroup {
    fn cost(&self) -> u64 {
        self.found.iter().map(|(path, found)| cost(path, found.size)).sum()
    }
}

/// With `takes_new_paths`, the paths that the checkpoint knew to be absent are added too. Returns the
/// paths that stay uncaptured, with a last "/" for a directory.
pub fn add_skipped_paths(
    context: &mut Context<'_>,
    scan: &mut Scan,
    checkpoint: &LoadedCheckpoint,
    selection: &Selection,
    takes_new_paths: bool,
) -> Result<BTreeSet<RepoPathBuf>> {
    let skipped = scan.skipped.iter().map(|skipped| &skipped.path);
    let mut uncaptured: BTreeSet<_> = skipped.chain(&scan.manifest.scope.unlisted).cloned().collect();
    let differing = checkpoint.manifest.may_differ_from(&scan.manifest);
    let is_asked = |path: &RepoPathBuf| selection.contains(path) && checkpoint.manifest.concerns(path);
    let differing: Vec<_> = differing.into_iter().filter(is_asked).collect();

    let held = recorded_groups(context, &differing, checkpoint, &scan.manifest)?;
    // A checkpoint of version 1 left out more than its record says, so it cannot prove that a path is new.
    let takes_new_paths = takes_new_paths && checkpoint.record.version > 1;
    let new_paths =
        if takes_new_paths { new_outermost_paths(context, scan, checkpoint, selection) } else { Vec::new() };
    if held.is_empty() && new_paths.is_empty() {
        return Ok(uncaptured);
    }
    // Restoring a backup is all or nothing: if its own backup does not fit, the save refuses it.
    let room = if checkpoint.record.is_backup { u64::MAX } else { context.locked.store.max_bytes };
    admit(context, held, room, &mut scan.manifest, &mut uncaptured)?;
    let new =
        new_paths.into_iter().map(|top| group_under(context, top, checkpoint, &scan.manifest, selection));
    let new = new.collect::<Result<_>>()?;
    // What is new and was not worth capturing is not worth an eviction either.
    let room = context.locked.free_bytes()?;
    admit(context, new, room, &mut scan.manifest, &mut uncaptured)?;
    Ok(uncaptured)
}

/// A group for each path that the checkpoint records, and that is now ignored or skipped.
fn recorded_groups(
    context: &mut Context<'_>,
    differing: &[RepoPathBuf],
    checkpoint: &LoadedCheckpoint,
    now: &Manifest,
) -> Result<Vec<PathGroup>> {
    let is_held = |path: &&RepoPathBuf| match checkpoint.manifest.captured(path) {
        Some(PathState::Absent) => {
            checkpoint.record.is_backup || !checkpoint.manifest.scope.ignores(path, false)
        }
        state => state.is_some(),
    };
    let paths: Vec<_> =
        differing.iter().filter(|path| now.captured(path).is_none()).filter(is_held).cloned().collect();
    let mut found = measure(context, paths)?;
    found.retain(|(path, found)| !context.exclusions.contains(path, found.state.is_directory()));
    Ok(found.into_iter().map(|found| PathGroup { found: vec![found], ..PathGroup::default() }).collect())
}

/// The outermost paths that the scan did not capture, and whose earlier state the checkpoint knows.
fn new_outermost_paths(
    context: &Context<'_>,
    scan: &Scan,
    checkpoint: &LoadedCheckpoint,
    selection: &Selection,
) -> Vec<RepoPathBuf> {
    let scope = &scan.manifest.scope;
    let skipped = scan.skipped.iter().filter(|skipped| skipped.reason != SkipReason::Unreadable);
    // Most ignored paths were ignored before too, and a binary search is quicker than matching the rules.
    let was_unlisted = |path: &RepoPathBuf| checkpoint.manifest.scope.unlisted.binary_search(path).is_ok();
    // A single ignored file may be the user's rather than an agent's work, so it is left alone.
    let is_ignored_file = |path: &RepoPathBuf| !path.ends_with(b"/") && scope.ignores(path, false);
    let unlisted = scope.unlisted.iter().filter(|path| !was_unlisted(path) && !is_ignored_file(path));
    let is_new = |top: &&RepoPathBuf| {
        let path = top.without_slash();
        selection.touches(path) && may_take(context, path, top.ends_with(b"/"), checkpoint)
    };
    skipped.map(|skipped| &skipped.path).chain(unlisted).filter(is_new).cloned().collect()
}

fn may_take(
    context: &Context<'_>,
    path: &RepoPath,
    is_directory: bool,
    checkpoint: &LoadedCheckpoint,
) -> bool {
    let name = path.name();
    let kind = if is_directory { PathState::Directory { mode: 0 } } else { PathState::Absent };
    path.is_safe()
        && !checkpoint.record.options.skips_name(name)
        && (!is_directory || ClosedFolders::new(context.repo(), checkpoint).around(path, true).is_none())
        && (is_directory || !has_secret_name(name))
        && !context.exclusions.contains(path, is_directory)
        && checkpoint.manifest.at(path, kind).is_known()
}

fn group_under(
    context: &mut Context<'_>,
    top: RepoPathBuf,
    checkpoint: &LoadedCheckpoint,
    now: &Manifest,
    selection: &Selection,
) -> Result<PathGroup> {
    let repo = context.repo();
    let mut paths = Vec::new();
    let mut rest = Vec::new();
    let kind = if top.ends_with(b"/") { FileKind::Directory } else { FileKind::File };
    let mut pending = vec![(RepoPathBuf::from(top.without_slash()), kind)];
    while let Some((path, kind)) = pending.pop() {
        context.call.check()?;
        let is_directory = kind.is_directory();
        let is_captured = now.captured(&path).is_some();
        if !selection.touches(&path) || (is_captured && !is_directory) {
            continue;
        }
        let is_taken =
            (is_directory || kind.has_content()) && may_take(context, &path, is_directory, checkpoint);
        if is_taken && !is_directory {
            paths.push(path);
            continue;
        }
        let list = || disk::if_reachable(disk::entries(&repo.root, &path));
        let is_open = is_taken && !is_off_limits(repo, &path)?;
        match is_open.then(list).transpose().during("list", &path.on_disk(&repo.root))?.flatten() {
            Some(entries) => {
                pending.extend(entries);
                paths.extend((!is_captured).then_some(path));
            }
            None => rest.push(path.with_slash_if(is_directory)),
        }
    }
    paths.sort();
    Ok(PathGroup { top: Some(top), found: measure(context, paths)?, rest })
}

/// The kind and the size of each path that exists. No file is read.
fn measure(context: &mut Context<'_>, paths: Vec<RepoPathBuf>) -> Result<Vec<(RepoPathBuf, Probed)>> {
    let found = context.scanner.look_at(context.engine, &paths, 0, context.call)?;
    Ok(paths.into_iter().zip(found).filter(|(_, found)| found.state != PathState::Absent).collect())
}

/// Adds the groups that fit in `room` to the manifest, the smallest first.
fn admit(
    context: &mut Context<'_>,
    mut groups: Vec<PathGroup>,
    mut room: u64,
    manifest: &mut Manifest,
    uncaptured: &mut BTreeSet<RepoPathBuf>,
) -> Result<()> {
    groups.sort_by_cached_key(PathGroup::cost);
    let mut paths = Vec::new();
    for group in groups {
        let Some(left) = room.checked_sub(group.cost()) else { break };
        room = left;
        if let Some(top) = group.top {
            uncaptured.remove(&top);
        }
        uncaptured.extend(group.rest);
        paths.extend(group.found.into_iter().map(|(path, _)| path));
    }
    paths.sort();
    let found = context.scanner.look_at(context.engine, &paths, u64::MAX, context.call)?;
    for (path, Probed { state, .. }) in paths.into_iter().zip(found) {
        if state.is_known() {
            uncaptured.remove(&path);
            manifest.overlay.insert(path, state);
        } else {
            uncaptured.insert(path);
        }
    }
    Ok(())
}
