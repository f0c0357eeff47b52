//! Compares two indexes, and checks that what was staged is what the files hold. Blocks.

use std::collections::BTreeSet;
use std::path::Path;

use super::differences::differences;
use super::history::History;
use super::staged_work::{self, holds};
use crate::audit::change::{AuditChange, ChangeKind};
use crate::audit::digest::setting_digest;
use crate::audit::index::UnpackedEntry;
use crate::audit::state::RepositoryState;
use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::Mode;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// A path, with its stages before and after.
type Changed<'a> = (&'a RepoPathBuf, Option<&'a [UnpackedEntry]>, Option<&'a [UnpackedEntry]>);

fn by_path(entries: &[UnpackedEntry]) -> impl Iterator<Item = (&RepoPathBuf, &[UnpackedEntry])> {
    entries.chunk_by(|left, right| left.path == right.path).map(|stages| (&stages[0].path, stages))
}

pub fn compare(
    before: &RepositoryState,
    after: &RepositoryState,
    history: &History<'_>,
    call: &Call,
) -> Result<Vec<AuditChange>> {
    if before.index == after.index {
        return Ok(Vec::new());
    }
    let (old, new) = disk::both(|| before.index.entries(), || after.index.entries());
    let (old, new) = (old?, new?);
    let changed = differences(by_path(&old), by_path(&new));
    let root = after.root.as_ref().map(Text::to_path_buf);
    let left_out = left_out_as_committed(&changed, [before, after], history)?;
    let mut suspicious: Vec<AuditChange> = disk::in_parallel(&changed, 64, |batch| {
        let mut found = Vec::new();
        for (path, old, new) in batch {
            let old = old.map(|stages| &stages[0]);
            let new = new.map(|stages| &stages[0]);
            let is_mismatch = root.as_ref().is_some_and(|root| {
                // A sparse index's entry for a whole directory has no file.
                !path.ends_with(b"/") && (!path.is_safe() || mismatches(&path.on_disk(root), old, new, call))
            });
            call.check()?;
            let kinds = [
                (is_mismatch, ChangeKind::StagedMismatch),
                (
                    new.is_some_and(|new| new.hides_more_than(old)) && !left_out.contains(path),
                    ChangeKind::HiddenEntry,
                ),
            ];
            let applying = kinds.into_iter().filter(|(applies, _)| *applies);
            found.extend(
                applying.map(|(_, kind)| AuditChange {
                    path: Some(Text::from(&***path)),
                    ..AuditChange::of(kind)
                }),
            );
        }
        Ok(found)
    })?;
    drop_committed(&mut suspicious, &changed, [before, after], history)?;
    let replaced = changed.iter().filter_map(|(_, old, _)| old.map(|stages| &stages[0]));
    suspicious.extend(staged_work::lost(replaced, &new, [before, after], history, call)?);
    let value = |stages: Option<&[UnpackedEntry]>| {
        stages.unwrap_or_default().iter().map(UnpackedEntry::value).collect::<Vec<_>>().join(", ")
    };
    let (paths, values) = changed.iter().map(|(path, _, new)| ((*path).clone(), value(*new))).unzip();
    let summary =
        AuditChange { paths: Some(paths), values: Some(values), ..AuditChange::of(ChangeKind::Index) };
    Ok((!changed.is_empty()).then_some(summary).into_iter().chain(suspicious).collect())
}

/// Drops each mismatch whose entry is just what HEAD has. Its file has been edited since, and nothing is staged.
fn drop_committed(
    found: &mut Vec<AuditChange>,
    changed: &[Changed<'_>],
    states: [&RepositoryState; 2],
    history: &History<'_>,
) -> Result<()> {
    let is_mismatch = |change: &AuditChange| change.kind == ChangeKind::StagedMismatch;
    let paths: BTreeSet<_> =
        found.iter().filter(|change| is_mismatch(change)).filter_map(|change| change.path.clone()).collect();
    let mismatched: Vec<_> =
        changed.iter().filter(|(path, ..)| path.is_safe() && paths.contains(path.as_bytes())).collect();
    let [was, is] =
        states.map(|state| history.ids_at(state.head_commit(), mismatched.iter().map(|(path, ..)| *path)));
    let (was, is) = (was?, is?);
    let is_committed = |(path, _, new): &&Changed<'_>| match new {
        Some(new) => is.get(path) == Some(&new[0].id) && !new[0].is_intent_to_add(),
        None => was.contains_key(path) && !is.contains_key(path),
    };
    let committed: BTreeSet<_> =
        mismatched.into_iter().filter(is_committed).map(|(path, ..)| path.as_bytes()).collect();
    found.retain(|change| {
        !(is_mismatch(change) && change.path.as_deref().is_some_and(|path| committed.contains(path)))
    });
    Ok(())
}

/// The skip-worktree entries that only follow a new HEAD outside a sparse checkout. They hide no edit, so they are not
/// reported as hidden.
fn left_out_as_committed<'a>(
    changed: &[Changed<'a>],
    [before, after]: [&RepositoryState; 2],
    history: &History<'_>,
) -> Result<BTreeSet<&'a RepoPathBuf>> {
    let sparse = setting_digest(b"core.sparsecheckout", Some(b"true"));
    let is_sparse = before.config.iter().any(|setting| setting.digest == sparse);
    let Some(root) = after.root.as_ref().filter(|_| is_sparse) else {
        return Ok(BTreeSet::new());
    };
    let is_absent = |path: &RepoPathBuf| path.on_disk(&root.to_path_buf()).symlink_metadata().is_err();
    let candidates: Vec<_> = changed
        .iter()
        .filter_map(|(path, old, new)| Some((*path, old.map(|stages| &stages[0]), &(*new)?[0])))
        .filter(|(_, old, new)| {
            new.is_left_out() && old.is_none_or(|old| old.id != new.id || old.stage() != 0)
        })
        .filter(|(path, ..)| is_absent(path))
        .collect();
    let in_head = history.ids_at(after.head_commit(), candidates.iter().map(|(path, ..)| *path))?;
    Ok(candidates
        .iter()
        .filter(|(path, _, new)| in_head.get(path) == Some(&new.id))
        .map(|(path, ..)| *path)
        .collect())
}

fn mismatches(file: &Path, old: Option<&UnpackedEntry>, new: Option<&UnpackedEntry>, call: &Call) -> bool {
    let found = file.symlink_metadata().ok();
    let Some(new) = new else { return found.is_some_and(|found| !found.is_dir()) };
    if new.is_intent_to_add() {
        return old.is_some_and(|old| !old.is_intent_to_add());
    }
    if new.mode == Mode::GITLINK.0 && new.stage() == 0 {
        return found.is_some_and(|found| !found.is_dir());
    }
    let is_link = |entry: &UnpackedEntry| entry.mode == Mode::SYMLINK.0;
    if new.stage() != 0
        || old.is_some_and(|old| old.stage() == 0 && old.id == new.id && is_link(old) == is_link(new))
    {
        return false;
    }
    let Some(found) = found else { return !new.is_left_out() };
    !holds(file, &found, new, call)
}
