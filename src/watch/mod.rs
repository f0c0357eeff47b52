//! Noticing changes on disk, for listeners and for the engine.

mod event;
mod git_files;
mod git_watch;
mod overview;
mod source;
mod tree;

pub use event::WatchEvent;
pub use git_watch::{FALLBACK_POLL, GitWatch};
pub use tree::{ChangedSince, Depth, TreeListener};
