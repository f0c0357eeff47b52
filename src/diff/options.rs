//! A caller's options for a diff.

use serde::Deserialize;

use super::file_pair::FilePair;
use crate::error::Result;
use crate::ignore::{IgnoreOptions, Matcher, OptionRules};
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_CONTEXT_LINES: usize = 3;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    pub paths: Option<Vec<Text>>,
    exclude: Option<Vec<Text>>,
    pub(super) binary: Option<bool>,
    pub(super) patch: Option<bool>,
    pub(super) hunks: Option<bool>,
    pub(super) renames: Option<bool>,
    pub(super) context: Option<Amount>,
    pub(super) ignore_whitespace: Option<bool>,
    pub(super) max_patch_bytes: Option<Amount>,
}

impl DiffOptions {
    /// Drops the files that `exclude` matches. It comes before renames are paired, as a pathspec does in git.
    pub fn drop_excluded(&self, changes: &mut Vec<FilePair>) -> Result<()> {
        if let Some(patterns) = self.exclude.clone() {
            let excluded =
                Matcher::new(OptionRules::in_repository(IgnoreOptions::of_patterns(patterns), false)?);
            changes.retain(|change| !excluded.ignores(&change.path).unwrap_or(false));
        }
        Ok(())
    }

    pub fn wants_patches(&self) -> bool {
        self.patch == Some(true) || self.hunks == Some(true)
    }

    pub(super) fn context(&self) -> usize {
        self.context.map_or(DEFAULT_CONTEXT_LINES, Amount::count)
    }
}
