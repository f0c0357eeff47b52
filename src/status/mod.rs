//! What has changed in a work tree.

mod excerpt;
mod format;
mod has_changes;
mod line_counts;
mod parse;
mod private_index;
mod query;
mod scan;
mod selection;
mod sharing;
mod staleness;
mod suspects;
mod types;

pub use excerpt::{Changed, Findings, examine};
pub use format::{FormatRequest, format_v1, quote};
pub use has_changes::verdict;
pub use parse::{ParseOptions, parse};
pub use query::{HasChangesOptions, Ignored, Query, Renames, StatusOptions, Untracked};
pub use scan::Scanner;
pub use selection::{Selection, as_addition, as_deletion, fit_as_arguments};
pub use types::{Details, Entry, Kind, LineCounts, Status, StatusCode, Tracked};
