//! Which changed files are worth saving.

mod budget;
mod capture;
mod filter;
mod options;
mod source;

pub use capture::{Snapshot, capture, split_status};
pub use filter::{
    DEFAULT_IGNORED_NAMES, Filtered, Limits, Reason, Skipped, Tracked, Untracked, UntrackedKind, apply_rules,
};
pub use options::{Defaults, SnapshotOptions};
pub use source::SECRETS_FILE;

#[cfg(test)]
mod tests;
