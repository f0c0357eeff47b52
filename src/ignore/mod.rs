//! Which paths are ignored: by git's rules, by a caller's, or by both.

mod file;
mod glob;
mod matcher;
mod options;
mod rules;
mod tracked;
mod tree;

pub use file::RulesFile;
pub use glob::{Dialect, Glob};
pub use matcher::Matcher;
pub use options::{DEFAULT_FOLDERS, DEFAULT_PATTERNS, IgnoreOptions, OptionRules};
pub use rules::RuleList;
pub use tree::{GitRules, SavedRules, Stack};
