//! A caller's options for a status, and the query for git that they come to.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::git::{IgnoreSubmodules, Ignored, MAX_ARGUMENTS, Renames, Selection, StatusQuery, Untracked};
use crate::text::Text;
use crate::wire::Amount;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusOptions {
    pub paths: Option<Vec<Text>>,
    pub untracked: Option<Untracked>,
    pub ignored: Option<Ignored>,
    pub renames: Option<Renames>,
    pub ignore_submodules: Option<IgnoreSubmodules>,
    pub line_counts: Option<bool>,
    pub fresh: Option<bool>,
    pub details: Option<bool>,
    pub limit: Option<Amount>,
    /// Leaves `untracked` and `renames` to the user's config unless they are given. Only the CLI sets it.
    #[serde(default, rename = "gitkeel:gitDefaults")]
    pub git_defaults: bool,
    /// Lets the status lag as the events do. Only a watcher sets it, since another event will follow.
    #[serde(skip)]
    pub follows_hints: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HasChangesOptions {
    paths: Option<Vec<Text>>,
    untracked: Option<bool>,
    ignore_submodules: Option<IgnoreSubmodules>,
}

impl StatusOptions {
    pub fn without_renames(paths: Option<Vec<Text>>) -> Self {
        Self { paths, renames: Some(Renames::Off), ..Self::default() }
    }
}

impl From<HasChangesOptions> for StatusOptions {
    fn from(options: HasChangesOptions) -> Self {
        Self {
            untracked: (options.untracked == Some(false)).then_some(Untracked::No),
            ignore_submodules: options.ignore_submodules,
            ..Self::without_renames(options.paths)
        }
    }
}

impl StatusOptions {
    /// Fills in the defaults, and refuses options that cannot be combined.
    pub fn query(&self, selection: &Selection) -> Result<StatusQuery> {
        let uses_gitkeels_defaults = !self.git_defaults;
        let ignored = self.ignored.unwrap_or(Ignored::No);
        if ignored == Ignored::Matching && self.untracked == Some(Untracked::No) {
            return Err(Error::invalid("`ignored: 'matching'` cannot be combined with `untracked: 'no'`."));
        }
        let paths = selection.as_arguments();
        let is_too_long = paths.is_none() && !selection.is_everything() && !selection.is_nothing();
        if is_too_long && (self.untracked == Some(Untracked::Normal) || ignored == Ignored::Matching) {
            return Err(Error::invalid(format!(
                "`paths` is too long for `untracked: 'normal'` or `ignored: 'matching'`, which take at most \
                 {MAX_ARGUMENTS} paths that fit one command line. Pass fewer, or leave that option out."
            )));
        }
        Ok(StatusQuery {
            paths,
            untracked: self.untracked.or(uses_gitkeels_defaults.then_some(Untracked::All)),
            ignored,
            renames: self.renames.or(uses_gitkeels_defaults.then_some(Renames::On)),
            ignore_submodules: self.ignore_submodules,
            branch: true,
            overrides_untracked_config: uses_gitkeels_defaults,
        })
    }
}
