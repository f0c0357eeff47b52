//! Records in the repository where each store is, so that the store's pins can be deleted once it is gone. Blocks.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::Store;
use crate::disk::{self, permissions};
use crate::error::{IoContext, Result};
use crate::git::{Repo, read_small};
use crate::text::Text;
use crate::wire;

const VERSION: u64 = 1;
pub const REGISTRATIONS: &str = "gitkeel/stores";

/// Where a store is, and who uses it. A path inside the common directory is relative to that, so it stays
/// true when the repository moves.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    version: u64,
    pub dir: Text,
    /// Identifies the folder that holds `dir`, so that an unmounted disk is not mistaken for a deleted store.
    parent: Option<String>,
    /// The git directories of the worktrees that have saved to the store.
    git_dirs: BTreeSet<Text>,
}

pub fn registration_file(common_dir: &Path, store_id: &str) -> PathBuf {
    common_dir.join(REGISTRATIONS).join(store_id)
}

/// `None` if the file is missing, or in a format that this release does not understand.
pub fn load_registration(file: &Path) -> Result<Option<Registration>> {
    let registration =
        read_small(file)?.and_then(|bytes| serde_json::from_slice::<Registration>(&bytes).ok());
    Ok(registration.filter(|registration| registration.version == VERSION))
}

fn identity_of_parent(dir: &Path) -> Option<String> {
    use cap_fs_ext::MetadataExt;
    let parent = disk::open_dir(dir.parent()?).ok()?;
    let metadata = parent.dir_metadata().ok()?;
    Some(format!("{} {}", metadata.dev(), metadata.ino()))
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

impl Registration {
    /// Whether the store has been deleted or replaced, or all its worktrees removed. False if there is any doubt.
    pub fn is_gone(&self, common_dir: &Path, store_id: &str) -> bool {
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
        // A store that got a new id pins its commits again before it registers, so the old id's pins can then go.
        let successor = Store::new(dir, 0).check().ok().flatten();
        successor
            .is_some_and(|format| format.id != store_id && registration_file(common_dir, &format.id).exists())
    }

    /// The registration of the store in `dir` once `worktree` has saved to it. `known` is the earlier one.
    pub fn new(dir: &Path, repo: &Repo, known: Option<&Self>) -> Self {
        let common_dir = &repo.common_dir;
        let relative = |path: &Path| Text::from(path.strip_prefix(common_dir).unwrap_or(path));
        let mut git_dirs = known.map(|known| known.git_dirs.clone()).unwrap_or_default();
        git_dirs.insert(relative(&repo.git_dir));
        let parent = (!dir.starts_with(common_dir)).then(|| identity_of_parent(dir)).flatten();
        Self { version: VERSION, dir: relative(dir), parent, git_dirs }
    }

    pub fn save(&self, common_dir: &Path, store_id: &str) -> Result<()> {
        let file = registration_file(common_dir, store_id);
        let incoming = file.with_added_extension("new");
        let write = || {
            permissions::create_private_directory(&common_dir.join(REGISTRATIONS))?;
            let mut opened = permissions::private_file().create(true).truncate(true).open(&incoming)?;
            opened.write_all(&wire::to_json(self))?;
            disk::rename(&incoming, &file)
        };
        // A folder that another user owns is no error: without this file the pins only stay for longer.
        disk::if_reachable(write()).map(drop).during("write", &file)
    }
}
