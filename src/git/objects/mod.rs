//! The object store. `read.rs` is its one reader: it answers from `local.rs`, and asks git for what that cannot give.

pub mod format;
mod local;
mod read;
mod tree_walk;
mod trees;
mod write;

pub use self::local::LocalObjects;
pub use self::read::Objects;
pub use self::trees::TreeEntry;
pub use self::write::ObjectWriter;
