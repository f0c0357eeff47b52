//! The folders that a diff or a restore of one checkpoint stays out of. Blocks.

use foldhash::HashMap;

use super::bounds::is_version_control_folder;
use super::context::LoadedCheckpoint;
use crate::git::Repo;
use crate::local::{holds_only_installed_files, is_dependency_folder};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// The dependency folders and the folders of version control.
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
