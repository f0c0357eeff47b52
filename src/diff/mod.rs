//! The one differ, behind the diffs of repositories and of checkpoints: renames, line counts, patches and hunks.
//!
//! Its caller says which paths may have changed, and where their contents are. Everything here blocks.

mod budget;
mod comparison;
mod line_count;
mod lines;
mod merge;
mod renames;
mod result;

use std::sync::Mutex;

use gix_hash::ObjectId;
use serde::Deserialize;

use self::budget::Budget;
use self::comparison::Comparison;
pub use self::line_count::count_lines;
pub use self::lines::{changed_lines, is_binary, without_whitespace};
pub use self::merge::{Touching, merge, splice};
pub use self::result::FileDiff;
use self::result::Patches;
use crate::call::{Call, lock};
use crate::disk;
use crate::error::Result;
use crate::git::{Mode, Worktree};
use crate::patch;
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_CONTEXT_LINES: usize = 3;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    pub paths: Option<Vec<Text>>,
    patch: Option<bool>,
    hunks: Option<bool>,
    renames: Option<bool>,
    context: Option<Amount>,
    ignore_whitespace: Option<bool>,
    max_patch_bytes: Option<Amount>,
}

impl DiffOptions {
    pub fn wants_patches(&self) -> bool {
        self.patch == Some(true) || self.hunks == Some(true)
    }

    fn context(&self) -> usize {
        self.context.map_or(DEFAULT_CONTEXT_LINES, Amount::count)
    }
}

/// The values of the options that the caller leaves out, which differ between a repository and a store.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub renames: bool,
    pub max_patch_bytes: usize,
    /// Whether every file must have a `patch`. A binary or huge file past the limit then gets a header without content.
    pub omits_no_patch: bool,
}

/// A path that may differ between the two sides.
pub struct FilePair {
    pub path: Text,
    pub before: Option<FileSpec>,
    pub after: Option<FileSpec>,
    /// The old path of a renamed file, and how alike the two are in percent.
    origin: Option<(Text, u8)>,
    /// Whether the `diff` attribute makes the file binary. `None` leaves that to its content.
    pub is_binary: Option<bool>,
    /// Whether the contents are the work tree's bytes, of a file that git converts.
    pub is_unconverted: bool,
    /// Whether only the permissions have changed, so that the file is listed even if git would see no change.
    pub has_new_permissions: bool,
}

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
    fn reader(&self) -> Result<impl FnMut(&Text, Side, FileSpec) -> Result<Content>>;
}

impl FilePair {
    pub fn new(path: Text, before: Option<FileSpec>, after: Option<FileSpec>) -> Self {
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

    fn old_path(&self) -> &Text {
        self.origin.as_ref().map_or(&self.path, |(path, _)| path)
    }

    fn read(
        &self,
        side: Side,
        reader: &mut impl FnMut(&Text, Side, FileSpec) -> Result<Content>,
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

pub struct Differ<'a> {
    pub options: &'a DiffOptions,
    pub defaults: Defaults,
    pub worktree: &'a Worktree,
    pub call: &'a Call,
}

impl Differ<'_> {
    /// `changes` are sorted by path, and so is the result.
    pub fn run(&self, mut changes: Vec<FilePair>, contents: &impl Contents) -> Result<Vec<FileDiff>> {
        let Self { options, defaults, call, .. } = *self;
        if options.renames.unwrap_or(defaults.renames) {
            changes = renames::pair(changes, contents, self.worktree.hash_kind()?, call)?;
        }
        let limit = options.max_patch_bytes.map_or(defaults.max_patch_bytes, Amount::count);
        let omits_no_patch = defaults.omits_no_patch && options.max_patch_bytes.is_none();
        let budget = Mutex::new(Budget::new(limit));
        let numbered: Vec<_> = changes.iter().enumerate().collect();
        let compared = disk::in_parallel(&numbered, batch_size(changes.len()), |batch| {
            let mut reader = contents.reader()?;
            let compare = |&(position, change): &(usize, &FilePair)| {
                call.check()?;
                let before = change.read(Side::Before, &mut reader)?;
                let after = change.read(Side::After, &mut reader)?;
                let Some(comparison) = Comparison::new(self, change, &before, &after)? else {
                    return Ok(None);
                };
                if let Some(patches) = comparison.patches(limit)? {
                    lock(&budget).offer(position, patches.len(), patches);
                }
                let stand_in = omits_no_patch.then(|| comparison.patch_without_content()).flatten();
                Ok(Some((position, comparison.summary(), stand_in)))
            };
            batch.iter().map(compare).filter_map(Result::transpose).collect()
        })?;

        let mut kept = lock(&budget).take();
        let finish = |(position, diff, stand_in): (usize, FileDiff, _)| match kept.remove(&position) {
            Some(patches) => Ok(FileDiff { patches, ..diff }),
            None if !options.wants_patches() => Ok(diff),
            None if omits_no_patch && options.patch == Some(true) => diff.with_stand_in(stand_in, limit),
            None => Ok(FileDiff { patches: Patches::too_large(None), ..diff }),
        };
        compared.into_iter().map(finish).collect()
    }
}

/// How many files one thread takes at a time. Each batch reopens the object store, but a short list should still be
/// shared.
fn batch_size(files: usize) -> usize {
    (files / 8).clamp(10, 500)
}
