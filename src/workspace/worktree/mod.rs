//! Making a worktree and readying it for work.

pub mod copy;
pub mod hooks;
pub mod lifecycle;
pub mod set_up;
pub mod standalone;
pub mod status;
