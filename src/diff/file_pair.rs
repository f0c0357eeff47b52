//! The differ's input: the two sides of each path, and a way to read their contents.

use gix_hash::ObjectId;

use crate::error::Result;
use crate::git::Mode;
use crate::patch;
use crate::repo_path::RepoPathBuf;

/// A path that may differ between the two sides.
pub struct FilePair {
    pub path: RepoPathBuf,
    pub before: Option<FileSpec>,
    pub after: Option<FileSpec>,
    /// The old path of a renamed file, and how alike the two are in percent.
    pub(super) origin: Option<(RepoPathBuf, u8)>,
    /// Whether the `diff` attribute makes the file binary. `None` leaves that to its content.
    pub is_binary: Option<bool>,
    /// Whether the contents are the work tree's bytes, of a file that git converts.
    pub is_unconverted: bool,
    /// Whether only the permissions have changed, so that the file is listed even if git would see no change.
    pub has_new_permissions: bool,
}

/// A file on one side of a diff.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileSpec {
    pub mode: Mode,
    /// `None` for the file in the work tree.
    pub id: Option<ObjectId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

pub enum Content {
    Bytes(Vec<u8>),
    /// Over `patch::MAX_FILE_BYTES`.
    TooLarge,
    /// The file has left the work tree since it was listed.
    Gone,
}

pub trait Contents: Sync {
    /// Returns a function that reads the content of files and symlinks. Each thread gets its own.
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec) -> Result<Content>>;
}

impl FilePair {
    pub fn new(path: RepoPathBuf, before: Option<FileSpec>, after: Option<FileSpec>) -> Self {
        Self {
            path,
            before,
            after,
            origin: None,
            is_binary: None,
            is_unconverted: false,
            has_new_permissions: false,
        }
    }

    pub(super) fn old_path(&self) -> &RepoPathBuf {
        self.origin.as_ref().map_or(&self.path, |(path, _)| path)
    }

    pub(super) fn read(
        &self,
        side: Side,
        reader: &mut impl FnMut(&RepoPathBuf, Side, FileSpec) -> Result<Content>,
    ) -> Result<Content> {
        let (path, version) = match side {
            Side::Before => (self.old_path(), self.before),
            Side::After => (&self.path, self.after),
        };
        match version {
            None => Ok(Content::Gone),
            Some(FileSpec { mode: Mode::GITLINK, id: Some(commit) }) => {
                Ok(Content::Bytes(patch::submodule_text(&commit)))
            }
            Some(version) => reader(path, side, version),
        }
    }
}

/// How many files one thread takes at a time. Each batch reopens the object store, but a short list should still be
/// shared.
pub(super) fn batch_size(files: usize) -> usize {
    (files / 8).clamp(10, 500)
}
