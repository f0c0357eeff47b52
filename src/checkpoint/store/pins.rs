//! The refs that keep git's garbage collector off the commits that checkpoints build on.

use std::collections::BTreeSet;

use super::folder::LOCK;
use super::locked::LockedStore;
use super::record::{CheckpointRecord, is_name};
use super::registration::{REGISTRATIONS, Registration, load_registration, registration_file};
use crate::disk::{self, FileLock};
use crate::error::{IoContext, Result};
use crate::git::{ContentId, RefName, Repo};
use crate::repo_path::RepoPath;

/// The prefix of a store's pins. They are shared refs, because one linked worktree's own refs do not hold
/// back a gc in another.
pub fn pin_prefix(store_id: &str) -> String {
    format!("refs/gitkeel/checkpoints/{store_id}/")
}

fn pin_of(locked: &LockedStore<'_>, commit: ContentId) -> RefName {
    RefName::new(format!("{}{commit}", pin_prefix(&locked.format.id)))
}

/// Keeps `commit` from being pruned while a checkpoint builds on it.
pub fn pin_commit(locked: &mut LockedStore<'_>, repo: &Repo, commit: ContentId) -> Result<()> {
    if let Some(bases) = &mut locked.bases_left {
        bases.insert(commit);
    }
    register(locked, repo)?;
    let name = pin_of(locked, commit);
    if repo.resolve(&name, locked.call)? == Some(commit.0.into()) {
        return Ok(());
    }
    repo.set_own_refs(&[(name, commit.0)], locked.call)
}

/// Deletes the pins that no checkpoint needs any more. A failure is ignored, since a later call deletes
/// what is left.
pub fn release_pins(locked: &LockedStore<'_>, repo: &Repo) {
    if !repo.has_repository {
        return;
    }
    let _ = release_pins_of_gone_stores(locked, repo);
    let Some(bases) = &locked.bases_left else { return };
    let needed: Vec<_> = bases.iter().map(|base| pin_of(locked, *base)).collect();
    let _ = repo.delete_own_refs(&pin_prefix(&locked.format.id), &needed, locked.call);
}

/// Records where the store is. An unregistered store may have been taken for gone, so its commits are pinned again.
fn register(locked: &LockedStore<'_>, repo: &Repo) -> Result<()> {
    let known = load_registration(&registration_file(&repo.common_dir, &locked.format.id))?;
    let registration = Registration::new(&locked.store.dir, repo, known.as_ref());
    if known.is_none() {
        pin_all(locked, repo)?;
    }
    if known.as_ref() == Some(&registration) {
        return Ok(());
    }
    registration.save(&repo.common_dir, &locked.format.id)
}

fn pin_all(locked: &LockedStore<'_>, repo: &Repo) -> Result<()> {
    let mut bases = BTreeSet::new();
    for id in locked.store.ids()? {
        locked.call.check()?;
        bases.extend(locked.store.try_record(&id)?.iter().flat_map(CheckpointRecord::commits));
    }
    let ids: Vec<_> = bases.iter().map(|base| base.0).collect();
    let sizes = repo.objects(locked.call).sizes(&ids)?;
    let present = bases.into_iter().zip(sizes).filter(|(_, size)| size.is_some());
    let pins: Vec<_> = present.map(|(base, _)| (pin_of(locked, base), base.0)).collect();
    repo.set_own_refs(&pins, locked.call)
}

fn release_pins_of_gone_stores(locked: &LockedStore<'_>, repo: &Repo) -> Result<()> {
    let common_dir = &repo.common_dir;
    for (name, _) in disk::list(&common_dir.join(REGISTRATIONS), RepoPath::ROOT)? {
        let Some(id) = str::from_utf8(&name).ok().filter(|id| is_name(id) && *id != locked.format.id) else {
            continue;
        };
        let file = registration_file(common_dir, id);
        let Some(registration) =
            load_registration(&file)?.filter(|registration| registration.is_gone(common_dir, id))
        else {
            continue;
        };
        // Another worktree may be about to take over a store that is still there.
        let dir = common_dir.join(registration.dir.to_path_buf());
        let needs_lock = dir != locked.store.dir && dir.join(LOCK).exists();
        let lock = needs_lock.then(|| FileLock::try_take(&dir.join(LOCK))).transpose()?;
        if matches!(lock, Some(None)) || load_registration(&file)? != Some(registration) {
            continue;
        }
        repo.delete_own_refs(&pin_prefix(id), &[], locked.call)?;
        disk::if_present(disk::remove_file(&file)).during("remove", &file)?;
    }
    Ok(())
}
