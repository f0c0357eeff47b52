//! The two versions of each changed file, and the lines between them.

pub mod counted_versions;
pub mod line_counts;
pub mod versions;
