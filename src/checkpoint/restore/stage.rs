//! Makes every file in full before the first is put in place, so that none is ever half written. Blocks.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cap_std::fs::Dir;
use xxhash_rust::xxh3::xxh3_128;

use super::plan::Plan;
use crate::checkpoint::contents::Contents;
use crate::checkpoint::state::State;
use crate::disk::{self, Scratch, ScratchFile, permissions};
use crate::error::{IoContext, Result};

pub struct Stage {
    open: Dir,
    directory: ScratchFile,
}

fn name_for(path: &[u8]) -> PathBuf {
    format!("{:032x}", xxh3_128(path)).into()
}

impl Stage {
    /// Fails if any content is lost, or the disk is too full.
    pub fn fill(scratch: &Scratch, plan: &Plan, contents: &Contents<'_>, checkpoint: &str) -> Result<Self> {
        let directory = scratch.directory()?;
        let open = Dir::open_ambient_dir(directory.path(), cap_std::ambient_authority())
            .during("open", directory.path())?;
        let stage = Self { open, directory };
        for (path, step) in &plan.steps {
            let name = name_for(path);
            match step.to {
                State::File { id, .. } => {
                    let file = stage.open.create(&name).during("write to", stage.directory.path())?;
                    contents.copy(id, file, checkpoint, path)?;
                }
                State::Symlink { id } => {
                    let target = contents.read(id, checkpoint, path)?;
                    disk::symlink(&target.to_path_lossy(), &stage.open, &name)
                        .during("write to", stage.directory.path())?;
                }
                _ => {}
            }
        }
        Ok(stage)
    }

    /// Renames the file for `path` to `name` in `directory`. It gets the owner of what it replaces, or the directory's.
    pub fn put_in_place(&self, path: &[u8], state: State, directory: &Dir, name: &Path) -> io::Result<()> {
        let staged = name_for(path);
        let model = directory.symlink_metadata(name).or_else(|_| directory.dir_metadata())?;
        permissions::copy_owner(&model, &self.open, &staged);
        if let State::File { mode, .. } = state {
            permissions::set_mode(&self.open, &staged, mode)?;
        }
        disk::transfer(&self.open, &staged, directory, name)
    }
}
