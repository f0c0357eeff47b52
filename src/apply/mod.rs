//! Applies a patch to the work tree or to an index, all of it or none. Everything here blocks.
//!
//! `plan.rs` works out every file in memory, and only then does `write.rs` or `index.rs` write.

mod content;
mod disk_files;
mod history;
mod hunks;
mod index;
mod plan;
mod saved;
mod target;
mod write;

pub use self::index::StagedFiles;
pub use self::plan::{FileUpdate, PatchPlan, plan_patch};

pub use self::content::{Applier, PatchHints};
pub use self::history::HunkHistory;
pub use self::target::{FileContent, PatchTarget};
pub use self::write::write_work_tree;
