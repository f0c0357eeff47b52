//! Compares two indexes, and checks that what was staged is what the files hold. Blocks.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;

use super::differences::differences;
use super::history::History;
use crate::audit::change::{AuditChange, ChangeKind};
use crate::audit::digest::{setting_digest, sha256};
use crate::audit::index::UnpackedEntry;
use crate::audit::state::RepositoryState;
use crate::call::Call;
use crate::error::Result;
use crate::git::{ContentId, Mode};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;
use crate::{disk, path};

/// A larger file is not tried with CRLF or LFS conversion: its bytes must be exactly the staged ones.
const MAX_CONVERTED_BYTES: u64 = 256 << 20;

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
    let old = before.index.entries()?;
    let new = after.index.entries()?;
    let changed = differences(by_path(&old), by_path(&new));
    let root = after.root.as_ref().map(Text::to_path_buf);
    let left_out = left_out_as_committed(&changed, [before, after], history)?;
    let suspicious = disk::in_parallel(&changed, 64, |batch| {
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
    let value = |stages: Option<&[UnpackedEntry]>| {
        stages.unwrap_or_default().iter().map(UnpackedEntry::value).collect::<Vec<_>>().join(", ")
    };
    let (paths, values) = changed.iter().map(|(path, _, new)| ((*path).clone(), value(*new))).unzip();
    let summary =
        AuditChange { paths: Some(paths), values: Some(values), ..AuditChange::of(ChangeKind::Index) };
    Ok((!changed.is_empty()).then_some(summary).into_iter().chain(suspicious).collect())
}

/// The skip-worktree entries that only follow a new HEAD outside a sparse checkout. They hide no edit, so they are not
/// reported as hidden.
fn left_out_as_committed<'a>(
    changed: &[Changed<'a>],
    [before, after]: [&RepositoryState; 2],
    history: &History<'_>,
) -> Result<BTreeSet<&'a RepoPathBuf>> {
    let sparse = setting_digest(b"core.sparsecheckout", Some(b"true"));
    let head = after.head.as_ref().and_then(|head| match head.strip_prefix(b"ref: ") {
        Some(branch) => after.refs.iter().find(|(name, _)| **name == *branch).map(|(_, commit)| commit),
        None => Some(head),
    });
    let is_sparse = before.config.iter().any(|setting| setting.digest == sparse);
    let Some((head, root)) = head.zip(after.root.as_ref()).filter(|_| is_sparse) else {
        return Ok(BTreeSet::new());
    };
    let is_absent = |path: &RepoPathBuf| path.on_disk(&root.to_path_buf()).symlink_metadata().is_err();
    let candidates: Vec<_> = changed
        .iter()
        .filter_map(|(path, old, new)| Some((*path, old.map(|stages| &stages[0]), &(*new)?[0])))
        .filter(|(_, old, new)| {
            new.is_left_out() && old.is_none_or(|old| old.id != new.id || old.stage() != 0)
        })
        .filter(|(path, ..)| !path.contains(&b'\n') && is_absent(path))
        .collect();
    let paths: Vec<_> = candidates.iter().map(|(path, ..)| *path).collect();
    let in_head = history.ask(|git, call| git.ids_at(head, &paths, call))?;
    let committed = candidates.iter().zip(in_head).filter(|((.., new), id)| Some(new.id) == *id);
    Ok(committed.map(|((path, ..), _)| *path).collect())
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
    let is_staged = |bytes: &[u8]| ContentId::of(new.id.kind(), bytes).is_ok_and(|id| id.0 == new.id);
    if found.is_symlink() || (cfg!(unix) && is_link(new)) {
        return !(is_link(new)
            && file.read_link().is_ok_and(|target| is_staged(&path::with_slashes(&target))));
    }
    let raw = disk::open_regular(file)
        .and_then(|source| ContentId::of_copy(new.id.kind(), found.len(), source, std::io::sink(), call));
    let is_converted =
        |bytes: Vec<u8>| is_staged(&bytes.replace("\r\n", "\n")) || is_staged(lfs_pointer(&bytes).as_bytes());
    !(raw.is_ok_and(|id| id == Some(ContentId(new.id)))
        || (found.len() <= MAX_CONVERTED_BYTES
            && disk::read_start(file, MAX_CONVERTED_BYTES).is_ok_and(is_converted)))
}

/// The pointer that git-lfs would stage for these bytes. It is computed here because an audit runs no filter.
fn lfs_pointer(bytes: &[u8]) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n",
        sha256(bytes),
        bytes.len()
    )
}
