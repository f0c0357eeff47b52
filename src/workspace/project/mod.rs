//! A project's folder and records, and the start of a task in it.

pub mod base;
pub mod branch;
pub mod folder;
pub mod landing_record;
pub mod names;
pub mod open;
pub mod record;
pub mod start;
