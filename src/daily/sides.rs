//! The two sides of a merge or a rebase, and the check that joining them overwrites no work.
//!
//! Git would not spare an ignored file or a hidden edit, and undoes a merge that it refuses halfway by a stash and a
//! hard reset.

use std::collections::BTreeSet;

use super::context::Context;
use super::staging::staged_paths;
use crate::disk;
use crate::error::{Code, Error, Result};
use crate::git::{CommitId, RawChange, Selection};
use crate::outcome::{BlockReason, EarlyExit, StepResult};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::workspace::{Blockers, Checkout, unknown_in_the_way};

/// HEAD and another commit.
pub struct Sides {
    pub ours: Option<CommitId>,
    pub theirs: CommitId,
    base: Option<CommitId>,
}

impl Sides {
    pub fn of(Context { repo, call, .. }: Context<'_>, theirs: CommitId) -> Result<Self> {
        let ours = repo.resolve("HEAD", call)?;
        let base = ours.as_ref().map(|ours| repo.merge_base(ours, &theirs, call));
        Ok(Self { base: base.transpose()?.flatten(), ours, theirs })
    }

    pub fn is_merged(&self) -> bool {
        self.base.as_ref() == Some(&self.theirs)
    }

    pub fn can_fast_forward(&self) -> bool {
        self.ours == self.base
    }

    /// Gives the paths at which the user has staged what the merge brings. `stashes` says that git first puts the
    /// changes to tracked files away.
    pub fn check_merge(&self, context: Context<'_>, stashes: bool) -> StepResult<Selection> {
        let Context { repo, call, .. } = context;
        let mut changes = repo.commit_changes([self.ours.as_ref(), Some(&self.theirs)], call)?;
        if !self.can_fast_forward() {
            if self.base.is_none() {
                let message = format!(
                    "HEAD and {} have no merge base. Their histories are unrelated, or not all fetched.",
                    self.theirs
                );
                return Err(Error::new(Code::RevisionNotFound, message).into());
            }
            let theirs = repo.commit_changes([self.base.as_ref(), Some(&self.theirs)], call)?;
            self.check_moved_folders(context, &changes)?;
            let incoming = Selection::exactly(theirs.into_iter().map(|change| change.path));
            changes.retain(|change| incoming.names(&change.path));
            if !stashes {
                block_on(staged_paths(context, &Selection::everything())?)?;
            }
        }
        check_changes(context, changes, stashes)
    }

    /// As `check_merge`, for the checkout that a rebase begins with.
    pub fn check_rebase(&self, context: Context<'_>, stashes: bool) -> StepResult<()> {
        let changes = context.repo.commit_changes([self.ours.as_ref(), Some(&self.theirs)], context.call)?;
        self.check_moved_folders(context, &changes)?;
        check_changes(context, changes, stashes).map(drop)
    }

    /// A new file follows a folder that the other side has renamed, to a path that neither has. Only git can tell
    /// which, and it is asked only if a folder that one side has changed is missing on the other.
    fn check_moved_folders(&self, context: Context<'_>, between: &[RawChange]) -> StepResult<()> {
        let Context { repo, call, .. } = context;
        let (Some(ours), Some(base)) = (&self.ours, &self.base) else { return Ok(()) };
        let one_sided = between
            .iter()
            .filter(|change| change.before.if_present().zip(change.after.if_present()).is_none());
        let folders: BTreeSet<_> = one_sided.flat_map(|change| change.path.ancestors().skip(1)).collect();
        check_displaced_names(context, between, &folders)?;
        let folders = Vec::from_iter(folders);
        let trees_in = |commit| repo.trees_at(commit, &folders, call);
        let sides = trees_in(ours)?.into_iter().zip(trees_in(&self.theirs)?);
        let may_move = |(old, sides): (Option<_>, _)| match sides {
            (kept @ Some(_), None) | (None, kept @ Some(_)) => old.is_some() && kept != old,
            _ => false,
        };
        if !trees_in(base)?.into_iter().zip(sides).any(may_move) {
            return Ok(());
        }
        let Some(merged) = repo.merged_tree([ours, &self.theirs], call)? else { return Ok(()) };
        check_changes(context, repo.commit_changes([Some(ours), Some(&merged)], call)?, true).map(drop)
    }
}

/// Where the two sides have different kinds of thing at one path, git moves one to that name with `~` and a branch after it.
fn check_displaced_names(
    Context { repo, call, .. }: Context<'_>,
    between: &[RawChange],
    folders: &BTreeSet<&RepoPath>,
) -> StepResult<()> {
    let mut found = Vec::new();
    for change in between.iter().filter(|change| change.letter == b'T' || folders.contains(&*change.path)) {
        let start = [&change.path[..], b"~"].concat();
        let beside = disk::list(&repo.root, change.path.parent())?.into_iter().map(|(path, _)| path);
        found.extend(beside.filter(|path| path.starts_with(&start)));
    }
    if !found.is_empty() {
        let index = repo.whole_index(call)?;
        found.retain(|path| !index.tracks(path, false));
    }
    block_on(found)
}

fn block_on(paths: impl IntoIterator<Item = RepoPathBuf>) -> StepResult<()> {
    let paths = Vec::from_iter(paths);
    if paths.is_empty() { Ok(()) } else { Err(EarlyExit::blocked(BlockReason::LocalChanges, paths)) }
}

/// Gives the paths that have their new version staged, unless it checks `only_untracked` files.
fn check_changes(
    Context { repo, call, .. }: Context<'_>,
    mut changes: Vec<RawChange>,
    only_untracked: bool,
) -> StepResult<Selection> {
    if !only_untracked {
        let checked = Checkout { repo, blockers: Blockers::ChangesInTheWay, call }.check_changes(changes)?;
        return Ok(Selection::exactly(checked.into_iter().flat_map(|checked| checked.staged_already)));
    }
    changes.retain(|change| change.after.if_present().is_some());
    block_on(unknown_in_the_way(repo, changes, call)?).map(|()| Selection::exactly([]))
}
