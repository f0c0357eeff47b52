//! Moves a branch together with the files and the index of its checkout, all or nothing.
//!
//! Git writes the new files into a folder of their own. A journal then names each file with its old and new
//! content, and renames put the old ones aside and the new ones in place. The index follows, and the ref is last.

mod context;
mod files;
mod finish;
mod journal;
mod obstacles;
mod recover;
mod stage;
mod transaction;

pub use context::Checkout;
pub use obstacles::untracked_in_the_way;
pub use recover::{interrupted_move, recover};
pub use stage::Blockers;
pub use transaction::move_branch;
