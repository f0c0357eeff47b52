//! Telling what a task did to its submodules from what has only happened around them. Everything here blocks.
//!
//! A submodule's pointer can move without its checkout. `git add` would then stage the old pointer again, and
//! the commit would take back someone else's update.

use gix_hash::ObjectId;

use super::index;
use super::job::Job;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::{Mode, Runner, repository_at};
use crate::path;
use crate::status::{IgnoreSubmodules, Untracked};
use crate::text::Text;

/// Why a submodule is checked out at another commit than the branch records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    /// The task moved it.
    Moved,
    /// The pointer moved, and the checkout stayed behind.
    Stale,
    /// Both moved, so recording the checkout would drop the pointer's move.
    Diverged,
}

/// What the two reflogs say, each oldest first: the branch's pointers, and the submodule's checkouts.
fn drift_by_reflogs<T: PartialEq>(
    pointers: &[T],
    checkouts: &[T],
    recorded: &T,
    checked_out: &T,
) -> Option<Drift> {
    let visits = |history: &[T]| history.chunk_by(T::eq).filter(|run| run[0] == *recorded).count();
    match pointers.iter().rposition(|pointer| pointer == checked_out) {
        // Going back is the task's doing only if the checkout has been at the recorded commit since.
        Some(last) if visits(checkouts) > visits(&pointers[..last]) => Some(Drift::Moved),
        Some(_) => Some(Drift::Stale),
        None if checkouts.contains(recorded) => Some(Drift::Moved),
        None => (!pointers.is_empty() && pointers.iter().all(|pointer| pointer == recorded))
            .then_some(Drift::Moved),
    }
}

impl Job<'_> {
    /// Git in the repository at `path` of the worktree, if there is one.
    pub fn nested_git(&self, path: &[u8]) -> Result<Option<Runner>> {
        let dir = path::on_disk(&self.dir(), path);
        Ok(repository_at(&dir)?.map(|git_dir| self.git.within(&dir, &git_dir)))
    }

    /// The commits that the worktree's HEAD has recorded for the submodule, oldest first.
    fn pointers(&self, path: &Text, recorded: Option<ObjectId>) -> Result<Vec<String>> {
        let heads: Vec<_> =
            self.git.reflog("HEAD", self.call)?.into_iter().rev().map(|entry| entry.commit).collect();
        let changes = self.git.changes_along(&heads, path, self.call)?;
        let blobs = changes.iter().flat_map(|change| [change.before, change.after]);
        let ids = blobs.filter(|blob| blob.mode == Mode::GITLINK).map(|blob| blob.id);
        Ok(ids.chain(recorded.filter(|_| !heads.is_empty())).map(|id| id.to_string()).collect())
    }

    /// `None` if the submodule is not checked out, or if a commit is `staged` that is not the one checked out.
    pub fn drift(&self, path: &Text, recorded: ObjectId, staged: Option<ObjectId>) -> Result<Option<Drift>> {
        let Some(git) = self.nested_git(path)? else { return Ok(None) };
        let Some(checked_out) = git.resolve("HEAD", self.call)? else { return Ok(None) };
        if staged.map(|staged| staged.to_string()).is_some_and(|staged| staged != checked_out) {
            return Ok(None);
        }
        let pointers = self.pointers(path, Some(recorded))?;
        let recorded = recorded.to_string();
        let reflog = git.reflog("HEAD", self.call)?.into_iter().rev().filter(|entry| !entry.is_clone);
        let checkouts: Vec<_> = reflog.map(|entry| entry.commit).collect();
        // A `git submodule update` that failed after its clone leaves HEAD at the remote's tip, with no checkout.
        if checkouts.is_empty() && git.index_entries(self.call)?.is_empty() {
            return Ok(Some(Drift::Stale));
        }
        if let Some(drift) = drift_by_reflogs(&pointers, &checkouts, &recorded, &checked_out) {
            return Ok(Some(drift));
        }
        Ok(Some(if git.contains(&checked_out, &recorded, self.call)? {
            Drift::Moved
        } else if git.resolve(&recorded, self.call)?.is_some()
            && git.contains(&recorded, &checked_out, self.call)?
        {
            Drift::Stale
        } else {
            Drift::Diverged
        }))
    }

    pub fn is_registered(&self, path: &Text) -> Result<bool> {
        Ok(self.git.submodules(self.call)?.iter().any(|submodule| submodule.path == *path))
    }

    /// Whether the repository at `path` is what remains of a submodule that the branch no longer has.
    pub fn is_left_over(&self, path: &Text) -> Result<bool> {
        Ok(self.tip()?.is_some() && !self.is_registered(path)? && !self.pointers(path, None)?.is_empty())
    }

    /// Whether there are files in the submodule that no commit of the task could hold.
    pub fn has_work_inside(&self, path: &Text) -> Result<bool> {
        let Some(git) = self.nested_git(path)? else {
            let dir = self.dir();
            let is_directory = path::on_disk(&dir, path).symlink_metadata().is_ok_and(|found| found.is_dir());
            return Ok(is_directory && !disk::files_under(&dir, path, self.call)?.is_empty());
        };
        let Some(engine) = Error::unless_broken(index::engine(&git, self.call))? else { return Ok(true) };
        crate::status::has_entries(&index::status(
            &engine,
            Untracked::Normal,
            IgnoreSubmodules::None,
            self.call,
        )?)
    }

    /// The submodules that `commit` moves to a commit which their own remotes lack.
    pub fn unpublished_submodules(&self, known: Option<&str>, commit: &str) -> Result<Vec<Text>> {
        let git_pushes_them =
            self.git.config.get("push.recursesubmodules").is_some_and(|value| &**value == b"on-demand");
        if git_pushes_them || !self.dir().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let mut unpublished = Vec::new();
        for change in self.git.changes(known, commit, self.call)? {
            let dir = path::on_disk(&self.dir(), &change.path);
            if change.after.mode == Mode::GITLINK
                && let Some(git_dir) = repository_at(&dir)?
            {
                let git = self.git.within(&dir, &git_dir).with_config(self.call)?;
                let has_remote = !git.config.remotes().is_empty();
                if has_remote
                    && !git.is_published(&[change.after.id.to_string()], Vec::new(), &git_dir, self.call)?
                {
                    unpublished.push(change.path);
                }
            }
        }
        Ok(unpublished)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_checkout_that_the_task_has_moved_counts_as_moved() {
        for (pointers, checkouts, expected) in [
            ("a", "ab", Some(Drift::Moved)),
            ("ab", "a", Some(Drift::Stale)),
            ("ab", "aba", Some(Drift::Moved)),
            ("ab", "abc", Some(Drift::Moved)),
            ("aba", "ab", Some(Drift::Stale)),
            ("aba", "abab", Some(Drift::Moved)),
            ("ab", "ac", None),
            ("a", "c", Some(Drift::Moved)),
        ] {
            let [pointers, checkouts] = [pointers, checkouts].map(str::as_bytes);
            let drift =
                drift_by_reflogs(pointers, checkouts, pointers.last().unwrap(), checkouts.last().unwrap());
            assert_eq!(drift, expected, "{pointers:?} {checkouts:?}");
        }
    }
}
