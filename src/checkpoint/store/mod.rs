//! The folder that holds checkpoints. `docs/formats.md` describes it. Everything here blocks.

mod counters;
mod eviction;
mod folder;
mod inventory;
mod lists;
mod locked;
mod pins;
mod record;
mod registration;
mod verify;

pub use self::folder::Store;
pub use self::inventory::InventoryCache;
pub use self::lists::{chunks, read_inodes, read_overlay, read_rules, read_staging, read_unlisted};
pub use self::locked::LockedStore;
pub use self::pins::{pin_commit, pin_prefix, release_pins};
pub use self::record::{Checkpoint, CheckpointRecord, VERSION, damaged, timestamp};
pub use self::verify::has_objects;
