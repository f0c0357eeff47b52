//! Writes every new file to a temporary folder before the first is put in place, so that none is ever half
//! written. Blocks.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use xxhash_rust::xxh3::xxh3_128;

use super::plan::{KeptReason, RestorePlan};
use crate::checkpoint::contents::ContentReader;
use crate::disk::{self, Dir, Scratch, ScratchFile, permissions};
use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::probe::PathState;
use crate::repo_path::{self, RepoPath};

pub struct PreparedFiles {
    open: Dir,
    directory: ScratchFile,
}

fn name_for(path: &RepoPath) -> PathBuf {
    format!("{:032x}", xxh3_128(path)).into()
}

/// Whether a symlink at `path` to `target` leads to a directory once the plan is carried out.
fn will_be_directory(plan: &RestorePlan, root: &Path, path: &RepoPath, target: &Path) -> bool {
    let in_tree = repo_path::normalize(&path.parent().to_path_lossy().join(target));
    let step = in_tree.and_then(|target| plan.steps.get(&target));
    step.map_or_else(|| disk::link_leads_to_directory(root, path, target), |step| step.to.is_directory())
}

impl PreparedFiles {
    /// Prepares the plan's files. Fails if any content is lost, or the disk is full. A symlink that the
    /// system refuses to make is dropped from the plan.
    pub fn fill(
        repo: &Repo,
        plan: &mut RestorePlan,
        contents: &ContentReader<'_>,
        checkpoint: &str,
    ) -> Result<Self> {
        // The git directory is nearly always on the work tree's file system, and nothing in it shows in a status.
        let directory = Scratch::new(repo.git_dir.clone()).directory()?;
        let open = disk::open_dir(directory.path()).during("open", directory.path())?;
        let prepared = Self { open, directory };
        let mut refused = Vec::new();
        for (path, step) in &plan.steps {
            let name = name_for(path);
            match step.to {
                PathState::File { id, .. } => {
                    let file = prepared.open.create(&name).during("write to", prepared.directory.path())?;
                    contents.copy(id, file, checkpoint, path)?;
                }
                PathState::Symlink { id } => {
                    let target = contents.read(id, checkpoint, path)?;
                    let target = target.to_path_lossy();
                    let leads_to_directory = || will_be_directory(plan, &repo.root, path, &target);
                    match disk::symlink(&target, leads_to_directory, &prepared.open, &name) {
                        Err(error)
                            if disk::is_forbidden(&error) || error.kind() == io::ErrorKind::Unsupported =>
                        {
                            refused.push(path.clone());
                        }
                        made => made.during("write to", prepared.directory.path())?,
                    }
                }
                _ => {}
            }
        }
        for path in refused {
            plan.give_up(&path, KeptReason::Blocked);
        }
        Ok(prepared)
    }

    /// Renames the file for `path` to `name` in `directory`. It gets the owner of what it replaces, or the directory's.
    pub fn put_in_place(
        &self,
        path: &RepoPath,
        state: PathState,
        directory: &Dir,
        name: &Path,
    ) -> io::Result<()> {
        let staged = name_for(path);
        let model = directory.symlink_metadata(name).or_else(|_| directory.dir_metadata())?;
        permissions::copy_owner(&model, &self.open, &staged);
        if let PathState::File { mode, .. } = state {
            permissions::set_mode(&self.open, &staged, mode)?;
        }
        disk::transfer(&self.open, &staged, directory, name)
    }
}
