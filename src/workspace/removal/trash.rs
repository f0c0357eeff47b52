//! Deletes a task's folders by way of a trash folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{IoContext, Result};
use crate::workspace::task::context::TaskContext;

/// Takes `dir` away by one rename, so that a crash cannot leave half a worktree that looks like deleted files.
pub fn move_in(task: &TaskContext<'_>, dir: &Path) -> Result<()> {
    try_move_in(task, dir, &disk::random_name()?).map(drop).during("remove", dir)
}

/// Gives the folder's new place, if it was there.
pub fn try_move_in(task: &TaskContext<'_>, dir: &Path, name: &str) -> std::io::Result<Option<PathBuf>> {
    let move_into = |trash: PathBuf| {
        fs::create_dir_all(&trash)
            .and_then(|()| disk::rename(dir, trash.join(name)))
            .map(|()| trash.join(name))
    };
    let [own, beside_repository] = trash_folders(task);
    let moved = match move_into(own) {
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => move_into(beside_repository),
        moved => moved,
    };
    disk::if_present(moved)
}

/// The project's trash, and one in the repository, since a linked repository can be on another file system.
fn trash_folders(task: &TaskContext<'_>) -> [PathBuf; 2] {
    let TaskContext { project, record, .. } = task;
    let name = format!("trash-{}-{}", project.record.id, record.key);
    [project.dir.join("trash").join(&record.key), project.common_dir.join("gitkeel").join(name)]
}

/// A failure is ignored: what cannot be deleted stays in the trash, in nobody's way.
pub fn empty(task: &TaskContext<'_>) {
    for folder in trash_folders(task) {
        let _ = disk::remove_tree(&folder);
    }
}
