//! The `leftovers` folders. Nothing empties them, and no push can publish what is in them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::trash;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::repo_path::RepoPathBuf;
use crate::workspace::task::context::TaskContext;

/// A free name among the leftovers in `parent`.
pub fn new_place(task: &TaskContext<'_>, parent: &Path) -> Result<PathBuf> {
    Ok(parent.join("leftovers").join(format!("{}-{}", task.record.key, disk::random_name()?)))
}

pub fn set_aside(task: &TaskContext<'_>, dir: &Path, parent: &Path) -> Result<()> {
    move_to(dir, &new_place(task, parent)?).during("move away", dir)
}

/// Moves the task's folder to the trash, all but the `kept` paths, which go to `place`. The whole folder waits beside
/// `place` meanwhile, so that a crash loses none of them.
pub fn remove_all_but(
    task: &TaskContext<'_>,
    kept: &[RepoPathBuf],
    place: &Path,
) -> io::Result<Option<PathBuf>> {
    let whole = place.with_added_extension("whole");
    move_to(&task.dir(), &whole)?;
    for path in kept {
        disk::if_present(move_to(&path.on_disk(&whole), &path.on_disk(place)))?;
    }
    trash::try_move_in(task, &whole, "whole")
}

fn move_to(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target)).and_then(|()| disk::rename(source, target))
}
