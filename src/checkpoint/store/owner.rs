//! Says in the repository where each store that pins its commits is, so that the pins can go after it. Blocks.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{LOCK, Session, Store, is_name, pins};
use crate::disk::{self, FileLock, permissions};
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Worktree, read_small};
use crate::text::Text;
use crate::wire;

const VERSION: u64 = 1;
const FOLDER: &str = "gitkeel/stores";

/// A path in the common directory is relative to it, and so stays true when the repository moves.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    version: u64,
    dir: Text,
    /// Tells the folder that holds `dir` from another at its path, as on a disk that is not mounted.
    parent: Option<String>,
    /// Those of the worktrees that have saved there.
    git_dirs: BTreeSet<Text>,
}

fn file_of(common_dir: &Path, store_id: &str) -> PathBuf {
    common_dir.join(FOLDER).join(store_id)
}

/// `None` if there is none, or none that this release understands.
fn load(file: &Path) -> Result<Option<Owner>> {
    let owner = read_small(file)?.and_then(|bytes| serde_json::from_slice::<Owner>(&bytes).ok());
    Ok(owner.filter(|owner| owner.version == VERSION))
}

fn identity_of_parent(dir: &Path) -> Option<String> {
    use cap_fs_ext::MetadataExt;
    let parent = cap_std::fs::Dir::open_ambient_dir(dir.parent()?, cap_std::ambient_authority()).ok()?;
    let metadata = parent.dir_metadata().ok()?;
    Some(format!("{} {}", metadata.dev(), metadata.ino()))
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

impl Owner {
    /// False whenever there is any doubt.
    fn is_gone(&self, common_dir: &Path, store_id: &str) -> bool {
        let named = self.dir.to_path_buf();
        let dir = common_dir.join(&named);
        let is_removed = |git_dir: &Text| {
            git_dir.to_path_buf().is_relative() && is_absent(&common_dir.join(git_dir.to_path_buf()))
        };
        if self.git_dirs.iter().all(is_removed) {
            return true;
        }
        if is_absent(&dir) {
            return named.is_relative() || (self.parent.is_some() && self.parent == identity_of_parent(&dir));
        }
        // A store that got a new id has pinned its commits again by the time that it is registered.
        let successor = Store::new(dir, 0).check().ok().flatten();
        successor.is_some_and(|format| format.id != store_id && file_of(common_dir, &format.id).exists())
    }
}

impl Session<'_> {
    /// A store that is not registered may have been taken for gone, so its commits are pinned again.
    pub(super) fn register(&mut self, worktree: &Worktree) -> Result<()> {
        let common_dir = &worktree.common_dir;
        let file = file_of(common_dir, &self.format.id);
        let known = load(&file)?;
        let relative = |path: &Path| Text::from(path.strip_prefix(common_dir).unwrap_or(path));
        let mut git_dirs = known.clone().map(|known| known.git_dirs).unwrap_or_default();
        git_dirs.insert(relative(&worktree.git_dir));
        let dir = &self.store.dir;
        let parent = (!dir.starts_with(common_dir)).then(|| identity_of_parent(dir)).flatten();
        let owner = Owner { version: VERSION, dir: relative(dir), parent, git_dirs };
        if known.is_none() {
            self.pin_all(worktree)?;
        }
        if known.as_ref() == Some(&owner) {
            return Ok(());
        }
        let incoming = file.with_added_extension("new");
        let write = || {
            permissions::create_private_directory(&common_dir.join(FOLDER))?;
            let mut opened = permissions::private_file().create(true).truncate(true).open(&incoming)?;
            opened.write_all(&wire::to_json(&owner))?;
            disk::rename(&incoming, &file)
        };
        // Without the file the pins only stay for longer, so another user's folder is no obstacle.
        disk::if_reachable(write()).map(drop).during("write", &file)
    }

    fn pin_all(&self, worktree: &Worktree) -> Result<()> {
        let mut bases = BTreeSet::new();
        for id in self.store.ids()? {
            self.call.check()?;
            bases.extend(self.store.try_record(&id)?.and_then(|record| record.base));
        }
        let ids: Vec<_> = bases.iter().copied().map(ContentId::text).collect();
        let sizes = self.call.block_on(worktree.sizes(&ids, self.call))?;
        let present = bases.into_iter().zip(sizes).filter(|(_, size)| size.is_some());
        let pins: Vec<_> = present.map(|(base, _)| (self.pin_of(base), Some(base.text()))).collect();
        worktree.set_own_refs(&pins, self.call)
    }

    pub(super) fn release_pins_of_gone_stores(&self, worktree: &Worktree) -> Result<()> {
        let common_dir = &worktree.common_dir;
        for (name, _) in disk::list(&common_dir.join(FOLDER), b"")? {
            let Some(id) = str::from_utf8(&name).ok().filter(|id| is_name(id) && *id != self.format.id)
            else {
                continue;
            };
            let file = file_of(common_dir, id);
            let Some(owner) = load(&file)?.filter(|owner| owner.is_gone(common_dir, id)) else { continue };
            // Another worktree may be about to take over a store that is still there.
            let dir = common_dir.join(owner.dir.to_path_buf());
            let needs_lock = dir != self.store.dir && dir.join(LOCK).exists();
            let lock = needs_lock.then(|| FileLock::try_take(&dir.join(LOCK))).transpose()?;
            if matches!(lock, Some(None)) || load(&file)? != Some(owner) {
                continue;
            }
            let pins = self.call.block_on(worktree.refs_under(&pins::prefix(id), self.call))?;
            worktree.set_own_refs(&pins.into_iter().map(|pin| (pin, None)).collect::<Vec<_>>(), self.call)?;
            disk::if_present(disk::remove_file(&file)).during("remove", &file)?;
        }
        Ok(())
    }
}
