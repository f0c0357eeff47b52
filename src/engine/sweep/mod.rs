//! The one walk of the work tree: it stats the tracked files and lists the untracked ones, on all cores.
//!
//! It descends the index and the disk together. As in git, a tracked file is looked up by its name in the index and an
//! untracked one by its name on disk, so the file system alone decides whether case matters.

pub mod context;
mod directory;
pub mod plan;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::context::Sweep;
use self::directory::{DirectorySweep, DirectoryTask};
use self::plan::{SweepOutput, UntrackedFiles, Visitor};
use crate::disk;
use crate::error::Result;
use crate::repo_path::RepoPathBuf;

/// With no more directories than this waiting, another thread costs more than it saves.
const FEW_DIRECTORIES: usize = 3;

impl<V: Visitor> Sweep<'_, V> {
    /// Blocks.
    pub fn run(&self) -> Result<SweepOutput<V::Item>> {
        let top = DirectoryTask {
            path: RepoPathBuf::default(),
            entries: self.inputs.index.all(),
            scope: self.plan.scope,
            rules: (self.plan.untracked != UntrackedFiles::None)
                .then(|| Arc::new(self.inputs.rules.shared_stack())),
            is_tracked: true,
            is_ignored: false,
            missing: None,
            has_file: None,
        };
        let is_over = AtomicBool::new(false);
        let parts =
            disk::work_through(vec![top], FEW_DIRECTORIES, |task, swept: &mut SweepOutput<_>, tasks| {
                if !is_over.load(Ordering::Relaxed) && !task.has_found_a_file() {
                    self.call.check()?;
                    let directory = task.missing.map_or_else(|| self.open(&task.path), Err);
                    DirectorySweep { sweep: self, index: &self.inputs.index, task, directory, swept, tasks }
                        .run()?;
                    is_over.fetch_or(swept.is_cut_short, Ordering::Relaxed);
                }
                Ok(())
            })?;
        let join = |mut all: SweepOutput<_>, mut part: SweepOutput<_>| {
            all.items.append(&mut part.items);
            all.untracked.append(&mut part.untracked);
            all.ignored.append(&mut part.ignored);
            all.unlisted.append(&mut part.unlisted);
            all.repositories.append(&mut part.repositories);
            all.directories.append(&mut part.directories);
            all.doubtful.append(&mut part.doubtful);
            SweepOutput { is_cut_short: all.is_cut_short || part.is_cut_short, ..all }
        };
        Ok(parts.into_iter().reduce(join).unwrap_or_default())
    }
}
