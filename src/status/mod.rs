//! What a status is: its options, its entries and their text, and how git is asked for one.

mod format;
mod from_git;
mod parse;
mod query;
mod selection;
mod types;

pub use format::{FormatRequest, format_v1};
pub use from_git::{has_entries, status_from_git, status_of_paths};
pub use parse::{ParseOptions, parse};
pub use query::{HasChangesOptions, StatusOptions};
pub use types::{
    Details, Entry, FileChange, FileEvent, Kind, RenameSource, Status, StatusCode, SubmoduleState,
    TrackedState,
};

pub use crate::git::{IgnoreSubmodules, Ignored, LineCounts, Renames, Selection, Untracked};
