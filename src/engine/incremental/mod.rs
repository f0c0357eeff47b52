//! How much of the work tree a read may skip.

pub mod baseline;
pub mod monitor;
pub mod observation;
pub mod path_tree;
pub mod standing;
