//! Takes away the checkout of a submodule that a sync drops, renames or replaces with files.

use std::fs;
use std::path::PathBuf;

use gix_hash::ObjectId;

use crate::disk;
use crate::error::{Error, IoContext, Result};
use crate::git::{CommitId, Mode, repository_at};
use crate::repo_path::RepoPath;
use crate::status::{IgnoreSubmodules, Ignored, StatusOptions};
use crate::workspace::removal::trash;
use crate::workspace::task::context::TaskContext;
use crate::workspace::worktree::status;

/// Empties the folder of each submodule that `to` lacks, if it holds nothing but its commit's files.
pub fn empty_dropped_submodules(task: &TaskContext<'_>, from: &CommitId, to: &CommitId) -> Result<()> {
    if !task.record.has_submodules || !task.git_dir()?.join("modules").exists() {
        return Ok(());
    }
    for change in task.git.commit_changes([Some(from), Some(to)], task.call)? {
        let is_dropped = change.before.mode == Mode::GITLINK && change.after.mode != Mode::GITLINK;
        let mut git_dirs = Vec::new();
        if is_dropped && holds_only(task, &change.path, change.before.id, &mut git_dirs)? {
            let dir = change.path.on_disk(&task.dir());
            trash::move_in(task, &dir)?;
            fs::create_dir(&dir).during("create", &dir)?;
            // Deleting the index marks the git directory as free for a checkout elsewhere.
            for index in git_dirs.iter().map(|git_dir| git_dir.join("index")) {
                disk::if_present(disk::remove_file(&index)).during("remove", &index)?;
            }
        }
    }
    Ok(())
}

/// Whether the submodule is at `commit` and holds no other file, nor do its own submodules. Their git directories are
/// added to `git_dirs`, and are never deleted.
fn holds_only(
    task: &TaskContext<'_>,
    path: &RepoPath,
    commit: ObjectId,
    git_dirs: &mut Vec<PathBuf>,
) -> Result<bool> {
    let dir = path.on_disk(&task.dir());
    let Some(git_dir) = repository_at(&dir)?.filter(|_| dir.join(".git").is_file()) else {
        return Ok(false);
    };
    let git = task.git.other(&dir, &git_dir, task.call);
    let Some(git) = Error::unless_broken(git)? else { return Ok(false) };
    let Some(engine) = Error::unless_broken(status::engine(&git, task.call))? else { return Ok(false) };
    let options = StatusOptions {
        ignored: Some(Ignored::Traditional),
        ignore_submodules: Some(IgnoreSubmodules::None),
        ..StatusOptions::without_renames(None)
    };
    let status = engine.entries(&options, task.call)?;
    let is_clean = status.entries.is_empty() && status.warnings.is_empty();
    if !is_clean || git.resolve("HEAD", task.call)? != Some(commit.into()) {
        return Ok(false);
    }
    git_dirs.push(git_dir);
    let index = git.whole_index(task.call)?;
    for entry in index.entries(index.all()) {
        let inner = path.join(entry.path);
        let is_empty = || disk::entries(&task.dir(), &inner).is_ok_and(|entries| entries.is_empty());
        let may_hold_work = entry.is_hidden()
            || (entry.mode() == Mode::GITLINK
                && !is_empty()
                && !holds_only(task, &inner, entry.blob().id, git_dirs)?);
        if may_hold_work {
            return Ok(false);
        }
    }
    Ok(true)
}
