//! Changes the work tree as a plan says. By now the backup holds all that is destroyed, and each new file is
//! prepared. Blocks.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::plan::{KeptReason, RestorePlan, RestoreStep};
use super::prepared::PreparedFiles;
use crate::disk::permissions::{self, PRIVATE_DIRECTORY};
use crate::disk::{self, Dir};
use crate::error::Result;
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPath;

pub struct PlanWriter<'a> {
    pub plan: &'a mut RestorePlan,
    pub prepared: &'a PreparedFiles,
    pub probe: Probe<'a>,
}

impl PlanWriter<'_> {
    pub fn run(&mut self) -> Result<()> {
        let steps: Vec<_> = self.plan.steps.iter().map(|(path, step)| (path.clone(), *step)).collect();
        for (path, step) in &steps {
            if let Some(mode) = step.from.directory_mode().filter(is_closed) {
                self.act(path, |directory, name| {
                    permissions::set_mode(directory, name, mode | PRIVATE_DIRECTORY)
                })?;
            }
        }
        for (path, step) in steps.iter().rev() {
            self.clear(path, *step)?;
        }
        for (path, step) in &steps {
            self.place(path, *step)?;
        }
        for (path, step) in steps.iter().rev() {
            // A directory that had to stay gets back the mode that it had.
            let mode = match self.plan.steps.get(path) {
                Some(_) => step.to.directory_mode(),
                None => step.from.directory_mode().filter(is_closed),
            };
            if let Some(mode) = mode {
                self.act(path, |directory, name| permissions::set_mode(directory, name, mode))?;
            }
        }
        Ok(())
    }

    /// Removes what is at the path, unless a later rename will replace it.
    fn clear(&mut self, path: &RepoPath, RestoreStep { from, to }: RestoreStep) -> Result<()> {
        if from.is_directory() && !to.is_directory() {
            self.act(path, |directory, name| disk::patiently(|| directory.remove_dir(name)))?;
        } else if from.content().is_some() && to.content().is_none() && self.is_still(path, from)? {
            self.act(path, disk::remove_entry)?;
        }
        Ok(())
    }

    fn place(&mut self, path: &RepoPath, RestoreStep { from, to }: RestoreStep) -> Result<()> {
        let prepared = self.prepared;
        match to {
            _ if !self.plan.steps.contains_key(path) => Ok(()),
            PathState::Directory { mode } if !from.is_directory() => self.act(path, |directory, name| {
                directory.create_dir(name)?;
                permissions::copy_owner(&directory.dir_metadata()?, directory, name);
                permissions::set_mode(directory, name, mode | PRIVATE_DIRECTORY)
            }),
            PathState::File { .. } | PathState::Symlink { .. }
                if self.is_still(path, if from.is_directory() { PathState::Absent } else { from })? =>
            {
                self.act(path, |directory, name| prepared.put_in_place(path, to, directory, name))
            }
            _ => Ok(()),
        }
    }

    /// Whether the path is still in `state`. If not, its step is given up: someone has written what the
    /// backup does not hold.
    fn is_still(&mut self, path: &RepoPath, state: PathState) -> Result<bool> {
        let is_still = self.probe.look(path, u64::MAX)?.state == state;
        if !is_still {
            self.plan.give_up(path, KeptReason::ChangedSince);
        }
        Ok(is_still)
    }

    fn act(&mut self, path: &RepoPath, action: impl FnOnce(&Dir, &Path) -> io::Result<()>) -> Result<()> {
        match self.probe.cursor.locate(path).and_then(|(directory, name)| action(directory, &name)) {
            Ok(()) => {}
            Err(error) if is_obstacle(&error) => self.plan.give_up(path, KeptReason::Blocked),
            Err(cause) => return Err(self.probe.failure("write", path, &cause)),
        }
        Ok(())
    }
}

/// Whether even its owner cannot change what a directory holds.
#[expect(clippy::trivially_copy_pass_by_ref, reason = "it is given to `filter`")]
fn is_closed(mode: &u32) -> bool {
    cfg!(unix) && mode & PRIVATE_DIRECTORY != PRIVATE_DIRECTORY
}

fn is_obstacle(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, ReadOnlyFilesystem, ResourceBusy};
    disk::is_absence(error)
        || disk::is_forbidden(error)
        || matches!(
            error.kind(),
            AlreadyExists | DirectoryNotEmpty | IsADirectory | ReadOnlyFilesystem | ResourceBusy
        )
}
