//! Plans to replace files and their entries by versions that git has. Blocks.

use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;

use crate::call::Call;
use crate::disk::{self, permissions};
use crate::engine::{Conversion, Engine};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{CleanFile, Index, IndexEdit, Mode, Objects, RawChange, Repo, Selection};
use crate::probe::PathState;
use crate::write::{Slot, Transaction};

/// A larger file is left to git, which streams it.
const IN_MEMORY_BYTES: u64 = 16 << 20;

/// Where the new files come from.
pub enum NewFiles<'a> {
    /// Each is its blob's bytes.
    Blobs,
    /// Git has written them into this folder, but for those that this index leaves out.
    Written(&'a Path, &'a Index),
}

impl NewFiles<'_> {
    /// Whether git would write every new blob as it is.
    pub fn are_plain(engine: &Engine, changes: &[RawChange], call: &Call) -> Result<bool> {
        let (repo, inputs) = (&*engine.repo, engine.inputs(call)?);
        let new: Vec<_> = changes.iter().filter(|change| change.after.mode.is_blob()).collect();
        if changes.iter().any(|change| change.path.name() == b".gitattributes")
            || (!inputs.settings.symlinks && new.iter().any(|change| change.after.mode == Mode::SYMLINK))
            || inputs.config.is_true("core.sparsecheckout")
            || inputs.config.is_partial_clone()
        {
            return Ok(false);
        }
        let attributes = engine.attributes_of(new.iter().map(|change| &change.path), call)?;
        let is_plain = |conversion, crlf: bool| {
            conversion == Conversion::None || (conversion != Conversion::Other && !crlf)
        };
        let ids: Vec<_> = new.iter().map(|change| change.after.id).collect();
        Ok(attributes.iter().all(|it| is_plain(it.conversion, it.checks_out_crlf))
            && repo
                .shown_objects(call)?
                .sizes(&ids)?
                .iter()
                .all(|size| size.is_some_and(|size| size <= IN_MEMORY_BYTES)))
    }

    /// Has the transaction put each change's new side in the place of the file that was found, and of its entry in `index`.
    pub fn plan(
        &self,
        transaction: &mut Transaction<'_>,
        (repo, index): (&Repo, &Index),
        changes: impl IntoIterator<Item = (RawChange, PathState)>,
        call: &Call,
    ) -> Result<()> {
        let (objects, config) = (repo.shown_objects(call)?, repo.config(call)?);
        let mut edit = IndexEdit::default();
        let mut submodules = Vec::new();
        for (change, old) in changes {
            call.check()?;
            let RawChange { path, before, after, .. } = &change;
            if after.mode != Mode::NONE && !(path.is_safe() && config.allows_in_index(path, after.mode)) {
                return Err(Error::new(Code::GitFailed, format!("Git refuses to hold a file at {path}."))
                    .at(path.clone()));
            }
            let mut entry = index.change_to(path, after.if_present());
            let is_left_out = matches!(self, Self::Written(_, moved) if moved.is_left_out(path));
            entry.new.iter_mut().for_each(|new| new.skips_worktree |= is_left_out);
            if after.mode.is_blob() && self.has(&change) {
                let fill = |slot: &Slot<'_>| self.fill(slot, &change, &objects, &repo.root);
                entry.file =
                    transaction.write_file(path, old, fill, call)?.content().map(CleanFile::WithBytes);
            } else if after.mode.is_blob() && !is_left_out {
                return Err(
                    Error::new(Code::GitFailed, format!("Git did not write {path}.")).at(path.clone())
                );
            } else if old != PathState::Absent {
                transaction.delete_file(path, old)?;
            }
            // Git keeps an empty directory for a submodule that is not checked out.
            if before.mode == Mode::GITLINK || after.mode == Mode::GITLINK {
                submodules.push((path.clone(), after.mode == Mode::GITLINK && !is_left_out));
            }
            if entry.old != entry.new || entry.file.is_some() {
                edit.changes.insert(change.path, entry);
            }
        }
        transaction.edit_index(edit);
        transaction.imply_directories(&submodules, call)
    }

    fn has(&self, change: &RawChange) -> bool {
        match self {
            Self::Blobs => true,
            Self::Written(folder, _) => {
                change.path.on_disk(folder).symlink_metadata().is_ok_and(|found| !found.is_dir())
            }
        }
    }

    fn fill(&self, slot: &Slot<'_>, change: &RawChange, objects: &Objects<'_>, root: &Path) -> Result<()> {
        let RawChange { path, after, .. } = change;
        let file = &path.on_disk(root);
        if let Self::Written(folder, _) = self {
            return slot.move_in(&path.on_disk(folder)).during("write", file);
        }
        let bytes = objects.required_blob(&after.id, path)?;
        let write = || {
            if after.mode == Mode::SYMLINK {
                let target = bytes.to_path_lossy();
                return slot.symlink(&target, || disk::link_leads_to_directory(root, path, &target));
            }
            let mut created = slot.create()?;
            created.write_all(&bytes)?;
            if after.mode != Mode::EXECUTABLE {
                return Ok(());
            }
            let mode = permissions::mode(&created.metadata()?);
            slot.set_mode(mode | (mode & 0o444) >> 2)
        };
        write().during("write", file)
    }
}

/// Plans to put each change's new side in the place of its old file, and of its entry in `index`.
pub fn plan_versions(
    engine: &Engine,
    transaction: &mut Transaction<'_>,
    index: &Index,
    changes: Vec<RawChange>,
    old_files: impl IntoIterator<Item = PathState>,
    call: &Call,
) -> Result<()> {
    let repo = &*engine.repo;
    if NewFiles::are_plain(engine, &changes, call)? {
        return NewFiles::Blobs.plan(transaction, (repo, index), changes.into_iter().zip(old_files), call);
    }
    let folder = transaction.make_folder()?;
    write_by_git(repo, &changes, &folder, call)?;
    NewFiles::Written(&folder, index).plan(
        transaction,
        (repo, index),
        changes.into_iter().zip(old_files),
        call,
    )
}

fn write_by_git(repo: &Repo, changes: &[RawChange], folder: &Path, call: &Call) -> Result<()> {
    let (private, _file) = repo.with_index_copy(&repo.scratch)?;
    let index = private
        .index_covering(&Selection::exactly(changes.iter().map(|change| change.path.clone())), call)?;
    let entries =
        changes.iter().map(|it| (it.path.clone(), index.change_to(&it.path, it.after.if_present())));
    private.edit_private_index(IndexEdit::of(entries), call)?;
    let files =
        changes.iter().filter(|change| change.after.mode.is_blob() && !index.is_left_out(&change.path));
    private.check_out_into(&files.map(|change| &change.path).collect::<Vec<_>>(), folder, call)
}
