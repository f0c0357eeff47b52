//! The handle that joins the features. `handle.rs` starts each call, and the longer ones have files of their own.

mod apply;

mod checkpoints;
mod commit;
mod contents;
mod diff;
mod handle;
mod history;

pub use self::apply::ApplyOptions;
pub use self::checkpoints::CheckpointStore;
pub use self::commit::CommitOptions;
pub use self::diff::DiffRange;
pub use self::handle::{Place, Repository};
pub use self::history::{LogOptions, StagedFile, compare, read_staged};
