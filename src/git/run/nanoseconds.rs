//! Finds out whether this git compares the nanoseconds of a file's times. That is fixed when git is built, and no
//! command prints it.

use crate::call::Call;
use crate::disk::Stat;
use crate::error::Result;
use crate::git::Index;
use crate::git::Repo;
use crate::repo_path::RepoPath;

impl Repo {
    /// `None` until `probe_nanoseconds` has found out, for any repository.
    pub fn compares_nanoseconds(&self) -> Option<bool> {
        self.git.compares_nanoseconds()
    }

    /// Asks git about a file whose `stat` differs from its entry in `index` only below the second, and is not racy.
    /// `None` if the file or the index changed meanwhile. Blocks.
    pub fn probe_nanoseconds(
        &self,
        index: &Index,
        path: &RepoPath,
        stat: &Stat,
        call: &Call,
    ) -> Result<Option<bool>> {
        // This command lists a file for its stat alone.
        let list = self.read(&["diff-files", "--name-only", "-z"]).paths([path]);
        let is_listed = !self.guard_filters(list, call)?.run(call)?.stdout.is_empty();
        if Stat::of(&path.on_disk(&self.root)).ok() != Some(*stat) || !index.is_current(self) {
            return Ok(None);
        }
        self.git.note_nanoseconds(is_listed);
        Ok(Some(is_listed))
    }
}
