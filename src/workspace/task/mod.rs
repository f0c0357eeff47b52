//! A task's handle, the context of its steps, and its calls other than landing, proposing and removal.

pub mod call;
pub mod commit;
pub mod context;
pub mod handle;
pub mod recover;
pub mod stale_locks;
pub mod sync;
