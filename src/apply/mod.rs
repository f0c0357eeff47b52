//! Applies a patch to the work tree or to an index, all of it or none. Everything here blocks.
//!
//! `plan.rs` works out every file in memory, and only then does `work_tree.rs` or `index.rs` write.

mod content;
mod hunks;
mod index;
mod plan;
mod saved;
mod taken;
mod work_tree;
mod write;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use self::index::StagedFiles;
pub use self::plan::{Plan, Step};
pub use self::saved::SavedFiles;
pub use self::taken::TakenHunks;
pub use self::work_tree::WorkTree;
use crate::call::Call;
use crate::engine::{Conversion, Engine, FileAttributes};
use crate::error::{Code, Error, Result};
use crate::git::{Mode, Worktree};
use crate::patch::FilePatch;
use crate::path;
use crate::text::Text;

/// A file's bytes, a symlink's target, or the line that stands for a submodule.
#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub mode: Mode,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub enum Found {
    /// Nothing, or a directory.
    Nothing,
    File(File),
    /// A conflict in the index, or a special file.
    Unusable,
}

/// What a patch is applied to.
pub trait Target {
    /// False if it holds blobs, which git may have converted.
    fn is_work_tree(&self) -> bool;

    fn get(&self, path: &Text) -> Result<Found>;

    /// The files under `path`, if it is a directory.
    fn files_under(&self, path: &Text) -> Result<Vec<Text>>;

    /// Whether the two are spellings of one name.
    fn is_same_file(&self, _first: &Text, _second: &Text) -> bool {
        false
    }
}

pub struct Applier<'a> {
    worktree: &'a Worktree,
    pub work_tree: WorkTree<'a>,
    /// The attributes of each path that the patch names.
    attributes: HashMap<Text, FileAttributes>,
    saved: SavedFiles,
    taken: &'a TakenHunks,
    call: &'a Call,
}

impl<'a> Applier<'a> {
    pub fn new(
        engine: &'a Engine,
        patches: &[FilePatch],
        saved: SavedFiles,
        taken: &'a TakenHunks,
        call: &'a Call,
    ) -> Result<Self> {
        let worktree = &*engine.worktree;
        for patch in patches {
            check_outside_git_dir(patch, worktree)?;
        }
        let paths: BTreeSet<_> = patches.iter().flat_map(FilePatch::paths).collect();
        let attributes = engine.attributes_of(paths.iter().copied(), call)?;
        let filtered = paths.iter().zip(&attributes).find(|(_, it)| it.conversion == Conversion::Other);
        // Without its filter a file could be staged unencrypted, or written undecrypted.
        if let Some((&path, _)) = filtered
            && worktree.withholds_filters(call)?
        {
            let message =
                format!("Patching {path} takes the repository's filter, which `trusted: false` forbids.");
            return Err(Error::new(Code::Unsupported, message).at(path.clone()));
        }
        Ok(Self {
            worktree,
            work_tree: WorkTree::new(worktree, engine.inputs(call)?.settings.symlinks, call),
            attributes: paths.into_iter().cloned().zip(attributes).collect(),
            saved,
            taken,
            call,
        })
    }
}

/// The git directory can lie in the work tree under a name other than `.git`.
fn check_outside_git_dir(patch: &FilePatch, worktree: &Worktree) -> Result<()> {
    let git_dirs = [&worktree.git_dir, &worktree.common_dir].map(|dir| dir.strip_prefix(&worktree.root).ok());
    for git_dir in git_dirs.into_iter().flatten().filter_map(path::normalize) {
        let git_dir = path::join(&path::fold(&git_dir), b"");
        if let Some(path) =
            patch.paths().find(|path| path::join(&path::fold(path), b"").starts_with(&git_dir))
        {
            let message = format!("Invalid `patch` at line {}: {path} is in the git directory.", patch.line);
            return Err(Error::invalid(message).at(path.clone()));
        }
    }
    Ok(())
}
