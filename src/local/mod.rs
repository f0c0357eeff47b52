//! The untracked files that stay on this machine: secret files and dependency folders. Everything here blocks.

mod copies;
mod dependencies;
mod secrets;

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

pub use self::copies::{Copies, has_record_of_copies};
pub use self::dependencies::{
    holds_only_installed_files, is_dependency_folder, is_dependency_folder_with, is_dependency_name,
};
use self::secrets::without_backup_suffix;
pub use self::secrets::{MAX_SECRET_BYTES, has_secret_name, is_private_key, may_be_key};
use crate::disk;
use crate::error::Result;
use crate::git::{ContentId, Index, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Judges the paths of one work tree. What `index` tracks is never local, but `git add -N` does not count.
pub struct LocalFiles<'a> {
    repo: &'a Repo,
    index: &'a Index,
    pub copies: Copies,
    /// The contents that are secret under any name.
    secret_contents: OnceLock<HashSet<ContentId>>,
    is_dependency: HashMap<RepoPathBuf, bool>,
}

impl<'a> LocalFiles<'a> {
    pub fn new(repo: &'a Repo, index: &'a Index) -> Result<Self> {
        let copies = Copies::read(&repo.git_dir)?;
        Ok(Self { repo, index, copies, secret_contents: OnceLock::new(), is_dependency: HashMap::default() })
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
                    !self.tracks(directory) && is_dependency_folder(&self.repo.root, directory);
                self.is_dependency.insert(directory.into(), is_dependency);
            }
            if self.is_dependency[directory] {
                return Some(path.first_bytes(directory.len() + 1));
            }
        }
        let is_link = || path.on_disk(&self.repo.root).is_symlink();
        (is_dependency_name(path.name()) && !self.tracks(path) && is_link()).then_some(path)
    }

    pub fn tracks(&self, path: &RepoPath) -> bool {
        let mut entries =
            self.index.entries(self.index.at(path)).chain(self.index.entries(self.index.under(path)));
        entries.any(|entry| !entry.is_intent_to_add())
    }

    /// Whether an untracked file at this path is secret whatever it holds.
    pub fn has_secret_path(&self, path: &RepoPath) -> bool {
        has_secret_name(path.name()) || self.copies.0.contains_key(RepoPath::new(without_backup_suffix(path)))
    }

    pub fn is_secret(&self, path: &RepoPath) -> bool {
        let read = || disk::read_start(&path.on_disk(&self.repo.root), MAX_SECRET_BYTES).ok();
        self.is_secret_with(path, read)
    }

    /// As `is_secret`, for a version that is not on disk. `read` gives at least its first `MAX_SECRET_BYTES`.
    pub fn is_secret_with(&self, path: &RepoPath, read: impl FnOnce() -> Option<Vec<u8>>) -> bool {
        !path.ends_with(b"/") && !self.tracks(path) && self.holds_secret(path, read)
    }

    /// As `is_secret_with`, whether or not the index has the file.
    pub fn holds_secret(&self, path: &RepoPath, read: impl FnOnce() -> Option<Vec<u8>>) -> bool {
        if self.has_secret_path(path) {
            return true;
        }
        let known = self.secret_contents.get_or_init(|| self.copied_secrets());
        if known.is_empty() && !may_be_key(path.name()) {
            return false;
        }
        let content = read().unwrap_or_default();
        let is_known = || ContentId::of(self.index.hash_kind(), &content).is_ok_and(|id| known.contains(&id));
        is_private_key(path.name(), &content) || (!content.is_empty() && is_known())
    }

    fn copied_secrets(&self) -> HashSet<ContentId> {
        let mut secrets = HashSet::default();
        for (path, id) in &self.copies.0 {
            let file = path.on_disk(&self.repo.root);
            let read = || disk::read_start(&file, MAX_SECRET_BYTES).unwrap_or_default();
            let name = path.name();
            if has_secret_name(name) || (may_be_key(name) && is_private_key(name, &read())) {
                // The copy may have been edited since, or be a symlink to the content.
                secrets.extend(ContentId::of(self.index.hash_kind(), &read()).into_iter().chain([*id]));
            } else if !file.exists() {
                secrets.insert(*id);
            }
        }
        secrets
    }
}
