//! Which changed files are worth saving.

mod budget;
mod capture;
mod filter;
mod options;

mod types;

pub use capture::{Snapshot, capture, split_status};
pub use filter::apply_rules;
pub use options::{FilterDefaults, SnapshotOptions};

pub use types::{
    DEFAULT_IGNORED_NAMES, Filtered, IndexLookup, Limits, NameRule, SkipReason, Skipped, UntrackedKind,
    UntrackedPath,
};

#[cfg(test)]
mod tests;
