//! Proposing a task on GitHub, and following its review.

pub mod address;
pub mod gh;
pub mod proposal;
pub mod review;
