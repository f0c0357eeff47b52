//! Task workspaces: a worktree and a branch for each agent, and a safe way for its work to reach the base.

mod address;
mod backup;
mod base;
mod branch;
mod build;
mod cause;
mod checkout;
mod commit;
mod copy;
mod gh;
mod index;
mod inspect;
mod job;
mod land;
mod landing_queue;
mod names;
mod open;
mod outcome;
mod project;
mod publish;
mod push;
mod record;
mod recover;
mod ref_change;
mod remove;
mod review;
mod set_up;
mod start;
mod steps;
mod submodule_removal;
mod submodule_update;
mod submodules;
mod sync;
mod task;
mod verifier;
mod work;
mod worktree;

pub use commit::CommitOptions;
pub use land::LandOptions;
pub use open::Source;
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
        record::parse::<record::ProjectRecord>(bytes, file),
        record::parse::<record::TaskRecord>(bytes, file),
    ));
}
