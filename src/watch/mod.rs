//! Noticing changes on disk. Nothing here knows of status.

mod backend;
mod git_files;
mod git_watch;
mod tree;

pub use git_files::GitFiles;
pub use git_watch::{Change, FALLBACK_POLL, GitWatch};
pub use tree::{ChangedSince, Depth, FileChange, FileEvent, Sighting, TreeWatch};
