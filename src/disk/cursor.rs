//! Reaches paths under a root by way of open directories, so that no symlink on the way is ever followed.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use bstr::ByteSlice;
#[cfg(unix)]
use cap_fs_ext::DirExt;

use super::open_dir::{Dir, open_dir};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Keeps the last path's directories open, so paths in sorted order cost one system call each.
pub struct Cursor {
    root: Dir,
    below: Vec<(RepoPathBuf, Dir)>,
    /// How many of `below` were opened by `make_way`, and so are sure to exist.
    made: usize,
}

impl Cursor {
    pub fn new(root: &Path) -> io::Result<Self> {
        let root = open_dir(root)?;
        Ok(Self { root, below: Vec::new(), made: 0 })
    }

    /// The directory that holds `path`, and its name there. A symlink on the way is `NotADirectory`.
    pub fn locate<'p>(&mut self, path: &'p RepoPath) -> io::Result<(&Dir, Cow<'p, Path>)> {
        self.descend(path, open)?;
        Ok((self.deepest(), path.name().to_path_lossy()))
    }

    /// As `locate`, but it makes the directories that are missing.
    pub fn make_way<'p>(&mut self, path: &'p RepoPath) -> io::Result<(&Dir, Cow<'p, Path>)> {
        // On FUSE, a directory that has just gone still opens under its other spellings. Only creating it tells.
        self.below.truncate(self.made);
        self.descend(path, |parent, name| {
            let created = parent.create_dir(name);
            open(parent, name).or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => created.and(Err(error)),
                _ => Err(error),
            })
        })?;
        self.made = self.below.len();
        self.locate(path)
    }

    fn descend(&mut self, path: &RepoPath, open: impl Fn(&Dir, &Path) -> io::Result<Dir>) -> io::Result<()> {
        let directory = path.parent();
        let is_on_the_way =
            |open: &RepoPathBuf| path.starts_with(open) && path.get(open.len()) == Some(&b'/');
        while self.below.last().is_some_and(|(open, _)| !is_on_the_way(open)) {
            self.below.pop();
        }
        self.made = self.made.min(self.below.len());
        if self.below.last().map_or(0, |(open, _)| open.len()) < directory.len() {
            for next in path.ancestors().skip(1 + self.below.len()) {
                let opened = open(self.deepest(), &next.name().to_path_lossy())?;
                self.below.push((next.into(), opened));
            }
        }
        Ok(())
    }

    fn deepest(&self) -> &Dir {
        self.below.last().map_or(&self.root, |(_, open)| open)
    }
}

fn open(parent: &Dir, name: &Path) -> io::Result<Dir> {
    // Systems differ in the error that a symlink gives.
    parent.open_dir_nofollow(name).map_err(|error| match parent.symlink_metadata(name) {
        Ok(found) if !found.is_dir() => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })
}
