//! How the index differs from HEAD.

pub mod cache;
pub mod change;
pub mod tree_comparison;
