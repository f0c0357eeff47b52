//! Git's config: its values, its files, and the identity that it gives.

pub mod files;
pub mod ident;
pub mod values;

pub(super) use values::{LIST, list};
