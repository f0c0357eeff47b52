//! The directories in a work tree that no checkpoint enters and no restore changes. Blocks.

use std::path::Path;

use crate::error::Result;
use crate::git::{Repo, common_dir_of, is_git_dir, repository_at};
use crate::path;
use crate::repo_path::RepoPath;

const VERSION_CONTROL_FOLDERS: [&[u8]; 5] = [b".git", b".hg", b".jj", b".sl", b".svn"];

pub fn is_version_control_folder(path: &RepoPath) -> bool {
    VERSION_CONTROL_FOLDERS.contains(&path.without_slash().name())
}

/// Whether `directory` is a git directory, or another worktree of this repository.
pub fn is_off_limits(repo: &Repo, directory: &RepoPath) -> Result<bool> {
    let dir = directory.on_disk(&repo.root);
    // A bare repository whose files are tracked is test data.
    let is_untracked = || repo.index().is_none_or(|index| index.under(directory).is_empty());
    Ok([&repo.git_dir, &repo.common_dir].contains(&&dir)
        || (is_git_dir(&dir) && is_untracked())
        || is_sibling_worktree(repo, &dir)?)
}

/// Whether `dir` is another worktree of this repository. Someone else may be at work in it, and it has
/// checkpoints of its own.
pub fn is_sibling_worktree(repo: &Repo, dir: &Path) -> Result<bool> {
    let Some(git_dir) = repository_at(dir)? else { return Ok(false) };
    let own = if repo.has_repository { repo.common_dir.clone() } else { repo.root.join(".git") };
    Ok(path::resolve(&common_dir_of(&git_dir)?) == path::resolve(&own))
}
