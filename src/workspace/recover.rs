//! What a call does first: ending whatever an earlier one left half done. Everything here blocks.

use super::checkout::{Checkout, interrupted_move, untracked_in_the_way};
use super::job::Job;
use super::outcome::{Block, Flow, Halt, optional};
use super::record::Kind;
use super::ref_change::RefChange;
use super::{index, names};
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{
    GitCommand, Mode, RawChange, linked_git_dirs, read_small, ref_lock, remove_abandoned_locks, repository_at,
};
use crate::path;
use crate::status::{IgnoreSubmodules, Untracked};

/// Why a task's git may have left a lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// This call has seen it die.
    KilledGit,
    /// The task's last holder may have crashed.
    Resumed,
    /// An earlier start may have crashed in its fetch, before it had a record.
    Unrecorded,
}

impl<'a> Job<'a> {
    pub fn checkout(&self) -> Result<Checkout<'a>> {
        let Self { project, call, .. } = *self;
        Ok(Checkout { project, dir: self.dir(), git_dir: self.git_dir()?, git: self.git.clone(), call })
    }

    pub fn recover(&mut self) -> Flow<()> {
        self.checkout()?.recover()?;
        if let Some(syncing) = &self.record.syncing {
            self.end_sync(syncing.change.outcome(&self.git, self.call)?)?;
        }
        if let Some((from, to)) = self.record.moving.clone() {
            let from = Some(from).filter(|from| !from.is_empty());
            self.end_sync_without_journal(&RefChange::own(self.branch_ref(), from, to))?;
            self.record.moving = None;
            self.save()?;
        }
        Ok(())
    }

    /// Mends each folder in which a landing on the base was cut short. One that cannot be mended blocks its next move.
    pub fn recover_checkouts_of_base(&self) -> Result<()> {
        let Self { project, call, .. } = *self;
        for git_dir in linked_git_dirs(&project.common_dir)?.into_iter().chain([project.common_dir.clone()]) {
            let mend = || -> Flow<()> {
                let Some((dir, branch)) = interrupted_move(&git_dir)? else { return Ok(()) };
                let is_there = repository_at(&dir)?
                    .is_some_and(|found| path::resolve(&found) == path::resolve(&git_dir));
                if branch != names::head(&self.record.base) || !is_there {
                    return Ok(());
                }
                let git = project.git.within(&dir, &git_dir).with_config(call)?;
                Checkout { project, dir, git_dir: git_dir.clone(), git, call }.recover()
            };
            optional(mend(), call)?;
        }
        Ok(())
    }

    /// Removes the locks that a killed git of this task can have left, once no process can hold them.
    pub fn remove_abandoned_locks(&self, evidence: Evidence) -> Result<()> {
        let common_dir = &self.project.common_dir;
        let git_dirs = self.own_git_dirs()?;
        let mut names =
            vec![self.branch_ref(), self.private_ref("base"), names::head(&self.landing_branch())];
        // Every git shares these. After a crash they are suspect only if a removal had come to its refs.
        let was_removing = evidence == Evidence::Resumed && git_dirs.is_empty();
        if evidence == Evidence::KilledGit || was_removing || self.project.record.kind != Kind::Link {
            names.extend(["packed-refs", "reftable/tables.list"].map(String::from));
            if let Some(remote) = self.remote() {
                names.push(self.tracking_ref(&remote));
                let remote = self.record.pushed_to.as_ref().unwrap_or(&remote);
                names.push(format!("refs/remotes/{remote}/{}", self.record.branch));
            }
        }
        let mut locks: Vec<_> = names.iter().map(|name| ref_lock(common_dir, name)).collect();
        let backups = disk::list(common_dir, self.backup_prefix().as_bytes())?;
        let backup_locks = backups.iter().filter(|(name, _)| name.ends_with(b".lock"));
        locks.extend(backup_locks.map(|(name, _)| path::on_disk(common_dir, name)));
        for git_dir in git_dirs {
            locks.extend(
                ["index.lock", "HEAD.lock", "reftable/tables.list.lock"].map(|name| git_dir.join(name)),
            );
        }
        // The base is shared, but its lock is this task's if it holds a commit that only this task has made.
        let base_lock = ref_lock(common_dir, names::head(&self.record.base));
        let content = read_small(&base_lock)?.unwrap_or_default();
        let mut landed = self.record.landings.iter().filter_map(|landing| landing.commit.as_ref());
        if landed.any(|commit| content.starts_with(commit.as_bytes())) {
            locks.extend([base_lock, common_dir.join("HEAD.lock")]);
        }
        remove_abandoned_locks(&locks, common_dir, self.call)
    }

    /// Undoes a sync that an earlier release left half done. Only a file that is the start of its new content is
    /// known to be the sync's.
    fn end_sync_without_journal(&self, change: &RefChange) -> Flow<()> {
        let is_on_branch = self.git.target_of("HEAD", self.call)?.as_ref() == Some(&change.name);
        if !is_on_branch || self.tip()? != change.from || self.resolve(&change.to)?.is_none() {
            return Ok(());
        }
        if self.git.staged_changes(Some(&change.to), self.call)?.is_empty() {
            return change.apply(&self.git, &self.project.common_dir, self.call)?.or_blocked();
        }
        let dir = self.dir();
        let mut changes = self.git.changes(change.from.as_deref(), &change.to, self.call)?;
        let engine = index::engine(&self.git, self.call)?;
        let status = index::status(&engine, Untracked::No, IgnoreSubmodules::All, self.call)?;
        let mut written = untracked_in_the_way(&dir, &changes, self.call)?;
        written.extend(status.entries.into_iter().map(|entry| entry.path));
        changes.retain(|change| written.contains(&change.path));

        let mut edited = Vec::new();
        for file in &changes {
            if !self.holds_only_start_of(file, &change.to)? {
                edited.push(file.path.clone());
            }
        }
        if !edited.is_empty() {
            return Err(Halt::blocked(Block::LocalChanges, edited));
        }
        let mut tracked = Vec::new();
        for change in &changes {
            let file = path::on_disk(&dir, &change.path);
            disk::if_reachable(disk::remove_file(&file)).during("remove", &file)?;
            if change.before.mode != Mode::NONE {
                tracked.extend([&*change.path, b"\0"].concat());
            }
        }
        let check_out = self.git(&["checkout-index", "--index", "-z", "--stdin"]).input(tracked).slow();
        index::change(&check_out, &self.git_dir()?)
    }

    fn holds_only_start_of(&self, change: &RawChange, commit: &str) -> Result<bool> {
        let file = path::on_disk(&self.dir(), &change.path);
        let bytes = match disk::if_present(file.symlink_metadata()).during("look at", &file)? {
            None => return Ok(true),
            Some(found) if found.is_dir() || !change.after.mode.is_blob() => return Ok(false),
            Some(found) if found.is_symlink() => {
                file.read_link().during("read", &file)?.into_os_string().into_encoded_bytes()
            }
            Some(_) => disk::read_start(&file, u64::MAX).during("read", &file)?,
        };
        let name = [commit.as_bytes(), b":", &change.path].concat();
        let content =
            self.git(&["cat-file", "--filters"]).with(|read: GitCommand| read.arg(name).unlimited());
        Ok(content.slow().bytes()?.starts_with(&bytes))
    }
}
