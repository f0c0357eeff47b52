//! A caller's own rules, and the default ones.

use serde::{Deserialize, Serialize};

use super::glob::{Dialect, Glob};
use super::rules::{PathToMatch, RuleList, RuleMatch};
use crate::error::{Error, Result};
use crate::text::Text;

pub const DEFAULT_FOLDERS: &[&str] = &[
    "node_modules",
    "vendor",
    "dist",
    "build",
    ".git",
    ".svn",
    ".hg",
    ".vscode",
    ".idea",
    ".fleet",
    ".next",
    ".nuxt",
    ".cache",
    ".turbo",
    ".pytest_cache",
    "__pycache__",
    ".mypy_cache",
    ".ruff_cache",
    "target",
    "out",
    ".output",
    ".terraform",
    ".serverless",
    "bower_components",
    "jspm_packages",
    ".yarn",
    ".pnp",
    "eggs",
    "*.egg-info",
];

pub const DEFAULT_PATTERNS: &[&str] = &[
    "*.swp",
    "*.swo",
    "*.pyc",
    ".DS_Store",
    "Thumbs.db",
    "*.log",
    "*.pid",
    "*.seed",
    "**/logs/**",
    "**/coverage/**",
    "**/tmp/**",
    "**/temp/**",
    "**/.nyc_output/**",
];

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IgnoreOptions {
    whitelist: Option<Vec<Text>>,
    folders: Option<Vec<Text>>,
    patterns: Option<Vec<Text>>,
    defaults: Option<bool>,
}

impl IgnoreOptions {
    pub fn of_patterns(patterns: Vec<Text>) -> Self {
        Self { patterns: Some(patterns), ..Self::default() }
    }
}

pub struct OptionRules {
    whitelist: RuleList,
    folders: Vec<(Text, Glob)>,
    patterns: RuleList,
}

impl OptionRules {
    pub fn standalone(options: IgnoreOptions) -> Result<Self> {
        Self::new(options, true, Dialect::default())
    }

    /// In a repository the default folders and patterns are off unless asked for, since git's rules do their job.
    pub fn in_repository(options: IgnoreOptions, ignore_case: bool) -> Result<Self> {
        Self::new(options, false, Dialect { ignore_case, ..Dialect::default() })
    }

    fn new(options: IgnoreOptions, usual_defaults: bool, dialect: Dialect) -> Result<Self> {
        let wanted = options.defaults.unwrap_or(usual_defaults);
        let after = |defaults: &[&str], own: Option<Vec<Text>>| -> Vec<Text> {
            defaults
                .iter()
                .filter(|_| wanted)
                .copied()
                .map(Text::from)
                .chain(own.into_iter().flatten())
                .collect()
        };
        let list =
            |source: &str, lines: Vec<Text>| RuleList::parse(source.into(), &lines.join(&b'\n'), dialect);
        let folder = |given: Text| {
            let name = given.strip_suffix(b"/").unwrap_or(&given);
            match Glob::new(name, dialect).filter(|_| !name.is_empty() && !name.contains(&b'/')) {
                Some(glob) => Ok((given, glob)),
                None => Err(Error::invalid(format!(
                    "Invalid `folders`: {given} is not one name or a glob for one. Put a path in `patterns`."
                ))),
            }
        };
        Ok(Self {
            whitelist: list("whitelist", after(&[], options.whitelist)),
            folders: after(DEFAULT_FOLDERS, options.folders)
                .into_iter()
                .map(folder)
                .collect::<Result<_>>()?,
            patterns: list("patterns", after(DEFAULT_PATTERNS, options.patterns)),
        })
    }

    /// The whitelist's rule for the path, or else for the nearest directory above it that has one.
    pub(super) fn whitelisted(&self, subject: &PathToMatch<'_>) -> Option<RuleMatch<'_>> {
        if self.whitelist.is_empty() {
            return None;
        }
        let of_directory = |directory| self.whitelist.last_match(&PathToMatch::new(directory, &|| true), 0);
        let hit = self
            .whitelist
            .last_match(subject, 0)
            .or_else(|| subject.path.ancestors().rev().find_map(of_directory));
        hit.filter(|hit| !hit.rule.negated)
    }

    pub(super) fn folder(&self, name: &[u8]) -> Option<&Text> {
        self.folders.iter().find(|(_, glob)| glob.matches(name)).map(|(given, _)| given)
    }

    pub(super) fn pattern(&self, subject: &PathToMatch<'_>) -> Option<RuleMatch<'_>> {
        self.patterns.last_match(subject, 0)
    }
}
