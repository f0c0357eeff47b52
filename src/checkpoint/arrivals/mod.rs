//! Adds to a checkpoint what a pull, a merge or a rebase has brought in since, so that it does not count as the turn's
//! work. Only the loaded copy changes. Blocks.

mod file;
mod nested;

use std::collections::BTreeSet;

use self::file::{FileMerger, Origin};
use self::nested::nested_arrivals;
pub use self::nested::{busy_repositories, mark_nested_reflogs};
use super::context::{Context, LoadedCheckpoint};
use super::lfs::LfsFiles;
use super::manifest::Manifest;
use super::merged::MergedFiles;
use super::scan::Scan;
use super::store::CheckpointRecord;
use crate::error::{Error, Result};
use crate::git::{
    Arrival, CommitId, Head, HeadEntry, Mode, OpenOperation, Operation, RawChange, Repo, repository_at,
    split_after_rebase,
};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

/// Where the turn ends.
pub struct TurnEnd<'a> {
    pub head: &'a Head,
    pub operation: Option<&'a OpenOperation>,
    /// The later checkpoint. `None` for the present.
    pub record: Option<&'a CheckpointRecord>,
    /// Whether `head` is a branch that the turn had left, and that others may have moved meanwhile.
    pub was_away: bool,
    pub manifest: &'a Manifest,
}

#[derive(Default)]
pub struct Brought {
    pub paths: BTreeSet<RepoPathBuf>,
    /// The files in which it cannot be told from other changes. The checkpoint keeps its own version of these.
    pub entangled: BTreeSet<RepoPathBuf>,
    pub merged: MergedFiles,
}

impl<'a> TurnEnd<'a> {
    pub fn now(scan: &'a Scan) -> Self {
        Self {
            head: &scan.head,
            operation: scan.operation.as_ref(),
            record: None,
            was_away: false,
            manifest: &scan.manifest,
        }
    }

    pub fn at(checkpoint: &'a LoadedCheckpoint) -> Self {
        let LoadedCheckpoint { record, manifest } = checkpoint;
        let (head, operation) = (&record.checkpoint.head, record.operation.as_ref());
        Self { head, operation, record: Some(record), was_away: false, manifest }
    }
}

pub fn add_arrivals(
    context: &Context<'_>,
    checkpoint: &mut LoadedCheckpoint,
    end: &TurnEnd<'_>,
    selection: &Selection,
    lfs: &LfsFiles<'_>,
) -> Result<Brought> {
    let mut brought = Brought::default();
    let LoadedCheckpoint { record, manifest } = checkpoint;
    let top =
        vec![(RepoPathBuf::default(), (**context.repo()).clone(), find_arrivals(context, record, end)?)];
    let repositories = [top, nested_arrivals(context, (record, manifest), end.record)?];
    let each = repositories
        .iter()
        .flatten()
        .flat_map(|(root, repo, all)| all.iter().map(move |it| (root, repo, it)));
    for (root, repo, Arrival { from, to }) in each {
        let mut changes = Vec::new();
        list_changes(context, repo, root, [from.as_ref(), Some(to)], &mut changes)?;
        brought.paths.extend(changes.iter().map(|(change, _)| change.path.clone()));
        changes.retain(|(RawChange { path, .. }, _)| {
            let is_held = manifest.concerns(path) && !manifest.scope.exclusions.contains(path, false);
            is_held && selection.contains(path) && path.is_safe()
        });
        let attributes =
            context.engine.attributes_of(changes.iter().map(|(change, _)| &change.path), context.call)?;
        let mut merger =
            FileMerger::new(context, &record.checkpoint.id, manifest.usual, lfs, &mut brought.merged)?;
        let mut may_hide_a_rename = false;
        for ((change, origin), attributes) in changes.iter().zip(attributes) {
            context.call.check()?;
            let [then, later] = [&*manifest, end.manifest].map(|manifest| file_at(manifest, &change.path));
            match merger.apply(change, *origin, attributes, [then, later])? {
                Some(state) if !brought.entangled.contains(&change.path) => {
                    manifest.overlay.insert(change.path.clone(), state);
                }
                _ => {
                    may_hide_a_rename |= then == PathState::Absent || change.after.mode == Mode::NONE;
                    brought.entangled.insert(change.path.clone());
                }
            }
        }
        follow_directories(manifest, end.manifest, changes.iter().map(|(change, _)| &*change.path));
        if may_hide_a_rename && root.is_empty() {
            // Git carries one side's edits to the file's new name, which is among the files that either side has added.
            let own = record.base.map(|base| CommitId::from(base.0));
            list_changes(
                context,
                context.repo(),
                RepoPath::ROOT,
                [from.as_ref(), own.as_ref()],
                &mut changes,
            )?;
            let added = changes.into_iter().filter(|(change, _)| change.before.mode == Mode::NONE);
            brought
                .entangled
                .extend(added.map(|(change, _)| change.path).filter(|path| selection.contains(path)));
        }
    }
    brought.entangled.retain(|path| file_at(manifest, path) != file_at(end.manifest, path));
    Ok(brought)
}

fn find_arrivals(
    context: &Context<'_>,
    record: &CheckpointRecord,
    end: &TurnEnd<'_>,
) -> Result<Vec<Arrival>> {
    let repo = context.repo();
    let tips = |head: &Head, operation: Option<&OpenOperation>| -> Vec<_> {
        let merged =
            operation.filter(|it| it.kind == Operation::Merge).into_iter().flat_map(|it| it.commits.clone());
        head.commit.map(CommitId::from).into_iter().chain(merged).collect()
    };
    let [had, has] =
        [tips(&record.checkpoint.head, record.operation.as_ref()), tips(end.head, end.operation)];
    if had == has || has.is_empty() || !record.is_of_repository() || record.is_backup || !repo.has_repository
    {
        return Ok(Vec::new());
    }
    let reflog = repo.head_reflog();
    let [start, stop] =
        [Some(record), end.record].map(|record| record.map_or(reflog.0.len(), |it| it.place_in(&reflog)));
    let entries = reflog.0.get(start..stop).unwrap_or_default();
    let was_seen = |commit| entries.iter().any(|entry| [entry.old, entry.new].contains(&commit));
    let was_moved_by_others = end.was_away && !entries.is_empty() && !end.head.commit.is_some_and(was_seen);
    let mut also = has[usize::from(!was_moved_by_others)..].to_vec();
    // The turn may also have come back to the branch by itself.
    let back = record.checkpoint.head.branch.as_ref().map(|branch| [b" to ", branch.as_bytes()].concat());
    let returns = entries.iter().filter(|entry| {
        entry.message.starts_with(b"checkout: ")
            && back.as_ref().is_some_and(|back| entry.message.ends_with(back))
    });
    let is_new = |entry: &&HeadEntry| {
        entries.iter().all(|left| left.old != entry.new || !left.message.starts_with(b"checkout: "))
    };
    also.extend(returns.filter(is_new).map(|entry| CommitId::from(entry.new)));
    let was_rebasing = record.operation.as_ref().is_some_and(|open| open.kind == Operation::Rebase);
    let (mut arrivals, entries) =
        if was_rebasing { split_after_rebase(entries) } else { (Vec::new(), entries) };
    let had: Vec<_> = had.into_iter().chain(arrivals.last().map(|last| last.to.clone())).collect();
    arrivals.extend(repo.arrivals(entries, [&had, &has, &also], context.call)?);
    Ok(arrivals)
}

/// Adds the files that differ between two commits of `repo`, which is at `root`. A submodule that has been updated
/// to the later one adds its own.
fn list_changes(
    context: &Context<'_>,
    repo: &Repo,
    root: &RepoPath,
    commits: [Option<&CommitId>; 2],
    all: &mut Vec<(RawChange, Origin)>,
) -> Result<()> {
    let call = context.call;
    for change in repo.commit_changes(commits, call)? {
        let [before, after] =
            [change.before, change.after].map(|blob| (blob.mode == Mode::GITLINK).then_some(blob.id));
        let path = root.join(&change.path);
        if before.or(after).is_none() {
            all.push((
                RawChange { path, ..change },
                if root.is_empty() { Origin::Top } else { Origin::Submodule },
            ));
            continue;
        }
        let dir = change.path.on_disk(&repo.root);
        if after.is_some()
            && repo.submodule_head(&change.path, call)? == after
            && let Some(git_dir) = repository_at(&dir)?
        {
            let [before, after] = [before, after].map(|id| id.map(CommitId::from));
            let list = |inner| list_changes(context, &inner, &path, [before.as_ref(), after.as_ref()], all);
            Error::unless_broken(repo.other(&dir, &git_dir, call).and_then(list))?;
        }
    }
    Ok(())
}

/// The path's state, with a directory as no file.
fn file_at(manifest: &Manifest, path: &RepoPath) -> PathState {
    manifest.recorded(path).filter(|state| !state.is_directory()).unwrap_or(PathState::Absent)
}

/// Has the directories above `paths` come and go with those files, as they have in `later`.
fn follow_directories<'p>(
    manifest: &mut Manifest,
    later: &Manifest,
    paths: impl Iterator<Item = &'p RepoPath>,
) {
    let directories: BTreeSet<_> = paths.flat_map(|path| path.ancestors().skip(1)).collect();
    for directory in directories {
        let [then, now] = [&*manifest, later].map(|it| it.recorded(directory).unwrap_or(PathState::Absent));
        let state = match (then, manifest.holds_file_under(directory)) {
            (PathState::Absent, true) if now.is_directory() => now,
            (PathState::Absent, true) => PathState::Directory { mode: manifest.usual.directory },
            (PathState::Directory { .. }, false) if !now.is_directory() => PathState::Absent,
            _ => continue,
        };
        manifest.overlay.insert(directory.into(), state);
    }
}
