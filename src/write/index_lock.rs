//! Git's `index.lock`, the only thing that every other git obeys.
//!
//! The file holds a mark in place of a new index. It is taken only during a turn, so whoever has that turn and finds
//! the mark knows that the lock's owner has died.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::outcome::{Refusal, WriteResult};
use super::turn::{WriteTurn, usual_home};
use crate::call::Call;
use crate::disk;
use crate::error::{Error, IoContext, Result};
use crate::git::{Index, IndexEdit, OWN_LOCK_MARK, Repo};
use crate::text::Text;

/// An editor's `git status` holds the index for a moment, and git itself does not wait for it.
const PATIENCE: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// The new index, until it is renamed into place.
const INCOMING: &str = "gitkeel-index.lock";

pub(super) struct IndexLock {
    path: PathBuf,
    mark: Vec<u8>,
    /// Windows deletes the file when this is closed, however the host ends.
    _file: File,
    #[cfg(unix)]
    _guardian: Option<crate::process::Guardian>,
}

/// A turn that is kept outside the git directory vouches only for its own locks.
fn mark_of(repo: &Repo, turn: &WriteTurn) -> Vec<u8> {
    let home = (turn.home != usual_home(&repo.git_dir)).then(|| Text::from(turn.home.as_path()));
    [OWN_LOCK_MARK.as_bytes(), b" ", &home.unwrap_or_default(), b"\n"].concat()
}

fn has_mark(path: &std::path::Path, mark: &[u8]) -> bool {
    disk::read_start(path, mark.len() as u64 + 1).is_ok_and(|content| content == mark)
}

impl IndexLock {
    pub fn take(repo: &Repo, turn: &WriteTurn, call: &Call) -> WriteResult<Self> {
        let path = repo.index_lock_file();
        let mark = mark_of(repo, turn);
        // Where no shell can be started, a lock that a kill leaves stays until the next transaction.
        #[cfg(unix)]
        let guardian = crate::process::Guardian::of_lock(&path, OWN_LOCK_MARK, turn.lock.file()).ok();
        let deadline = Instant::now() + PATIENCE;
        let mut pause = FIRST_PAUSE;
        let mut file = loop {
            call.check()?;
            match create(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists || disk::is_in_use(&error) => {}
                created => break created.during("create", &path)?,
            }
            if Instant::now() >= deadline {
                return Err(Refusal::Busy.into());
            }
            remove_if_stranded(repo, turn)?;
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        if let Err(cause) = file.write_all(&mark) {
            let _ = disk::remove_file(&path);
            return Err(Error::io("write", &path, &cause).into());
        }
        Ok(Self {
            path,
            mark,
            _file: file,
            #[cfg(unix)]
            _guardian: guardian,
        })
    }

    /// False if someone has deleted the lock, as git's own message advises when one stays for long.
    pub fn is_held(&self) -> bool {
        has_mark(&self.path, &self.mark)
    }

    /// Replaces the index, in one step, by `index` with `edit`.
    #[expect(clippy::unused_self, reason = "only the lock's holder may do this")]
    pub fn write(&self, repo: &Repo, index: &Index, edit: &IndexEdit, call: &Call) -> Result<()> {
        let incoming = repo.git_dir.join(INCOMING);
        let written = repo.write_index(index, edit, &incoming, call).and_then(|()| {
            // In a shared repository, git has given the old index the permissions that the group needs.
            if let Ok(old) = repo.index_file.metadata().or_else(|_| repo.git_dir.join("HEAD").metadata()) {
                let _ = fs::set_permissions(&incoming, old.permissions());
            }
            disk::rename(&incoming, &repo.index_file).during("write", &repo.index_file)
        });
        written.inspect_err(|_| drop(disk::remove_file(&incoming)))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        // If this fails, the next transaction finds the mark.
        if cfg!(unix) && self.is_held() {
            let _ = disk::remove_file(&self.path);
        }
    }
}

fn create(path: &std::path::Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(
        &mut options,
        windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE,
    );
    options.write(true).create_new(true).open(path)
}

/// Removes the lock of a writer that died during this turn.
pub(super) fn remove_if_stranded(repo: &Repo, turn: &WriteTurn) -> Result<()> {
    let lock = repo.index_lock_file();
    if has_mark(&lock, &mark_of(repo, turn)) {
        disk::if_present(disk::remove_file(&lock)).during("remove", &lock)?;
    }
    Ok(())
}

pub(super) fn remove_unfinished_index(repo: &Repo) {
    // It is only litter, and the next edit of the index overwrites it.
    let _ = disk::remove_file(repo.git_dir.join(INCOMING));
}
