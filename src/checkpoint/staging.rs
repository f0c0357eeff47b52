//! What was staged: the index's entries where they differ from the base commit. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::engine::Reader;
use crate::error::{Code, Error, Result};
use crate::git::{Blob, ContentId, Index, LsFilesEntry, Mode, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Each path's entries by stage. An empty list says that the index lacks the path.
pub type Staging = BTreeMap<RepoPathBuf, Vec<StagedEntry>>;

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedEntry {
    mode: u32,
    id: ContentId,
    pub stage: u8,
    pub is_intent_to_add: bool,
}

impl StagedEntry {
    fn plain(Blob { mode, id }: Blob) -> Self {
        Self { mode: mode.0, id: ContentId(id), stage: 0, is_intent_to_add: false }
    }

    pub fn blob(&self) -> Blob {
        Blob { mode: Mode(self.mode), id: self.id.0 }
    }

    /// The blob that git needs for this entry.
    pub fn content(&self) -> Option<ContentId> {
        (Mode(self.mode).is_blob() && !self.is_intent_to_add).then_some(self.id)
    }
}

pub fn at<'a>(staging: &'a Staging, path: &RepoPath) -> &'a [StagedEntry] {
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
        let entries = |index: Option<Blob>| index.map(StagedEntry::plain).into_iter().collect();
        let plain = staged.iter().map(|staged| (staged.path.clone(), entries(staged.index)));
        return Ok(plain.chain(special_entries(&reader.inputs.index)).collect());
    }
    let committed = committed(repo, commit, call)?;
    let current = whole(repo, &repo.index_entries(call)?)?;
    let paths: BTreeSet<_> = committed.keys().chain(current.keys()).collect();
    let differing = paths.into_iter().filter(|path| at(&committed, path) != at(&current, path));
    Ok(differing.map(|path| (path.clone(), at(&current, path).to_vec())).collect())
}

/// The entries of an index that holds exactly `commit`.
pub fn committed(repo: &Repo, commit: Option<ObjectId>, call: &Call) -> Result<Staging> {
    let entries = commit.map(|commit| repo.list_tree(commit, call)).transpose()?.unwrap_or_default();
    let files = entries.into_iter().filter(|entry| entry.mode != Mode::TREE);
    Ok(files
        .map(|file| (file.path, vec![StagedEntry::plain(Blob { mode: file.mode, id: file.id })]))
        .collect())
}

/// The whole index as it is now. `listed` is from git, which spells out a sparse index's directories.
pub fn whole(repo: &Repo, listed: &BTreeMap<RepoPathBuf, LsFilesEntry>) -> Result<Staging> {
    let index = repo.index().ok_or_else(unreadable_index)?;
    let plain = listed.iter().map(|(path, entry)| (path.clone(), vec![StagedEntry::plain(entry.blob)]));
    Ok(plain.chain(special_entries(&index)).collect())
}

/// The stages of conflicts, and the entries of `git add -N`.
fn special_entries(index: &Index) -> Staging {
    let mut special = Staging::new();
    for entry in index.entries(index.all()).filter(|entry| entry.stage() > 0 || entry.is_intent_to_add()) {
        special.entry(entry.path.into()).or_default().push(StagedEntry {
            mode: entry.mode().0,
            id: ContentId(entry.id().to_owned()),
            stage: entry.stage(),
            is_intent_to_add: entry.is_intent_to_add(),
        });
    }
    special
}
