//! Local branches and their upstreams.

pub mod commands;
pub mod list;
pub mod upstream;
