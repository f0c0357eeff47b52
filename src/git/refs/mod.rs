//! Refs. They are read in this process where that is certain, and through git otherwise. Only git writes them.

mod head;
mod location;
mod loose;
mod overview;
mod own;
pub use self::overview::OverviewPlaces;
mod packed;
mod read;
mod record;
mod reflog;
mod reftable;
mod store;
mod write;

pub use self::head::Head;
pub(super) use self::record::IfCertain;
pub use self::record::{HeadEntry, ReflogMark};
pub use self::reflog::HeadReflog;
pub(super) use self::store::{ListedRef, Refs};
pub use self::write::RefChange;
