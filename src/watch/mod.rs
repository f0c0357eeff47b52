//! Noticing changes on disk, for listeners and for the engine.

mod backend;
mod git_files;
mod git_watch;
mod tree;

pub use git_watch::{Change, FALLBACK_POLL, GitWatch};
pub use tree::{ChangedSince, Depth, TreeWatch};
