//! The turn that gitkeel's writers take in one work tree, across processes. The system frees it when its holder dies.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::call::{Call, HOOK_TIMEOUT};
use crate::disk::{self, FileLock, Stat, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::Repo;
use crate::process::Env;
use crate::text::{self, Text};

/// The folder in the git directory, which for a plain folder is its checkpoint store.
pub const HOME: &str = "gitkeel";
const FILE: &str = "turn";
/// Tells a gitkeel that a hook starts which turn is waiting for that hook.
const HELD_BY_ANCESTOR: &str = "GITKEEL_TURN";

pub struct WriteTurn {
    #[cfg_attr(windows, expect(dead_code, reason = "it only has to be held"))]
    pub(super) lock: FileLock,
    /// The folder of the turn's file and of the journal.
    pub(super) home: PathBuf,
}

pub(super) fn usual_home(git_dir: &Path) -> PathBuf {
    git_dir.join(HOME)
}

impl WriteTurn {
    /// Whether no transaction has ever run in this work tree.
    pub fn would_be_first(repo: &Repo) -> bool {
        !usual_home(&repo.git_dir).exists() && !temporary_home_path(repo).exists()
    }

    /// `None` while another writer has the turn.
    pub fn try_take(repo: &Repo) -> Result<Option<Self>> {
        let home = home_of(repo)?;
        Ok(FileLock::try_take(&home.join(FILE))?.map(|lock| Self { lock, home }))
    }

    /// Waits without holding a thread, by default for as long as the writer ahead may spend in one hook.
    pub async fn take(repo: &Repo, call: &Call) -> Result<Self> {
        let call = call.or_timeout(HOOK_TIMEOUT);
        let owned = repo.clone();
        let (home, is_held_by_ancestor) = call
            .blocking(move || {
                let home = home_of(&owned)?;
                let is_named = owned.env.path(HELD_BY_ANCESTOR).as_ref() == Some(&home);
                let is_held = is_named && FileLock::try_take(&home.join(FILE))?.is_none();
                Ok::<_, Error>((home, is_held))
            })
            .await??;
        if is_held_by_ancestor {
            let message = "A commit's hook cannot write to its own work tree through gitkeel until that commit is made.";
            return Err(Error::new(Code::Locked, message).at(repo.root.as_path()));
        }
        Ok(Self { lock: FileLock::take(&home.join(FILE), &call).await?, home })
    }

    /// As `take`, on a thread that may block.
    pub fn take_blocking(repo: &Repo, call: &Call) -> Result<Self> {
        Self::try_take(repo)?.map_or_else(|| call.block_on(Self::take(repo, call)), Ok)
    }

    /// Keeps a hook that runs during this turn from waiting for it.
    pub(super) fn tell_hooks(&self, env: &mut Env) {
        env.set(HELD_BY_ANCESTOR, self.home.as_path());
    }
}

/// The folder in the git directory, or where that is read-only, one among the user's temporary files.
fn home_of(repo: &Repo) -> Result<PathBuf> {
    let home = usual_home(&repo.git_dir);
    let open = || permissions::private_file().create(true).open(home.join(FILE));
    let create = |_| {
        // Another writer may just have made the folder, so only opening the file again tells.
        let made = fs::create_dir(&home);
        open().map_err(|error| made.err().filter(is_read_only).unwrap_or(error))
    };
    match open().or_else(create) {
        Err(error) if is_read_only(&error) => temporary_home(repo),
        Ok(_) if disk::open_dir(&home).is_ok_and(|open| !permissions::is_writable(&open, Path::new("."))) => {
            temporary_home(repo)
        }
        opened => opened.map(|_| home.clone()).during("write to", &home),
    }
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

fn user_id() -> u32 {
    #[cfg(unix)]
    return rustix::process::geteuid().as_raw();
    #[cfg(windows)]
    0
}

fn temporary_home_path(repo: &Repo) -> PathBuf {
    let digest = text::digest(&(user_id(), Text::from(repo.root.as_path())));
    repo.temporary_directory().join(format!("gitkeel-writes-{digest:032x}"))
}

fn temporary_home(repo: &Repo) -> Result<PathBuf> {
    let home = temporary_home_path(repo);
    permissions::create_private_directory(&home).during("create", &home)?;
    // Another user could have made the folder first, with a journal of their choosing.
    if Stat::of(&home).during("look at", &home)?.uid != user_id() {
        return Err(Error::io("use", &home, &io::Error::other("it belongs to another user")));
    }
    Ok(home)
}
