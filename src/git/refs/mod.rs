//! Refs. They are read from their files where git keeps them so, and through git otherwise. Only git writes them.

mod files;
mod head;
mod own;
mod read;
mod write;

pub use self::head::Head;
pub use self::write::RefChange;
