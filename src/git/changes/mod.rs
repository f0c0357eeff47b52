//! The commands that list and compare files, and the parsers of what they print.

pub mod diff_index;
pub mod fsmonitor;
pub mod ls_files;
pub mod numstat;
pub mod raw;
pub mod staging;
pub mod status;
