//! Task workspaces: a worktree and a branch for each agent, and a safe way for its work to reach the base.
//!
//! `task.rs` has a task's calls. Each runs as steps on a thread (`task_call.rs`), and each step is a plain function
//! that takes a `TaskContext` (`context.rs`) and blocks. Only waiting for a lock, a timer or JavaScript is async.

mod address;
mod backup;
mod backup_lfs;
mod base;
mod branch;
mod branch_use;
mod candidate;
mod cause;
mod checkout;
mod commit;
mod context;
mod copy;
mod gh;
mod hooks;
mod index;
mod inspect;
mod land;
#[cfg(test)]
mod land_tests;
mod landing_queue;
mod leftovers;
mod merge;
mod names;
mod new_files;
mod obstacles;
mod open;
mod outcome;
mod own_worktree;
mod project;
mod proposal;
mod publish;
mod push;
mod rebase;
mod record;
mod recover;

mod remove;
mod review;
mod set_up;
mod spare;
mod stale_locks;
mod start;
mod submodule_removal;
mod submodule_update;
mod submodules;
mod sync;
mod task;
mod task_call;
mod trash;
mod verifier;
mod walk;
mod work;
mod worktree;

pub use cause::{FailureCause, exit_for_push, unless_silent};
pub use checkout::{Blockers, Checkout};
pub use commit::CommitOptions;
pub use land::LandOptions;
pub use names::check_branch;
pub use new_files::plan_versions;
pub use obstacles::unknown_in_the_way;
pub use open::{ProjectOptions, ProjectSource, open_project};
pub use outcome::{
    BlockReason, EarlyExit, KeepReason, Outcome, RejectedBy, TaskResult, UnavailableReason, into_result,
};
pub use own_worktree::{SetUpOptions, add_worktree, keep_branch, remove_worktree};
pub use project::{Project, SWEEP_MIN_AGE};
pub use remove::RemoveOptions;
pub use review::ProposeOptions;
pub use start::StartOptions;
pub use task::Task;
pub use verifier::Verifier;

/// Reads `bytes` as each kind of record.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let file = std::path::Path::new("record.json");
    drop((
        crate::disk::record::parse::<record::ProjectRecord>(bytes, file, 1),
        crate::disk::record::parse::<record::TaskRecord>(bytes, file, 1),
    ));
}
