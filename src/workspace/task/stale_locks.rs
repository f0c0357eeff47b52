//! Removes the lock files that a task's killed git can have left.

use super::context::TaskContext;
use crate::disk;
use crate::error::Result;
use crate::git::{RefName, read_small, ref_lock, remove_abandoned_locks};
use crate::repo_path::RepoPath;
use crate::workspace::project::record::SourceKind;
use crate::workspace::removal::backup;
use crate::workspace::worktree::lifecycle;

/// Why a task's git may have left a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockSuspicion {
    /// This call has seen it die.
    KilledGit,
    /// The task's last holder may have crashed.
    Resumed,
    /// The task has no record, but an earlier start may have crashed in its fetch before it wrote one.
    CrashedStart,
}

/// Removes the locks that a killed git of this task can have left, once no process can hold them.
pub fn remove(task: &TaskContext<'_>, suspicion: LockSuspicion) -> Result<()> {
    let common_dir = &task.project.common_dir;
    let git_dirs = lifecycle::own_git_dirs(task)?;
    let mut names = vec![task.branch_ref(), task.fetched_base_ref(), task.landing_branch().to_ref()];
    // Every git shares the locks below. In the user's repository a crash makes them suspect only if a removal had
    // reached its refs.
    let was_removing = suspicion == LockSuspicion::Resumed && git_dirs.is_empty();
    if suspicion == LockSuspicion::KilledGit || was_removing || task.project.record.kind != SourceKind::Link {
        names.extend(["packed-refs", "reftable/tables.list"].map(RefName::new));
        if let Some(remote) = task.remote() {
            names.push(task.record.base.to_tracking_ref(&remote));
            names.push(task.record.branch.to_tracking_ref(task.record.pushed_to.as_ref().unwrap_or(&remote)));
        }
    }
    let mut locks: Vec<_> = names.iter().map(|name| ref_lock(common_dir, name.as_bytes())).collect();
    let backups = disk::list(common_dir, RepoPath::new(backup::prefix_of(&task.record.key).as_bytes()))?;
    let backup_locks = backups.iter().filter(|(name, _)| name.ends_with(b".lock"));
    locks.extend(backup_locks.map(|(name, _)| name.on_disk(common_dir)));
    for git_dir in git_dirs {
        locks.extend(["index.lock", "HEAD.lock", "reftable/tables.list.lock"].map(|name| git_dir.join(name)));
    }
    // The base is shared, but its lock is this task's if it holds a commit that only this task has made.
    let base_lock = ref_lock(common_dir, task.record.base.to_ref().as_bytes());
    let content = read_small(&base_lock)?.unwrap_or_default();
    let mut landed = task.record.landings.iter().filter_map(|landing| landing.commit.as_ref());
    if landed.any(|commit| content.starts_with(commit.to_string().as_bytes())) {
        locks.extend([base_lock, common_dir.join("HEAD.lock")]);
    }
    remove_abandoned_locks(&locks, common_dir, task.call)
}
