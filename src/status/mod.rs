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

pub use format::{FormatRequest, format_v1};
pub use parse::{ParseOptions, parse};
pub use query::{HasChangesOptions, StatusOptions};
pub use scan::Scanner;
pub use selection::Selection;
pub use types::{Entry, Kind, Status};
