//! How the work tree differs from the index.

pub mod changes;
pub mod content;
pub mod deferred;
pub mod gitmodules;
pub mod ignored;
pub mod judge;
pub mod renames;
pub mod submodules;
pub mod withheld;
