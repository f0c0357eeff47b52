//! A task's submodules.

pub mod drift;
pub mod removal;
pub mod update;
