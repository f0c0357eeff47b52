//! Commits, and the revisions that name them. `local.rs` reads them in this process, and git is asked for the rest.

mod ancestry;
mod arrivals;
mod local;
mod log;
mod log_entry;
mod mailmap;
mod reachability;
mod revision;
mod tree_changes;

pub use self::arrivals::{Arrival, split_after_rebase};
pub use self::log::LogQuery;
pub use self::log_entry::LogEntry;
pub(super) use self::log_entry::as_date;
pub use self::reachability::CommitWithParents;
pub(super) use self::reachability::leading_ids;
pub(super) use self::revision::Peel;
