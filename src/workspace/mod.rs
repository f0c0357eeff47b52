//! Task workspaces: a worktree and a branch for each agent, and a safe way for its work to reach the base.
//!
//! `task/handle.rs` has a task's calls. Each runs as steps on a thread (`task/call.rs`), and each step is a plain function
//! that takes a `TaskContext` (`task/context.rs`) and blocks. Only waiting for a lock, a timer or JavaScript is async.

mod cause;
mod checkout;
mod commits;
mod landing;
mod project;
mod pull_requests;
mod removal;
mod spare;
mod submodules;
mod task;
mod worktree;

pub use cause::{FailureCause, exit_for_push, unless_silent};
pub use checkout::new_files::plan_versions;
pub use checkout::obstacles::unknown_in_the_way;
pub use checkout::plan::{Blockers, Checkout};
pub use landing::land::LandOptions;
pub use landing::verifier::Verifier;
pub use project::folder::{Project, SWEEP_MIN_AGE};
pub use project::names::check_branch;
pub use project::open::{ProjectOptions, ProjectSource, open_project};
pub use project::start::StartOptions;
pub use pull_requests::review::ProposeOptions;
pub use removal::remove::RemoveOptions;
pub use task::commit::CommitOptions;
pub use task::handle::Task;
pub use worktree::standalone::{SetUpOptions, add_worktree, keep_branch, remove_worktree};

/// Reads `bytes` as each kind of record.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let file = std::path::Path::new("record.json");
    drop((
        crate::disk::record::parse::<project::record::ProjectRecord>(bytes, file, 1),
        crate::disk::record::parse::<project::record::TaskRecord>(bytes, file, 2),
    ));
}
