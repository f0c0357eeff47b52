//! Moving a branch together with the files of its checkout.

pub mod branch_use;
pub mod new_files;
pub mod obstacles;
pub mod plan;
