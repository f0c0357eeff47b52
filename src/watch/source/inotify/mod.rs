//! File events on Linux, read straight from inotify.
//!
//! The kernel queues an event inside the writer's own system call, so reading the queue until it is empty is a barrier:
//! every earlier change has then arrived. The notify crate hides the queue behind a thread, and so is not used.

mod directories;
mod mounts;
mod queue;
mod sentry;
mod tree;

pub use self::directories::DirectoryWatches;
pub use self::tree::start_source;
