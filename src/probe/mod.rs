//! What is really at a path on disk: its kind, its permissions and the hash of its raw bytes. Everything here blocks.
//!
//! Checkpoints list files with it, and a transaction proves with it what a file holds before that file goes.

mod hash_cache;
mod look;
mod state;

pub use self::hash_cache::{HashCache, HashedFile, cache_key};
pub use self::look::Probe;
pub use self::state::{PathState, Probed};
