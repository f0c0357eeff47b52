//! The one transaction that changes a work tree: its files, then its index, then a ref or HEAD. Everything here blocks.
//!
//! A feature takes the work tree's turn, plans, and hands `Transaction` the old and the new state of each thing. New
//! files are prepared out of sight, a journal names every step, and renames carry them out. `settle.rs` ends a
//! transaction that has failed or was killed.

mod directories;
mod files;
mod folder;
mod head_move;
mod index_lock;
mod journal;
mod journal_v1;
mod outcome;
pub mod ref_change;
mod settle;
mod slot;
mod survey;
mod transaction;
mod turn;

pub use self::head_move::{BranchMove, HeadMove};
pub use self::journal::{DirectoryStep, NewDirectory};
pub use self::outcome::{Refusal, WriteError, WriteResult};
pub use self::settle::{interrupted_move, is_interrupted, settle_if_free};
pub use self::slot::Slot;
pub use self::transaction::Transaction;
pub use self::turn::{HOME, WriteTurn};

/// Reads `bytes` as a journal of each version.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let file = std::path::Path::new("journal.json");
    drop((
        crate::disk::record::parse::<journal::Journal>(bytes, file, 2),
        crate::disk::record::parse::<journal_v1::JournalV1>(bytes, file, 1),
    ));
}
