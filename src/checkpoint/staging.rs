//! What was staged: the index's entries where they differ from the base commit. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use crate::call::Call;
use crate::engine::Reader;
use crate::error::{Code, Error, Result};
use crate::git::{Blob, EntryValue, Index, IndexEntry, Mode, Repo, Selection};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Each path's entries by stage. An empty list says that the index lacks the path.
pub type Staging = BTreeMap<RepoPathBuf, Vec<EntryValue>>;

pub fn at<'a>(staging: &'a Staging, path: &RepoPath) -> &'a [EntryValue] {
    staging.get(path).map_or(&[], Vec::as_slice)
}

pub fn unreadable_index() -> Error {
    Error::new(
        Code::GitFailed,
        "The index is corrupt, unreadable or over 1 GiB, so the work tree cannot be captured.",
    )
}

/// The index's entries at each path where it differs from `commit`.
pub fn capture(repo: &Repo, reader: &Reader<'_>, commit: Option<ObjectId>, call: &Call) -> Result<Staging> {
    let refs = reader.refs()?;
    let is_usable = !refs.replaces_objects && refs.head.commit == commit;
    if let Some(staged) = is_usable.then(|| reader.staged(&refs).ok()).flatten() {
        let entries = |index: Option<Blob>| index.map(EntryValue::plain).into_iter().collect();
        let is_special = |entry: &IndexEntry<'_>| entry.stage() > 0 || entry.is_intent_to_add();
        let plain = staged.iter().map(|staged| (staged.path.clone(), entries(staged.index)));
        return Ok(plain.chain(entries_of(&reader.inputs.index, is_special)).collect());
    }
    let committed = committed(repo, commit, &Selection::everything(), call)?;
    let current = entries_of(&*repo.whole_index(call)?, |_| true);
    let paths: BTreeSet<_> = committed.keys().chain(current.keys()).collect();
    let differing = paths.into_iter().filter(|path| at(&committed, path) != at(&current, path));
    Ok(differing.map(|path| (path.clone(), at(&current, path).to_vec())).collect())
}

/// The entries of an index that holds exactly `commit`, at least those in `selection`.
pub fn committed(
    repo: &Repo,
    commit: Option<ObjectId>,
    selection: &Selection,
    call: &Call,
) -> Result<Staging> {
    let entries =
        commit.map(|commit| repo.list_tree(commit, selection, call)).transpose()?.unwrap_or_default();
    let files = entries.into_iter().filter(|entry| entry.mode != Mode::TREE);
    Ok(files
        .map(|file| (file.path, vec![EntryValue::plain(Blob { mode: file.mode, id: file.id })]))
        .collect())
}

/// The wanted entries of `index`. A checkpoint holds no flag that only hides a file.
pub fn entries_of(index: &Index, is_wanted: impl Fn(&IndexEntry<'_>) -> bool) -> Staging {
    let mut staging = Staging::new();
    for entry in index.entries(index.all()).filter(is_wanted) {
        staging.entry(entry.path.into()).or_default().push(entry.value().revealed());
    }
    staging
}
