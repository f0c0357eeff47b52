//! Makes a commit as `git commit -- paths` does, for repositories and tasks alike. Everything here blocks.
//!
//! The index stays locked from the plan until the branch has moved. `from_disk.rs` and `from_patch.rs` choose what goes
//! in, `hooks.rs` runs the user's hooks on a private index, and `make.rs` has the transaction put the new index in
//! place and then move HEAD by compare-and-swap.

mod committer;
mod from_disk;
mod from_patch;
mod hook_changes;
mod hooks;
mod left_out;
mod make;
mod merge;
mod message;
mod plan;

pub use self::committer::Committer;
pub use self::from_disk::DiskChanges;
pub use self::make::Made;
pub use self::message::submodule_warnings;
