//! Has git compare the index with a commit. Everything here blocks.

use gix_hash::ObjectId;

use super::raw::raw_changes;
use crate::call::Call;
use crate::error::Result;
use crate::git::{RawChange, Repo};
use crate::repo_path::RepoPathBuf;

/// `limit` is how many files git compares by content before it gives up, as in `diff.renameLimit`.
#[derive(Clone, Copy)]
pub enum RenameDetection {
    Off,
    Renames { limit: u32 },
    Copies { limit: u32 },
}

impl Repo {
    /// The staged changes among `paths`, or all if there are none, as a status finds them. Conflicts are left out.
    ///
    /// `commit` is `None` on an unborn branch.
    pub fn diff_index(
        &self,
        commit: Option<ObjectId>,
        renames: RenameDetection,
        paths: &[RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<RawChange>> {
        // Without `-r`, a collapsed directory of a sparse index is listed in place of its files.
        let diff = self
            .read(&["diff-index", "--cached", "-r", "--raw", "-z", "--ita-invisible-in-index"])
            .arg("--ignore-submodules=dirty");
        let diff = match renames {
            RenameDetection::Off => diff.arg("--no-renames"),
            RenameDetection::Renames { limit } => diff.args(&["--find-renames", &format!("-l{limit}")]),
            RenameDetection::Copies { limit } => diff.args(&["--find-copies", &format!("-l{limit}")]),
        };
        let diff = diff.arg(self.base_tree(commit)?).paths(paths);
        let mut changes = raw_changes(&self.guard_filters(diff, call)?.run(call)?.stdout)?;
        changes.retain(|change| change.letter != b'U');
        Ok(changes)
    }

    /// The argument that names what a diff starts from: `commit`, or the empty tree if there is none.
    pub(in crate::git) fn base_tree(&self, commit: Option<ObjectId>) -> Result<Vec<u8>> {
        let id = commit.map_or_else(|| self.hash_kind().map(|kind| kind.empty_tree()), Ok)?;
        Ok(id.to_string().into_bytes())
    }
}
