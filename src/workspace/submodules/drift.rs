//! Tells what a task did to its submodules from what a sync did around them.
//!
//! A submodule's pointer can move without its checkout. `git add` would then stage the old pointer again, and
//! the commit would take back someone else's update.

use gix_hash::ObjectId;

use crate::disk;
use crate::error::{Error, Result};
use crate::git::{CommitId, Mode, RawChange, Repo, repository_at};
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{IgnoreSubmodules, Untracked};
use crate::workspace::task::context::TaskContext;
use crate::workspace::worktree::status;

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

/// Judges by two histories, each oldest first: the branch's pointers, and the submodule's checkouts. `None` if they
/// cannot tell.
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

/// The repository at `path` in the worktree, if there is one.
pub fn nested_git(task: &TaskContext<'_>, path: &RepoPath) -> Result<Option<Repo>> {
    let dir = path.on_disk(&task.dir());
    repository_at(&dir)?.map(|git_dir| task.git.other(&dir, &git_dir, task.call)).transpose()
}

/// The commits that the worktree's HEAD has recorded for the submodule, oldest first.
fn recorded_pointers(
    task: &TaskContext<'_>,
    path: &RepoPath,
    recorded: Option<ObjectId>,
) -> Result<Vec<CommitId>> {
    let heads = task.git.head_reflog().commits_reached(task.git.current_head(task.call)?.commit);
    let changes = task.git.changes_along(&heads, path, task.call)?;
    let blobs = changes.iter().flat_map(|change| [change.before, change.after]);
    let ids = blobs.filter(|blob| blob.mode == Mode::GITLINK).map(|blob| blob.id);
    Ok(ids.chain(recorded.filter(|_| !heads.is_empty())).map(CommitId::from).collect())
}

/// Why the submodule is not at `recorded`. `None` if it is not checked out, or if `staged` is not the commit checked
/// out.
pub fn drift_of(
    task: &TaskContext<'_>,
    path: &RepoPath,
    recorded: ObjectId,
    staged: Option<ObjectId>,
) -> Result<Option<Drift>> {
    let Some(git) = nested_git(task, path)? else { return Ok(None) };
    let Some(checked_out) = git.resolve("HEAD", task.call)? else { return Ok(None) };
    if staged.is_some_and(|staged| CommitId::from(staged) != checked_out) {
        return Ok(None);
    }
    let pointers = recorded_pointers(task, path, Some(recorded))?;
    let recorded = CommitId::from(recorded);
    let reflog = git.reflog("HEAD", task.call)?.into_iter().rev().filter(|entry| !entry.is_clone);
    let checkouts: Vec<_> = reflog.map(|entry| entry.commit).collect();
    // A `git submodule update` that failed after its clone leaves HEAD at the remote's tip, with no checkout.
    if checkouts.is_empty() && git.whole_index(task.call)?.all().is_empty() {
        return Ok(Some(Drift::Stale));
    }
    if let Some(drift) = drift_by_reflogs(&pointers, &checkouts, &recorded, &checked_out) {
        return Ok(Some(drift));
    }
    Ok(Some(if git.contains(&checked_out, &recorded, task.call)? {
        Drift::Moved
    } else if git.has_commit(&recorded, task.call)? && git.contains(&recorded, &checked_out, task.call)? {
        Drift::Stale
    } else {
        Drift::Diverged
    }))
}

pub fn is_registered(task: &TaskContext<'_>, path: &RepoPath) -> Result<bool> {
    Ok(task.git.submodules(None, task.call)?.iter().any(|submodule| *submodule.path == *path))
}

/// Whether the repository at `path` is what remains of a submodule that the branch no longer has.
pub fn is_left_over(task: &TaskContext<'_>, path: &RepoPath) -> Result<bool> {
    Ok(task.resolve("HEAD")?.is_some()
        && !is_registered(task, path)?
        && !recorded_pointers(task, path, None)?.is_empty())
}

/// Whether there are files in the submodule that no commit of the task could hold.
pub fn has_work_inside(task: &TaskContext<'_>, path: &RepoPath) -> Result<bool> {
    let Some(nested) = Error::unless_broken(nested_git(task, path))? else { return Ok(true) };
    let Some(git) = nested else {
        let dir = task.dir();
        let is_directory = path.on_disk(&dir).symlink_metadata().is_ok_and(|found| found.is_dir());
        return Ok(is_directory && !disk::files_under(&dir, path, task.call)?.is_empty());
    };
    let Some(engine) = Error::unless_broken(status::engine(&git, task.call))? else { return Ok(true) };
    crate::status::has_entries(&status::status(
        &engine,
        Untracked::Normal,
        IgnoreSubmodules::None,
        task.call,
    )?)
}

/// Ends the call if `commit` adds to `base` a link to a repository that is no submodule, as a plain `git add` makes one.
pub fn check_links(task: &TaskContext<'_>, base: Option<&CommitId>, commit: &CommitId) -> StepResult<()> {
    let changes = task.git.commit_changes([base, Some(commit)], task.call)?;
    let is_new_link =
        |change: &RawChange| change.after.mode == Mode::GITLINK && change.before.mode != Mode::GITLINK;
    let mut links: Vec<_> = changes.into_iter().filter(is_new_link).map(|change| change.path).collect();
    if !links.is_empty() {
        let registered = task.git.submodules(Some(commit), task.call)?;
        links.retain(|path| registered.iter().all(|submodule| submodule.path != *path));
    }
    if links.is_empty() { Ok(()) } else { Err(EarlyExit::blocked(BlockReason::NestedRepository, links)) }
}

/// The submodules that `commit`, compared with `known`, moves to a commit which their own remotes lack.
pub fn unpublished_submodules(
    task: &TaskContext<'_>,
    known: Option<&CommitId>,
    commit: &CommitId,
) -> Result<Vec<RepoPathBuf>> {
    let git_pushes_them =
        task.config.get("push.recursesubmodules").is_some_and(|value| &**value == b"on-demand");
    if git_pushes_them || !task.dir().join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let mut unpublished = Vec::new();
    for change in task.git.commit_changes([known, Some(commit)], task.call)? {
        let dir = change.path.on_disk(&task.dir());
        if change.after.mode == Mode::GITLINK
            && let Some(git_dir) = repository_at(&dir)?
        {
            let git = task.git.other(&dir, &git_dir, task.call)?;
            let has_remote = !git.config(task.call)?.remotes().is_empty();
            if has_remote
                && !git.is_published(
                    &[change.after.id.into()],
                    Vec::new(),
                    &git_dir,
                    &task.dir(),
                    task.call,
                )?
            {
                unpublished.push(change.path);
            }
        }
    }
    Ok(unpublished)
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
