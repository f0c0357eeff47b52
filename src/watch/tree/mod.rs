//! Watching the work tree's files.

mod change_log;
mod dirty;
mod file_changes;
mod file_log;
mod file_version;
mod filter;
mod hints;
mod ignore_files;
mod known_directory;
mod listeners;
mod membership;
mod nested;
mod shared;
#[cfg(test)]
mod tests;
mod tracker;
mod uncovered;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod unruly_tests;
mod walk;
mod watched_tree;

pub use self::file_log::ChangedSince;
pub use self::membership::TreeListener;
pub use self::tracker::Depth;
