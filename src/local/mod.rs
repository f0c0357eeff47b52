//! The untracked files that stay on this machine: secret files and dependency folders. Everything here blocks.

mod copies;
mod dependencies;
mod secrets;

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

pub use self::copies::{Copies, has_record_of_copies};
pub use self::dependencies::{holds_only_installed_files, is_dependency_folder, is_dependency_name};
pub use self::secrets::{MAX_SECRET_BYTES, has_secret_name};
use crate::disk;
use crate::error::Result;
use crate::git::{ContentId, Index, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Judges the paths of one work tree. What `index` tracks is never local.
pub struct LocalFiles<'a> {
    repo: &'a Repo,
    index: &'a Index,
    pub copies: Copies,
    /// The contents that are secret under any name.
    secret_contents: OnceCell<HashSet<ContentId>>,
    is_dependency: HashMap<RepoPathBuf, bool>,
}

impl<'a> LocalFiles<'a> {
    pub fn new(repo: &'a Repo, index: &'a Index) -> Result<Self> {
        let copies = Copies::read(&repo.git_dir)?;
        Ok(Self { repo, index, copies, secret_contents: OnceCell::new(), is_dependency: HashMap::default() })
    }

    /// The dependency folder or the secret file that keeps `path` local. A directory's path ends in "/".
    pub fn holder_of<'p>(&mut self, path: &'p RepoPath) -> Option<&'p RepoPath> {
        self.dependency_folder(path).or_else(|| self.is_secret(path).then_some(path))
    }

    /// The outermost dependency folder that holds `path` or is `path`. A symlink can stand in for such a folder.
    pub fn dependency_folder<'p>(&mut self, path: &'p RepoPath) -> Option<&'p RepoPath> {
        for directory in path.ancestors().skip(1) {
            if !self.is_dependency.contains_key(directory) {
                let is_dependency =
                    !self.index.tracks(directory, false) && is_dependency_folder(&self.repo.root, directory);
                self.is_dependency.insert(directory.into(), is_dependency);
            }
            if self.is_dependency[directory] {
                return Some(path.first_bytes(directory.len() + 1));
            }
        }
        let is_link = || path.on_disk(&self.repo.root).is_symlink();
        (is_dependency_name(path.name()) && !self.index.tracks(path, false) && is_link()).then_some(path)
    }

    pub fn is_secret(&self, path: &RepoPath) -> bool {
        self.is_secret_with(path, || disk::read_start(&path.on_disk(&self.repo.root), MAX_SECRET_BYTES).ok())
    }

    /// As `is_secret`, for a version that is not on disk. `read` gives at least its first `MAX_SECRET_BYTES`.
    pub fn is_secret_with(&self, path: &RepoPath, read: impl FnOnce() -> Option<Vec<u8>>) -> bool {
        if path.ends_with(b"/") || !self.index.at(path).is_empty() {
            return false;
        }
        if has_secret_name(path.name()) || self.copies.0.contains_key(path) {
            return true;
        }
        let known = self.secret_contents.get_or_init(|| self.copied_secrets());
        if known.is_empty() && !secrets::may_be_key(path.name()) {
            return false;
        }
        let content = read().unwrap_or_default();
        let is_known = || ContentId::of(self.index.hash_kind(), &content).is_ok_and(|id| known.contains(&id));
        secrets::is_private_key(path.name(), &content) || (!content.is_empty() && is_known())
    }

    /// The contents of the copied secrets, and of each other copy that has left its place and so may have been renamed.
    fn copied_secrets(&self) -> HashSet<ContentId> {
        let is_followed =
            |path: &RepoPath| has_secret_name(path.name()) || !path.on_disk(&self.repo.root).exists();
        self.copies.0.iter().filter(|(path, _)| is_followed(path)).map(|(_, id)| *id).collect()
    }
}
