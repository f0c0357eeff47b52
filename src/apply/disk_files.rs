//! The work tree as a patch sees it. No symlink is followed, on the way to a file or at it.

use std::io::{self, Read};

use cap_std::fs::Metadata;

use super::target::{Existing, FileContent, PatchTarget, TargetKind};
use crate::call::Call;
use crate::disk::{self, Cursor, permissions};
use crate::error::{IoContext, Result};
use crate::git::{Mode, Repo};
use crate::patch::MAX_FILE_BYTES;
use crate::path;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct DiskFiles<'a> {
    pub(super) repo: &'a Repo,
    /// False under `core.symlinks=false`.
    has_symlinks: bool,
    pub(super) call: &'a Call,
}

impl<'a> DiskFiles<'a> {
    pub fn new(repo: &'a Repo, has_symlinks: bool, call: &'a Call) -> Self {
        Self { repo, has_symlinks, call }
    }

    /// `None` if nothing is at the path.
    pub(super) fn metadata(&self, path: &RepoPath) -> Result<Option<Metadata>> {
        let look = || {
            let mut cursor = Cursor::new(&self.repo.root)?;
            let (directory, name) = cursor.locate(path)?;
            directory.symlink_metadata(name)
        };
        disk::if_present(look()).during("look at", &path.on_disk(&self.repo.root))
    }

    fn read(&self, path: &RepoPath) -> io::Result<Existing> {
        let mut cursor = Cursor::new(&self.repo.root)?;
        let (directory, name) = cursor.locate(path)?;
        let metadata = directory.symlink_metadata(&name)?;
        if metadata.is_symlink() {
            let target = path::with_slashes(&directory.read_link_contents(&name)?).to_vec();
            return Ok(Existing::File(FileContent { mode: self.mode_as_kept(Mode::SYMLINK), bytes: target }));
        }
        if !metadata.is_file() {
            return Ok(if metadata.is_dir() { Existing::Nothing } else { Existing::Unusable });
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("a file over 512 MiB cannot be patched"));
        }
        let mut bytes = Vec::new();
        disk::open_entry(directory, &name)?.read_to_end(&mut bytes)?;
        Ok(Existing::File(FileContent { mode: Mode::of_file(permissions::mode(&metadata)), bytes }))
    }
}

impl PatchTarget for DiskFiles<'_> {
    fn kind(&self) -> TargetKind {
        TargetKind::WorkTree
    }

    fn get(&self, path: &RepoPath) -> Result<Existing> {
        let found = disk::if_present(self.read(path)).during("read", &path.on_disk(&self.repo.root))?;
        Ok(found.unwrap_or(Existing::Nothing))
    }

    fn files_under(&self, path: &RepoPath) -> Result<Vec<RepoPathBuf>> {
        match self.metadata(path)? {
            Some(metadata) if metadata.is_dir() => disk::files_under(&self.repo.root, path, self.call),
            _ => Ok(Vec::new()),
        }
    }

    fn mode_as_kept(&self, mode: Mode) -> Mode {
        if mode == Mode::SYMLINK && !self.has_symlinks { Mode::FILE } else { mode }
    }

    fn is_same_file(&self, first: &RepoPath, second: &RepoPath) -> bool {
        disk::Spellings::new(&self.repo.root).are_one_file(first, second).unwrap_or(false)
    }
}
