//! Remotes, their URLs, and transfers.

pub mod fetch;
pub mod list;
pub mod push;
pub mod refspec;
pub mod urls;
