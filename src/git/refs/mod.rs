//! Refs. They are read in this process where that is certain, and through git otherwise. Only git writes them.

mod head;
mod location;
mod loose;
mod own;
mod packed;
mod read;
mod record;
mod reflog;
mod reftable;
mod store;
mod write;

pub use self::head::Head;
pub(super) use self::record::IfCertain;
pub use self::reflog::{HeadEntry, HeadReflog, ReflogMark};
pub(super) use self::store::{ListedRef, Refs};
pub use self::write::RefChange;
