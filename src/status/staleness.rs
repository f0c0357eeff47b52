//! The changes that git does not notice on a refreshed index with an untracked cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::disk::Stamp;
use crate::git::{Config, Index, Worktree, repository_at};
use crate::text::Text;
use crate::{disk, path};

/// Git ignores an attributes file larger than this.
const MAX_ATTRIBUTES_BYTES: u64 = 100 << 20;

/// The attributes of tracked files. Refreshing records that a file is clean, which other attributes can undo.
pub struct Attributes {
    files: Vec<PathBuf>,
    digest: u64,
}

impl Attributes {
    pub fn read(worktree: &Worktree, config: &Config, index: &Index) -> Option<Self> {
        let mut files = worktree.shared_attributes_files(config)?;
        files.extend(
            index
                .directories()
                .iter()
                .map(|directory| path::on_disk(&worktree.root, directory).join(".gitattributes")),
        );
        Some(Self { digest: digest(&files), files })
    }

    pub fn hold(&self) -> bool {
        digest(&self.files) == self.digest
    }
}

fn digest(files: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files {
        // A missing name is quicker to stat than to open.
        file.exists().then(|| disk::read_start(file, MAX_ATTRIBUTES_BYTES).ok()).hash(&mut hasher);
    }
    hasher.finish()
}

/// The directories in an untracked cache.
///
/// Whether one is a nested repository is cached with its parent, whose time `git init` does not change.
/// And git goes by whole seconds, so it can miss a `chmod`, or a `tar` that puts a directory's time back.
#[derive(Default)]
pub struct CachedDirectories {
    all: Vec<Text>,
    plain: Vec<Text>,
    repositories: Vec<Text>,
}

impl CachedDirectories {
    pub fn of(index: &Index) -> Self {
        let mut found = Self::default();
        // Git discards a cache that was made with other flags than those of listing every file.
        let Some(cache) = index.untracked_cache().filter(|cache| cache.dir_flags() == 0) else {
            return found;
        };
        let mut pending: Vec<_> =
            cache.directories().first().map(|root| (Text::default(), root)).into_iter().collect();
        while let Some((path, directory)) = pending.pop() {
            let nested = directory.untracked_entries().iter().filter_map(|name| name.strip_suffix(b"/"));
            found.repositories.extend(nested.map(|name| path::join(&path, name)));
            let children =
                directory.sub_directories().iter().filter_map(|&child| cache.directories().get(child));
            pending.extend(children.map(|child| (path::join(&path, child.name()), child)));
            if !path.is_empty() && index.under(&path).is_empty() {
                found.plain.push(path.clone());
            }
            found.all.push(path);
        }
        found
    }

    pub fn hold(&self, root: &Path, scanned: SystemTime) -> bool {
        let mut repositories = self.repositories.iter().map(|path| path::on_disk(root, path));
        repositories.all(|dir| repository_at(&dir).is_some() || !dir.exists())
            && !self
                .all
                .iter()
                .filter_map(|path| Stamp::of(&path::on_disk(root, path)))
                .any(|stamp| stamp.hides_change_since(scanned))
            && !self.plain.iter().any(|path| repository_at(&path::on_disk(root, path)).is_some())
    }
}
