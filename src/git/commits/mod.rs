//! Making commits and merges, the operations that stay open, and the hooks around them.

pub mod commit_tree;
pub mod hook_trace;
pub mod hooks;
pub mod maintenance;
pub mod merge_tree;
pub mod operation;
pub mod pending;
pub mod sequencing;
