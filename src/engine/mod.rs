//! The work-tree engine: what has changed, worked out in this process wherever git's own rules make that certain.
//!
//! `status.rs` has the path that a status takes, and `docs/architecture.md` draws it.

mod attributes;
mod attributes_cursor;
mod caches;
mod changes;
mod content;
mod conversion;
mod counted_versions;
mod deferred;
mod entries;
mod fallback;
mod file_attributes;
mod gitmodules;
mod handle;
mod ignored;
mod incremental;
mod inputs;
mod judge;
mod line_counts;
mod memo;
mod monitor;
mod observation;
mod path_tree;
mod reader;
mod reads;
mod refs;
mod registry;
mod request;
mod root;
mod settings;
mod sharing;
mod staged;
mod staged_change;
mod standing;
mod status;
mod submodules;
mod sweep;
#[cfg(test)]
mod tests;
mod tree_comparison;
mod tree_files;
mod unstaged_renames;
mod versions;
mod withheld;

pub use self::attributes_cursor::AttributesCursor;
pub use self::conversion::Conversion;
pub use self::file_attributes::FileAttributes;
pub use self::handle::{Engine, Lease};
pub use self::inputs::Inputs;
pub use self::observation::{ChangeToken, Coverage, LogPosition, Observation, Sentry, Watch, WatchedChanges};
pub use self::path_tree::PathTree;
pub use self::reader::Reader;
pub use self::refs::RefState;
pub use self::staged_change::StagedChange;
pub use self::sweep::plan::{
    Descent, ListedDirectory, OnDisk, SweepOutput, SweepPlan, UntrackedFiles, Visitor,
};
