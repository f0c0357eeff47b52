//! What a watcher asks of a source of file events. Everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::path_events::{PathEvent, PathEvents};
use crate::engine::{Coverage, Sentry};
use crate::git::Repo;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Why events cannot be had, and what to do about it.
pub type Unavailable = String;
/// Called, on any thread, when there are events to take.
pub type Wake = Arc<dyn Fn() + Send + Sync>;
pub type StartSource = Box<dyn Fn(&Repo, Wake) -> Result<Box<dyn EventSource>, Unavailable> + Send + Sync>;

pub const OVERFLOWED: &str = "The system's event queue overflowed.";

/// What the system reports of some watched directories.
#[cfg_attr(all(target_os = "linux", not(test)), expect(dead_code, reason = "only hints need the kind"))]
pub enum Notice {
    Changed(PathBuf, PathEvent),
    /// Events were dropped, for this reason.
    Lost(String),
}

/// What became of a request to watch a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only inotify watches each directory"))]
pub enum Placed {
    Watched,
    /// The directory has gone, which its parent reports.
    Gone,
    /// Changes in the directory may give no event.
    Uncovered,
}

/// The events of one work tree. The defaults suit a source that watches the whole tree at once.
pub trait EventSource: Send {
    fn coverage(&self) -> Coverage;

    /// Waits until `take` would give every earlier event that `coverage` promises. False if that is in doubt.
    fn sync(&mut self) -> bool;

    fn take(&mut self) -> PathEvents;

    fn watch(&mut self, _directory: &RepoPath) -> Result<Placed, Unavailable> {
        Ok(Placed::Watched)
    }

    /// Has the git directory of the repository at `directory` wake the watcher.
    fn watch_git_dir(&mut self, _directory: &RepoPath, _git_dir: &Path) -> Result<(), Unavailable> {
        Ok(())
    }

    /// The watches stay until `drop_unwatched`, so that a directory which is watched again misses no event.
    fn unwatch(&mut self, _directories: &[RepoPathBuf]) {}

    fn drop_unwatched(&mut self) {}

    /// A write to a file that is mounted at one of these paths gives no event there.
    fn mount_points(&self) -> Vec<&RepoPath> {
        Vec::new()
    }

    /// A sentry that takes the place of the last one of `owner`.
    fn post_sentry(&mut self, _owner: usize, _files: &[PathBuf]) -> Option<Weak<dyn Sentry>> {
        None
    }

    /// Makes every sentry report activity.
    fn alert_sentries(&self) {}
}

pub fn check_is_local(root: &Path) -> Result<(), Unavailable> {
    crate::disk::remote_file_system(root).map_or(Ok(()), |kind| {
        Err(format!(
            "The repository is on a {kind} file system, which does not report all changes. Move it to a local disk."
        ))
    })
}
