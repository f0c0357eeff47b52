//! Takes out of a plan the steps that something on disk stands in the way of. Blocks.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use foldhash::HashMap;

use super::plan::{KeptReason, RestorePlan, RestoreStep};
use crate::call::Call;
use crate::checkpoint::bounds::is_off_limits;
use crate::disk::{self, Cursor, Dir, permissions};
use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Whether a directory can be written, at the time that the steps inside it are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DirectoryAccess {
    Writable,
    /// Its subdirectories may still be writable.
    ReadOnly,
    /// A git directory, another worktree, or no directory at all.
    OutOfBounds,
}

pub fn avoid_obstacles(plan: &mut RestorePlan, repo: &Repo, call: &Call) -> Result<()> {
    let root = &repo.root;
    let mut cursor = Cursor::new(root).during("open", root)?;
    let mut access_on_disk = |directory: &RepoPath| {
        access_on_disk(&mut cursor, directory).during("open", &directory.on_disk(root))
    };
    let mut accesses = HashMap::<RepoPathBuf, DirectoryAccess>::default();
    accesses.insert(RepoPathBuf::default(), access_on_disk(RepoPath::new(b"."))?);

    for (path, step) in plan.steps.clone() {
        call.check()?;
        let unknown: Vec<_> =
            path.ancestors().rev().take_while(|directory| !accesses.contains_key(*directory)).collect();
        for directory in unknown.into_iter().rev() {
            let access = match plan.steps.get(directory) {
                _ if accesses[directory.parent()] == DirectoryAccess::OutOfBounds => {
                    DirectoryAccess::OutOfBounds
                }
                // A directory's own step creates it or makes it writable.
                Some(_) => DirectoryAccess::Writable,
                None if is_off_limits(repo, directory)? => DirectoryAccess::OutOfBounds,
                None => access_on_disk(directory)?,
            };
            accesses.insert(directory.into(), access);
        }
        let access = accesses[path.parent()];
        let only_sets_mode = step.from.is_directory() && step.to.is_directory();
        let has_access =
            access == DirectoryAccess::Writable || (only_sets_mode && access == DirectoryAccess::ReadOnly);
        if !has_access || (step.from.is_directory() && is_off_limits(repo, &path)?) {
            plan.give_up(&path, KeptReason::Blocked);
        }
    }
    spare_occupied_directories(plan, root, call)
}

/// Gives up the removal of each directory that holds something which stays. The deepest are judged first.
fn spare_occupied_directories(plan: &mut RestorePlan, root: &Path, call: &Call) -> Result<()> {
    let is_removed = |step: &RestoreStep| step.from.is_directory() && !step.to.is_directory();
    let removed: Vec<_> =
        plan.steps.iter().filter(|(_, step)| is_removed(step)).map(|(path, _)| path.clone()).collect();
    for directory in removed.iter().rev() {
        let goes = |path: &RepoPathBuf| plan.steps.get(path).is_some_and(|step| step.to == PathState::Absent);
        call.check()?;
        let entries = disk::if_reachable(disk::entries(root, directory));
        let entries = entries.during("list", &directory.on_disk(root))?;
        if !entries.iter().flatten().all(|(path, _)| goes(path)) {
            plan.give_up(directory, KeptReason::Blocked);
        }
    }
    Ok(())
}

fn access_on_disk(cursor: &mut Cursor, directory: &RepoPath) -> io::Result<DirectoryAccess> {
    let look = |(parent, name): (&Dir, Cow<'_, Path>)| {
        Ok(match parent.symlink_metadata(&name)?.is_dir() {
            true if permissions::is_writable(parent, &name) => DirectoryAccess::Writable,
            true => DirectoryAccess::ReadOnly,
            false => DirectoryAccess::OutOfBounds,
        })
    };
    Ok(disk::if_reachable(cursor.locate(directory).and_then(look))?.unwrap_or(DirectoryAccess::OutOfBounds))
}
