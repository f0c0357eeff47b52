//! What a status is: its options, its entries and their text, and how git is asked for one.

mod format;
mod from_git;
pub mod numstat;
mod parse;
mod query;
mod selection;
mod types;

pub use format::{FormatRequest, format_v1, quote};
pub use from_git::{has_entries, status_from_git, status_of_paths};
pub use parse::{ParseOptions, parse};
pub use query::{HasChangesOptions, IgnoreSubmodules, Ignored, Query, Renames, StatusOptions, Untracked};
pub use selection::{Selection, fit_as_arguments};
pub use types::{
    Details, Entry, FileChange, FileEvent, Kind, LineCounts, Origin, Status, StatusCode, Submodule, Tracked,
};
