//! Content filters: which may run, running them, and Git LFS.

pub mod convert;
pub mod guard;
pub mod lfs;
pub mod trust;
