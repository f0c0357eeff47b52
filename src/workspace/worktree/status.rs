//! Reading a worktree's status, also through a copy of its index.

use std::sync::Arc;

use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, Scratch, ScratchFile};
use crate::engine::{Engine, Lease};
use crate::error::{Code, Error, Result};
use crate::git::{EntryChange, Index, IndexEdit, IndexEntry, Repo};
use crate::path;
use crate::status::{IgnoreSubmodules, Selection, Status, StatusOptions, Untracked};
use crate::text::Text;

/// A status without renames, and without the upstream, which would cost a process.
pub fn status(
    engine: &Engine,
    untracked: Untracked,
    submodules: IgnoreSubmodules,
    call: &Call,
) -> Result<Status> {
    let options = StatusOptions {
        untracked: Some(untracked),
        ignore_submodules: Some(submodules),
        ..StatusOptions::without_renames(None)
    };
    engine.entries(&options, &call.or_timeout(NETWORK_TIMEOUT))
}

/// The engine that all readers of the worktree share, once git has found it from its root and accepted its owner.
pub fn shared_engine(git: &Repo, call: &Call) -> Result<Lease> {
    let found = Lease::open(&git.root, git.setup(), call)?;
    // If `core.worktree` names another folder, git judges the files there and misses every change in this one.
    if path::resolve(&found.repo.root) != path::resolve(&git.root) {
        let dir = Text::from(git.root.as_path());
        let message = format!("The repository of {dir} has its work tree elsewhere.");
        return Err(Error::new(Code::NotARepository, message).at(dir));
    }
    Ok(found)
}

/// An engine that reads through `git`, whose index may be a copy, and takes no watcher's word.
pub fn engine(git: &Repo, call: &Call) -> Result<Engine> {
    Ok(shared_engine(git, call)?.for_proof(git.over(&git.root)))
}

/// A private copy of an index, in which flags can be cleared without touching the user's.
pub struct IndexCopy {
    /// Runs with the copy as its index.
    pub git: Repo,
    /// The entries as they were when they were copied.
    pub original: Arc<Index>,
    _file: ScratchFile,
}

impl IndexCopy {
    pub fn new(git: &Repo, scratch: &Scratch, call: &Call) -> Result<Self> {
        let (git, file) = git.with_index_copy(scratch)?;
        Ok(Self { original: git.whole_index(call)?, git, _file: file })
    }

    /// Clears the flags that would keep git from looking at the selected files.
    pub fn reveal(&self, selection: &Selection, call: &Call) -> Result<()> {
        let is_missing = |entry: &IndexEntry<'_>| {
            entry.path.on_disk(&self.git.root).symlink_metadata().is_err_and(|error| disk::is_absence(&error))
        };
        let hidden = self.original.entries(self.original.all()).filter(|entry| {
            entry.is_hidden()
                && selection.contains(entry.path)
                && !(entry.skips_worktree() && is_missing(entry))
        });
        let edit = IndexEdit::of(hidden.map(|entry| {
            let old = self.original.values_at(entry.path);
            (
                entry.path.into(),
                EntryChange { new: old.iter().map(|value| value.revealed()).collect(), old, file: None },
            )
        }));
        if edit.changes.is_empty() { Ok(()) } else { self.git.edit_private_index(edit, call).map(drop) }
    }
}
