//! Which changed files are worth saving.

mod budget;
mod capture;
mod filter;

pub use capture::{Snapshot, SnapshotOptions, capture};
pub use filter::{DEFAULT_IGNORED_NAMES, Reason, Skipped};

#[cfg(test)]
mod tests;
