//! What is really at a path on disk: its kind, its permissions and the hash of its raw bytes. Everything here blocks.
//!
//! Checkpoints and a task's checkout both use this to prove what a file holds before they replace it.

mod hash_cache;
mod look;
mod state;

pub use self::hash_cache::{HashCache, HashedFile, cache_key};
pub use self::look::Probe;
pub use self::state::{PathState, Probed};
