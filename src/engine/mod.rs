//! The work-tree engine: what has changed, worked out in this process wherever git's own rules make that certain.
//!
//! `status.rs` has the path that a status takes, and `docs/architecture.md` draws it.

mod attributes;
mod caches;
mod counts;
mod entries;
mod fallback;
mod handle;
mod incremental;
mod inputs;
mod memo;
mod reader;
mod reads;
mod refs;
mod registry;
mod request;
mod root;
mod settings;
mod sharing;
mod staged;
mod status;
mod sweep;
#[cfg(test)]
mod tests;
mod tree_files;
mod unstaged;

pub use self::handle::{Engine, Lease};
pub use self::inputs::Inputs;
pub use self::reader::Reader;
pub use self::refs::RefState;
pub use self::sweep::plan::{
    Descent, ListedDirectory, OnDisk, SweepOutput, SweepPlan, UntrackedFiles, Visitor,
};
pub use attributes::conversion::Conversion;
pub use attributes::cursor::AttributesCursor;
pub use attributes::file_attributes::FileAttributes;
pub use incremental::observation::{
    ChangeToken, Coverage, LogPosition, Observation, Sentry, Watch, WatchedChanges,
};
pub use incremental::path_tree::PathTree;
pub use staged::change::StagedChange;
