//! Noticing changes on disk. Nothing here knows of status.

mod backend;
mod git_files;
mod git_watch;

pub use git_watch::{Change, GitWatch};
