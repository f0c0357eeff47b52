//! The tracked paths, which no rule ignores.

use foldhash::HashSet;

use crate::call::Call;
use crate::error::Result;
use crate::git::{Mode, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

#[derive(Default)]
pub struct TrackedPaths {
    /// Files, and every directory that holds one.
    paths: HashSet<RepoPathBuf>,
    submodules: HashSet<RepoPathBuf>,
    /// The directory and content of each `.gitignore` that a sparse checkout leaves out. Git reads those from the
    /// index.
    pub sparse_rules: Vec<(RepoPathBuf, Vec<u8>)>,
}

impl TrackedPaths {
    /// Blocks.
    pub fn list(repo: &Repo, call: &Call) -> Result<Self> {
        let mut tracked = Self::default();
        let mut sparse_directories = Vec::new();
        let mut sparse_ids = Vec::new();
        let index = repo.whole_index(call)?;
        for entry in index.entries(index.all()) {
            let (directory, name) = entry.path.parent_and_name();
            if entry.mode() == Mode::GITLINK {
                tracked.submodules.insert(entry.path.into());
            } else if entry.skips_worktree() && name == b".gitignore" {
                sparse_directories.push(RepoPathBuf::from(directory));
                sparse_ids.push(entry.blob().id);
            }
            tracked.insert_with_ancestors(entry.path);
        }
        tracked.sparse_rules = sparse_directories
            .into_iter()
            .zip(repo.objects(call).blobs(&sparse_ids)?)
            .filter_map(|(directory, content)| Some((directory, content?)))
            .collect();
        Ok(tracked)
    }

    fn insert_with_ancestors(&mut self, path: &RepoPath) {
        for path in std::iter::once(path).chain(path.ancestors().rev()) {
            if self.paths.contains(path) {
                break;
            }
            self.paths.insert(path.into());
        }
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.paths.contains(path)
    }

    pub fn is_submodule(&self, path: &RepoPath) -> bool {
        self.submodules.contains(path)
    }
}
