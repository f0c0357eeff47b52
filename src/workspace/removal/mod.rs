//! Removing a task, once its work is proven saved.

pub mod backup;
pub mod backup_lfs;
pub mod inspect;
pub mod leftovers;
pub mod remove;
pub mod trash;
pub mod walk;
