//! What the watchers of the git directories and of the work tree report.

use crate::git::Head;

#[derive(Clone)]
pub enum WatchEvent {
    Head(Head),
    Index,
    /// A branch, a tag, the stash or another worktree.
    Refs,
    /// Something that a status shows may have changed.
    StatusInput,
    /// Events were lost for this reason, and the disk was read again.
    Rescan(String),
    /// Events are unavailable for this reason, so the watcher polls from now on.
    Degraded(String),
}
