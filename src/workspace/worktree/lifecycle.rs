//! Makes a task's worktree and takes it away. Its folder is whole or absent at every moment.

use std::fs;
use std::path::{Path, PathBuf};

use super::set_up;
use crate::error::{IoContext, Result};
use crate::git::{CommitId, linked_git_dirs, linked_root};
use crate::outcome::StepResult;
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::workspace::removal::leftovers::set_aside;
use crate::workspace::removal::trash;
use crate::workspace::spare;
use crate::workspace::task::context::TaskContext;
use crate::{checkpoint, disk, ledger, path};

/// Where a new folder's files come from.
#[derive(Clone, Copy)]
enum FileSource {
    Nothing,
    Head,
    Index,
}

/// The git directories that name the task's folder as their worktree, whether or not it is there.
pub fn own_git_dirs(task: &TaskContext<'_>) -> Result<Vec<PathBuf>> {
    let dir = path::resolve(&task.dir());
    let mut own = Vec::new();
    for git_dir in linked_git_dirs(&task.project.common_dir)? {
        if linked_root(&git_dir)?.as_ref() == Some(&dir) {
            own.push(git_dir);
        }
    }
    Ok(own)
}

/// Registers the worktree, as yet without files. The caller holds the repository's lock.
pub fn add_worktree(task: &TaskContext<'_>, tip: Option<&CommitId>) -> Result<()> {
    let dir = task.dir();
    clear_folder(task)?;
    for git_dir in own_git_dirs(task)? {
        // The worktree was deleted by hand, and its submodules may have commits that are nowhere else.
        if git_dir.join("modules").exists() {
            set_aside(task, &git_dir.join("modules"), &task.project.common_dir.join("gitkeel"))?;
        }
    }
    forget_worktree(task)?;
    // Git 2.39 cannot add a worktree without a commit.
    let commit = match tip {
        Some(tip) => tip.clone(),
        None => task.git.bookkeeping_commit(&task.git.empty_tree()?.into(), &[], "gitkeel", task.call)?,
    };
    task.git.add_empty_worktree(&dir, &commit, task.call)?;
    ledger::note_file(&task.project.common_dir, &task.git_dir()?, None, Some(&commit));
    Ok(())
}

/// Puts a worktree that has just been registered on its branch, if it is to have one.
pub fn point_at_start(task: &mut TaskContext<'_>) -> StepResult<()> {
    task.git = task.git.at_worktree(&task.dir(), &task.git_dir()?);
    Ok(if task.record.branch.is_empty() { Ok(()) } else { point_head_at_branch(task) }?)
}

/// Gives the worktree its files, after `point_at_start`.
pub fn check_out(task: &mut TaskContext<'_>, has_commit: bool) -> StepResult<()> {
    let git_dir = task.git_dir()?;
    set_up::copy_git_crypt_keys(task, &git_dir)?;
    fill_folder(task, &git_dir, if has_commit { FileSource::Head } else { FileSource::Nothing })
}

/// Brings back a deleted folder from its git directory, which may hold staged work and submodules' commits.
pub fn revive_worktree(task: &mut TaskContext<'_>) -> StepResult<()> {
    if !task.record.is_ready || task.dir().symlink_metadata().is_ok() {
        return Ok(());
    }
    let Some(git_dir) = own_git_dirs(task)?.pop() else { return Ok(()) };
    task.git = task.git.at_worktree(&task.dir(), &git_dir);
    fill_folder(task, &git_dir, FileSource::Index)
}

/// Gets the files into a scratch folder, and renames that into place.
fn fill_folder(task: &mut TaskContext<'_>, git_dir: &Path, source: FileSource) -> StepResult<()> {
    let dir = task.dir();
    let incoming = task.project.scratch.directory()?;
    let own_pointer = [b"gitdir: ", &*Text::from(git_dir), b"\n"].concat();
    // The `.git` file that git wrote is kept where there is one, since it may hold a relative path.
    let pointer = disk::if_present(fs::read(dir.join(".git"))).during("read", &dir)?;
    let write_pointer =
        |content: &[u8]| fs::write(incoming.path().join(".git"), content).during("write to", incoming.path());
    write_pointer(&own_pointer)?;
    let git = task.git.over(incoming.path());
    match source {
        FileSource::Nothing => {}
        FileSource::Head => {
            if !spare::check_out(task, incoming.path())? {
                git.check_out_head(task.call)?;
            }
            spare::note_checkout(task, &git);
        }
        FileSource::Index => git.check_out_index(task.call)?,
    }
    pointer.as_deref().map_or(Ok(()), write_pointer)?;
    clear_folder(task)?;
    // From here on, a crash leaves a worktree that `revive_worktree` completes.
    task.record.is_ready = true;
    task.record.needs_set_up = true;
    task.save()?;
    Ok(disk::rename(incoming.path(), &dir).during("create", &dir)?)
}

/// Also adds an entry to HEAD's reflog, which records the submodule pointers that the task started from.
pub fn point_head_at_branch(task: &TaskContext<'_>) -> Result<()> {
    task.git.set_head(&task.branch_ref(), "gitkeel: start", task.call)
}

/// Removes the task's folder if it holds only its `.git` file. Anything more is not known to be ours, and is set aside.
pub fn clear_folder(task: &TaskContext<'_>) -> Result<()> {
    let dir = task.dir();
    let Some(entries) = disk::if_present(disk::entries(&dir, RepoPath::ROOT)).during("list", &dir)? else {
        return Ok(());
    };
    if entries.iter().any(|(name, kind)| name.as_bytes() != b".git" || kind.is_directory()) {
        return set_aside(task, &dir, &task.project.dir);
    }
    disk::if_present(disk::remove_file(dir.join(".git")))
        .and_then(|_| fs::remove_dir(&dir))
        .during("remove", &dir)
}

/// Removes git's record of this worktree alone. `git worktree prune` would remove the user's missing worktrees too.
pub fn forget_worktree(task: &TaskContext<'_>) -> Result<()> {
    for git_dir in own_git_dirs(task)? {
        drop_checkpoint_pins(task, &git_dir)?;
        ledger::note_file(&task.project.common_dir, &git_dir, None, None);
        trash::move_in(task, &git_dir)?;
    }
    Ok(())
}

/// Deletes the refs by which the worktree's checkpoints keep their commits, since the checkpoints go with its git
/// directory.
fn drop_checkpoint_pins(task: &TaskContext<'_>, git_dir: &Path) -> Result<()> {
    let Some(prefix) = checkpoint::pins_of_default_store(git_dir) else { return Ok(()) };
    task.git.delete_refs_under(&prefix, task.call)
}
