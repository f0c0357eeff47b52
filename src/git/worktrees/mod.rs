//! Linked worktrees and submodules, and having git write their files.

pub mod checkout;
pub mod list;
pub mod submodules;
