//! Applies a patch to the work tree, the index or a commit, all of it or none. Everything here blocks.
//!
//! `plan.rs` works out every file in memory, `content.rs` one file across git's conversions, and `text.rs` where its
//! hunks belong. Only then does the transaction write.

mod alignment;
mod content;
mod disk_files;
mod endings;
mod history;
mod hunks;
mod left_out;
mod outline;
mod plan;
mod saved;
mod staged_files;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod work_tree;

pub use self::content::Applier;
pub use self::disk_files::DiskFiles;
pub use self::history::HunkHistory;
pub use self::left_out::leave_out_local_files;
pub use self::plan::{FileUpdate, PatchPlan, plan_patch};
pub use self::staged_files::StagedFiles;
pub use self::target::{Existing, FileContent, PatchTarget};
pub use self::text::PatchHints;
