//! The everyday commands on a repository's own work tree, with typed results. Everything here blocks.
//!
//! Staging, discarding and switching go through the transaction. Merges, rebases and transfers are git's own, after a
//! check of what they would overwrite. Their outcome is read from the repository, and not from git's words.

mod branches;
mod context;
mod discard;
mod git_run;
mod merge_retry;
mod merging;
mod operations;
mod remotes;
mod sides;
mod staging;
mod switch;
mod worktrees;

pub use self::branches::{CreateOptions, DeleteOptions, create_branch, delete_branch};
pub use self::context::Context;
pub use self::discard::discard;
pub use self::merging::{MergeOptions, PullOptions, merge, pull};
pub use self::operations::{abort, resume};
pub use self::remotes::{FetchOptions, PushOptions, fetch, push};
pub use self::staging::{stage, unstage};
pub use self::switch::{SwitchOptions, switch};
pub use self::worktrees::{AddOptions, RemoveOptions, add_worktree, remove_worktree};
