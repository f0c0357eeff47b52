//! A caller's options for a diff.

use serde::Deserialize;

use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_CONTEXT_LINES: usize = 3;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffOptions {
    pub paths: Option<Vec<Text>>,
    pub(super) patch: Option<bool>,
    pub(super) hunks: Option<bool>,
    pub(super) renames: Option<bool>,
    pub(super) context: Option<Amount>,
    pub(super) ignore_whitespace: Option<bool>,
    pub(super) max_patch_bytes: Option<Amount>,
}

impl DiffOptions {
    pub fn wants_patches(&self) -> bool {
        self.patch == Some(true) || self.hunks == Some(true)
    }

    pub(super) fn context(&self) -> usize {
        self.context.map_or(DEFAULT_CONTEXT_LINES, Amount::count)
    }
}
