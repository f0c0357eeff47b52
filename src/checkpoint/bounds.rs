//! The directories in a work tree that no checkpoint enters and no restore changes. Blocks.

use std::path::Path;

use foldhash::HashMap;

use super::context::LoadedCheckpoint;
use crate::error::Result;
use crate::git::{Repo, common_dir_of, is_git_dir, repository_at};
use crate::local::{holds_only_installed_files, is_dependency_folder};
use crate::path;
use crate::repo_path::{RepoPath, RepoPathBuf};

const VERSION_CONTROL_FOLDERS: [&[u8]; 5] = [b".git", b".hg", b".jj", b".sl", b".svn"];

pub fn is_version_control_folder(path: &RepoPath) -> bool {
    VERSION_CONTROL_FOLDERS.contains(&path.without_slash().name())
}

/// The dependency folders and the folders of version control that a diff or a restore of one checkpoint stays out of.
/// A scan skips most of them, but not those that the turn has staged, and an older checkpoint may hold them.
pub struct ClosedFolders<'a> {
    repo: &'a Repo,
    checkpoint: &'a LoadedCheckpoint,
    verdicts: HashMap<RepoPathBuf, bool>,
}

impl<'a> ClosedFolders<'a> {
    pub fn new(repo: &'a Repo, checkpoint: &'a LoadedCheckpoint) -> Self {
        Self { repo, checkpoint, verdicts: HashMap::default() }
    }

    /// The outermost such folder that holds `path`, or is `path`.
    pub fn around<'p>(&mut self, path: &'p RepoPath, is_directory: bool) -> Option<&'p RepoPath> {
        path.ancestors().skip(1).chain(is_directory.then_some(path)).find(|directory| {
            let known = self.verdicts.get(*directory).copied();
            known.unwrap_or_else(|| {
                let is_closed = self.is_closed(directory);
                self.verdicts.insert((*directory).into(), is_closed);
                is_closed
            })
        })
    }

    fn is_closed(&self, directory: &RepoPath) -> bool {
        let LoadedCheckpoint { record, manifest } = self.checkpoint;
        if is_version_control_folder(directory) {
            // One whose files are committed is test data. A backup has no commit to tell by.
            let is_staged = || self.repo.index().is_some_and(|index| !index.under(directory).is_empty());
            return manifest.base.under(directory).is_empty() && !(record.is_backup && is_staged());
        }
        !record.is_backup
            && !manifest.holds_file_under(directory)
            && !manifest.scope.forced.touches(directory)
            && is_dependency_folder(&self.repo.root, directory)
            && holds_only_installed_files(&self.repo.root, directory)
    }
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
