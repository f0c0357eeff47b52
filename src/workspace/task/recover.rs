//! Ends whatever an earlier call left half done. Each call on a task does this first.

use super::context::TaskContext;
use crate::error::{IoContext, Result};
use crate::git::{CommitId, Mode, RawChange, RefChange, linked_git_dirs, repository_at};
use crate::status::{IgnoreSubmodules, Untracked};
use crate::workspace::checkout::obstacles::untracked_in_the_way;
use crate::workspace::outcome::{BlockReason, EarlyExit, TaskResult, best_effort};
use crate::workspace::project::record::Syncing;
use crate::workspace::worktree::status;
use crate::write::ref_change::{self, SwapResult};
use crate::write::{self, Transaction, interrupted_move};
use crate::{disk, path};

pub fn recover(task: &mut TaskContext<'_>) -> TaskResult<()> {
    if write::is_interrupted(&task.git_dir()?) {
        drop(Transaction::begin(&task.git, task.take_turn()?, task.call)?);
    }
    if let Some(syncing) = &task.record.syncing {
        let result = ref_change::result(&syncing.change, &task.git, task.call)?;
        end_sync(task, result)?;
    }
    if let Some((from, to)) = task.record.moving.clone() {
        let from = Some(from).filter(|from| !from.is_empty());
        end_sync_without_journal(task, &RefChange::internal(task.branch_ref(), from, to))?;
        task.record.moving = None;
        task.save()?;
    }
    Ok(())
}

/// Brings the record in line with what has become of the sync's change to the branch.
pub fn end_sync(task: &mut TaskContext<'_>, outcome: Option<SwapResult>) -> Result<()> {
    if let Some(Syncing { onto, landed_as, .. }) = task.record.syncing.take()
        && outcome == Some(SwapResult::Done)
    {
        task.record.fork_points = vec![onto];
        task.record.landed_as = landed_as;
        task.record.landings.retain(|landing| landing.recipe.is_some());
    }
    task.save()
}

/// Repairs each checkout in which a landing on the base was cut short. One that cannot be repaired blocks its next
/// move.
pub fn recover_checkouts_of_base(task: &TaskContext<'_>) -> Result<()> {
    let TaskContext { project, call, .. } = *task;
    for git_dir in linked_git_dirs(&project.common_dir)?.into_iter().chain([project.common_dir.clone()]) {
        let mend = || -> TaskResult<()> {
            let Some((dir, branch)) = interrupted_move(&git_dir)? else { return Ok(()) };
            let is_there =
                repository_at(&dir)?.is_some_and(|found| path::resolve(&found) == path::resolve(&git_dir));
            if branch != task.record.base.to_ref() || !is_there {
                return Ok(());
            }
            Ok(write::settle_if_free(&project.git.at_worktree(&dir, &git_dir), call)?)
        };
        best_effort(mend(), call)?;
    }
    Ok(())
}

/// Ends a sync that an earlier release left half done. A file is known to be the sync's, and so is put back, only if
/// its bytes are the start of its new content.
fn end_sync_without_journal(task: &TaskContext<'_>, change: &RefChange) -> TaskResult<()> {
    let is_on_branch = task.git.is_on_branch(&change.name, task.call)?;
    if !is_on_branch || task.tip()? != change.from || task.resolve(&change.to)?.is_none() {
        return Ok(());
    }
    if task.git.staged_changes(Some(&change.to), task.call)?.is_empty() {
        return Ok(ref_change::apply(change, &task.git, task.call)?);
    }
    let dir = task.dir();
    let mut changes = task.git.changes(change.from.as_deref(), &change.to, task.call)?;
    let engine = status::engine(&task.git, task.call)?;
    let status = status::status(&engine, Untracked::No, IgnoreSubmodules::All, task.call)?;
    let mut written = untracked_in_the_way(&dir, &changes, task.call)?;
    written.extend(status.entries.into_iter().map(|entry| entry.path));
    changes.retain(|change| written.contains(&change.path));

    let mut edited = Vec::new();
    for file in &changes {
        if !holds_only_start_of(task, file, &change.to)? {
            edited.push(file.path.clone());
        }
    }
    if !edited.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::LocalChanges, edited));
    }
    let mut tracked = Vec::new();
    for change in &changes {
        let file = change.path.on_disk(&dir);
        disk::if_reachable(disk::remove_file(&file)).during("remove", &file)?;
        if change.before.mode != Mode::NONE {
            tracked.push(&change.path);
        }
    }
    Ok(task.git.check_out_paths(&tracked, task.call)?)
}

/// Whether the file is absent, or holds the start of what `commit` has there, as a write that was cut short leaves it.
fn holds_only_start_of(task: &TaskContext<'_>, change: &RawChange, commit: &CommitId) -> Result<bool> {
    let file = change.path.on_disk(&task.dir());
    let bytes = match disk::if_present(file.symlink_metadata()).during("look at", &file)? {
        None => return Ok(true),
        Some(found) if found.is_dir() || !change.after.mode.is_blob() => return Ok(false),
        Some(found) if found.is_symlink() => {
            file.read_link().during("read", &file)?.into_os_string().into_encoded_bytes()
        }
        Some(_) => disk::read_start(&file, u64::MAX).during("read", &file)?,
    };
    Ok(task.git.checked_out_content(commit, &change.path, task.call)?.starts_with(&bytes))
}
