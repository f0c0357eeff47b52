//! Which paths are ignored: by git's rules, by a caller's, or by both.

mod glob;
mod matcher;
mod options;
mod rules;
mod tracked;
mod tree;

pub use matcher::Matcher;
pub use options::{DEFAULT_FOLDERS, DEFAULT_PATTERNS, IgnoreOptions, OptionRules};
pub use tree::{GitRules, SavedRules};
