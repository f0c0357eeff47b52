//! Git's lock files: waiting for a busy one, and removing one that a killed git has left.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{GitCommand, RefName, Repo, linked_git_dirs, linked_root};
use crate::call::Call;
use crate::disk::{self, Stamp};
use crate::error::{Code, Error, IoContext, Result};
use crate::path;
use crate::process;
use crate::text::Text;

/// What an `index.lock` starts with if gitkeel has taken it. Git never reads a lock's content.
pub const OWN_LOCK_MARK: &str = "gitkeel";
const REF_LOCK_TIMEOUT_MS: &str = "5000";
/// A younger lock is never removed: its git may be in another container, where it cannot be seen.
const MIN_AGE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(50);

impl GitCommand {
    /// Has git wait longer for a ref's lock than its default of a tenth of a second.
    pub(super) fn waiting_for_ref_locks(self) -> Self {
        let keys = ["reftable.lockTimeout", "core.filesRefLockTimeout", "core.packedRefsTimeout"];
        keys.into_iter().fold(self, |command, key| command.config(key, REF_LOCK_TIMEOUT_MS))
    }
}

impl Repo {
    pub fn index_lock_file(&self) -> PathBuf {
        self.git_dir.join("index.lock")
    }

    pub fn index_lock_error(&self) -> Error {
        let lock = Text::from(self.index_lock_file().as_path());
        let message =
            format!("Could not change the index: {lock} exists. If no git is running there, delete it.");
        Error::new(Code::Locked, message).at(lock)
    }
}

pub fn ref_lock(common_dir: &Path, name: impl AsRef<[u8]>) -> PathBuf {
    path::join(common_dir, &[name.as_ref(), b".lock"].concat())
}

/// The lock file, if any, that keeps git from changing the ref `name`.
fn held_ref_lock(common_dir: &Path, name: &RefName) -> Option<PathBuf> {
    [name.as_bytes(), b"packed-refs", b"reftable/tables.list"]
        .into_iter()
        .map(|name| ref_lock(common_dir, name))
        .find(|lock| lock.exists())
}

/// Turns git's failure to change the ref `name` into `LOCKED`, if a lock file is in its way.
pub fn explain_lock(failure: Error, common_dir: &Path, name: &RefName) -> Error {
    let Some(lock) = held_ref_lock(common_dir, name).filter(|_| !failure.is_killed_git()) else {
        return failure;
    };
    let lock = Text::from(lock.as_path());
    let message = format!("Could not move {name}: {lock} exists. If no git is running there, delete it.");
    Error { code: Code::Locked, message, ..failure }.at(lock)
}

/// Waits a while for the locks to go, and removes each that no living process can hold. The others stay.
pub fn remove_abandoned_locks(locks: &[PathBuf], common_dir: &Path, call: &Call) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    for lock in locks {
        while let Some(stamp) = Stamp::of(lock) {
            let age = stamp.modified.elapsed().unwrap_or_default();
            // A gitkeel that holds the lock need have no git running. Its turn shows whether it is alive.
            let is_gitkeels =
                || disk::read_start(lock, 64).is_ok_and(|start| start.starts_with(OWN_LOCK_MARK.as_bytes()));
            if age >= MIN_AGE
                && !is_gitkeels()
                && !process::may_be_held(lock, age, &folders_of(common_dir)?)
                && Stamp::of(lock) == Some(stamp)
            {
                disk::if_present(disk::remove_file(lock)).during("remove", lock)?;
            } else if Instant::now() >= deadline {
                break;
            } else {
                call.check()?;
                std::thread::sleep(PAUSE);
            }
        }
    }
    Ok(())
}

/// Where a git that works on the repository can have its working directory.
fn folders_of(common_dir: &Path) -> Result<Vec<PathBuf>> {
    let common_dir = crate::path::resolve(common_dir);
    // Git does not record the main work tree, which holds the `.git` that this directory is or lies in.
    let dot_git = common_dir.ancestors().find(|folder| folder.ends_with(".git"));
    let mut folders = vec![dot_git.and_then(Path::parent).unwrap_or(&common_dir).to_owned()];
    for git_dir in linked_git_dirs(&common_dir)? {
        folders.extend(linked_root(&git_dir)?);
    }
    Ok(folders)
}
