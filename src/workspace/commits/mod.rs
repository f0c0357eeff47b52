//! A task's commits as objects alone: which are its own, and merging or rebasing them.

pub mod merge;
pub mod rebase;
pub mod work;
