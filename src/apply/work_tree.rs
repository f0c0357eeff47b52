//! Hands a patch's plan for the work tree to the transaction.

use std::io::{self, Write};

use bstr::ByteSlice;
use cap_std::fs::Metadata;

use super::disk_files::DiskFiles;
use super::plan::FileUpdate;
use super::target::FileContent;
use crate::disk::{self, Cursor, permissions};
use crate::error::IoContext;
use crate::git::{ContentId, Mode};
use crate::probe::PathState;
use crate::repo_path::RepoPath;
use crate::write::{Refusal, Slot, Transaction, WriteResult};

impl DiskFiles<'_> {
    /// Writes every update or none.
    pub fn write(&self, updates: &[FileUpdate], transaction: &mut Transaction<'_>) -> WriteResult<()> {
        for FileUpdate { path, before, after, origin } in updates {
            self.call.check()?;
            let file = &path.on_disk(&self.repo.root);
            let present = self.metadata(path)?.filter(|_| before.is_some());
            let old = match (before, &present) {
                (Some(before), Some(present)) => {
                    let id = ContentId::of(self.repo.hash_kind()?, &before.bytes).during("hash", file)?;
                    let mode = permissions::mode(present);
                    if present.is_symlink() {
                        PathState::Symlink { id }
                    } else {
                        PathState::File { mode, id }
                    }
                }
                (Some(_), None) => return Err(Refusal::Edited(vec![path.clone()]).into()),
                (None, _) => PathState::Absent,
            };
            let Some(after) = after else {
                transaction.delete_file(path, old)?;
                continue;
            };
            let renamed = origin.as_ref().map(|origin| self.metadata(origin)).transpose()?.flatten();
            let model = origin.as_deref().zip(renamed).or(present.map(|present| (&**path, present)));
            let prepare =
                |slot: &Slot<'_>| self.fill(slot, path, after, model.as_ref()).during("write", file);
            transaction.write_file(path, old, prepare, self.call)?;
        }
        transaction.imply_directories(&[], self.call)?;
        transaction.run(self.call)
    }

    /// Makes a file with the owner and the permissions of `model`, except for whether it is executable.
    fn fill(
        &self,
        slot: &Slot<'_>,
        path: &RepoPath,
        file: &FileContent,
        model: Option<&(&RepoPath, Metadata)>,
    ) -> io::Result<()> {
        let (model_path, model) = model.map(|(path, metadata)| (*path, metadata)).unzip();
        if file.mode == Mode::SYMLINK {
            let target = file.bytes.to_path_lossy();
            slot.symlink(&target, || disk::link_leads_to_directory(&self.repo.root, path, &target))?;
            model.inspect(|model| slot.copy_owner(model));
            return Ok(());
        }
        let mut created = slot.create()?;
        created.write_all(&file.bytes)?;
        model.inspect(|model| slot.copy_owner(model));
        if let Some(model_path) = model_path.filter(|_| model.is_some_and(Metadata::is_file)) {
            slot.copy_acl(&mut Cursor::new(&self.repo.root)?, model_path);
        }
        let fresh = created.metadata()?;
        let mode = permissions::mode(model.filter(|model| model.is_file()).unwrap_or(&fresh));
        let mode = match file.mode {
            wanted if wanted == Mode::of_file(mode) => mode,
            Mode::EXECUTABLE => mode | (mode & 0o444) >> 2,
            _ => mode & !0o111,
        };
        if mode == permissions::mode(&fresh) { Ok(()) } else { slot.set_mode(mode) }
    }
}
