//! The differ's input: the two sides of each path, and a way to read their contents.

use std::sync::Mutex;

use gix_hash::ObjectId;

use crate::call::{Call, lock};
use crate::disk;
use crate::error::Result;
use crate::git::Mode;
use crate::patch;
use crate::repo_path::RepoPathBuf;

/// A larger file waits until no other thread of the call holds one.
const SHARED_FILE_BYTES: u64 = 4 << 20;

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
    /// Whether the file is listed without its patch, and whatever its content.
    pub is_withheld: bool,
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
    /// Over the limit, and so not read.
    TooLarge,
    /// The file has left the work tree since it was listed.
    Gone,
}

pub trait Contents: Sync {
    /// Returns a function that reads the content of files and symlinks, up to a limit in bytes. Each thread gets its own.
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec, u64) -> Result<Content>>;
}

pub type ReadSide<'a> = dyn FnMut(&FilePair, Side) -> Result<Content> + 'a;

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
            is_withheld: false,
        }
    }

    pub(super) fn old_path(&self) -> &RepoPathBuf {
        self.origin.as_ref().map_or(&self.path, |(path, _)| path)
    }

    pub(super) fn on(&self, side: Side) -> Option<FileSpec> {
        if side == Side::Before { self.before } else { self.after }
    }
}

/// Does `work` for each item on several threads, and gives it a way to read files. Large files take turns, so that
/// their memory does not add up.
pub fn with_contents<T: Sync, R: Send>(
    items: &[T],
    contents: &impl Contents,
    call: &Call,
    work: impl Fn(&T, &mut ReadSide<'_>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let large_files = Mutex::new(());
    // Each batch reopens the object store, but a short list should still be shared.
    disk::in_parallel(items, (items.len() / 8).clamp(10, 500), |batch| {
        let mut reader = contents.reader()?;
        let with_reader = |item| {
            call.check()?;
            let mut turn = None;
            work(item, &mut |change, side| {
                let Some(version) = change.on(side) else { return Ok(Content::Gone) };
                if let FileSpec { mode: Mode::GITLINK, id: Some(commit) } = version {
                    return Ok(Content::Bytes(patch::submodule_text(&commit)));
                }
                let path = if side == Side::Before { change.old_path() } else { &change.path };
                match reader(path, side, version, SHARED_FILE_BYTES)? {
                    Content::TooLarge => {
                        turn.get_or_insert_with(|| lock(&large_files));
                        call.check()?;
                        reader(path, side, version, patch::MAX_FILE_BYTES)
                    }
                    content => Ok(content),
                }
            })
        };
        batch.iter().map(with_reader).collect()
    })
}
