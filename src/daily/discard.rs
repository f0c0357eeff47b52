//! `discard`: makes paths as they are in HEAD, after saving what that overwrites.

use std::collections::BTreeSet;

use super::context::Context;
use super::staging::{Paths, in_head};
use crate::checkpoint::{Backup, BackupRequest, Checkpoints};
use crate::git::{Blob, EntryValue, RawChange, Selection};
use crate::local::LocalFiles;
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Kind, Untracked};
use crate::workspace::{plan_versions, unknown_in_the_way};
use crate::write::{HeadMove, Transaction};

/// Ignored files and nested repositories stay. So do new secret files and dependency folders, unless they are named.
pub fn discard(context: Context<'_>, paths: &Paths) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    let selection = paths.selection(context)?;
    let (mut transaction, _) = context.begin()?;
    transaction.lock_index(call)?;
    let index = repo.index_covering(&Selection::exactly([]), call)?;
    let mut local = LocalFiles::new(repo, &index)?;
    let mut left_out = BTreeSet::new();
    // A status passes over a file that is assumed unchanged, but whoever names it means it.
    let hidden =
        selection.paths().filter(|path| index.get(path).is_some_and(|it| it.value().is_assumed_unchanged));
    let mut changed: Vec<_> = hidden.map(RepoPathBuf::from).collect();
    for entry in context.entries(selection.clone(), Untracked::All)? {
        let path = &*entry.path;
        let holder = (entry.kind == Kind::Untracked).then(|| local.holder_of(path)).flatten();
        let is_named = |holder: &&RepoPath| selection.names(holder.without_slash()) || selection.names(path);
        match holder.filter(|holder| !is_named(holder)).or(path.ends_with(b"/").then_some(path)) {
            Some(staying) => drop(left_out.insert(RepoPathBuf::from(staying))),
            None => changed.push(entry.path),
        }
    }
    let backup = reset_paths(context, &mut transaction, changed, "Before discarding")?;
    Ok(Outcome::Done { backup, warnings: Vec::new(), left_out: left_out.into_iter().collect() })
}

/// Runs the transaction, whose index is locked, and gives the backup. `None` if there is nothing to change.
pub(super) fn reset_paths(
    context: Context<'_>,
    transaction: &mut Transaction<'_>,
    paths: Vec<RepoPathBuf>,
    label: &str,
) -> StepResult<Option<String>> {
    let Context { engine, repo, checkpointed, call } = context;
    let index = repo.index_covering(&Selection::exactly(paths.iter().cloned()), call)?;
    let none = Blob::none(index.hash_kind());
    let change = |(path, after): (RepoPathBuf, Option<Blob>)| {
        let before = index.staged_blob(&path).unwrap_or(none);
        RawChange { letter: b'M', path, before, after: after.unwrap_or(none), origin: None }
    };
    let mut wanted = in_head(context, paths)?;
    // A folder may stand where a file was, with ignored files in it, or the reverse.
    let returning =
        wanted.iter().filter(|(_, blob)| blob.is_some()).map(|(path, blob)| change((path.clone(), *blob)));
    let mut in_the_way = unknown_in_the_way(repo, returning.collect(), call)?;
    in_the_way.retain(|path| !wanted.contains_key(path));
    if !in_the_way.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::LocalChanges, in_the_way.into_iter().collect()));
    }
    // A submodule's checkout is its own work, and only its pointer goes back.
    wanted.retain(|path, blob| {
        !(index.is_submodule(path) && index.staged_blob(path) == *blob && path.on_disk(&repo.root).exists())
    });
    if wanted.is_empty() {
        return Ok(None);
    }
    let entries_at =
        |path: &RepoPathBuf| index.values_at(path).into_iter().map(EntryValue::revealed).collect();
    let request = BackupRequest {
        paths: wanted.keys().cloned().collect(),
        absent: Vec::new(),
        staging: Some(wanted.keys().map(|path| (path.clone(), entries_at(path))).collect()),
        head_move: HeadMove::staying_at(&repo.current_head(call)?),
        operation: repo.open_operation(call)?,
        label: label.into(),
    };
    let Backup { id, files } = Checkpoints::back_up(checkpointed.clone(), request, call)?;
    let unsaved: Vec<_> =
        files.iter().filter(|(_, state)| !state.is_known()).map(|(path, _)| path.clone()).collect();
    if !unsaved.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::LocalChanges, unsaved));
    }
    let changes: Vec<_> = wanted.into_iter().map(change).collect();
    let old_files =
        files.into_values().map(|state| if state.is_directory() { PathState::Absent } else { state });
    plan_versions(engine, transaction, &index, changes, old_files, call)?;
    transaction.run(call)?;
    Ok(Some(id))
}
