//! The options of a status, and the git command that they come to.

use serde::{Deserialize, Deserializer};

use super::selection::{MAX_ARGUMENTS, Selection};
use crate::error::{Error, Result};
use crate::git::{GitCommand, Worktree};
use crate::text::Text;
use crate::wire::{self, Amount};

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Untracked {
    All,
    Normal,
    No,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum IgnoreSubmodules {
    None,
    Untracked,
    Dirty,
    All,
}

impl<'de> Deserialize<'de> for Untracked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(
            deserializer,
            &[(r#""all""#, Self::All), (r#""normal""#, Self::Normal), (r#""no""#, Self::No)],
        )
    }
}

impl<'de> Deserialize<'de> for IgnoreSubmodules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(
            deserializer,
            &[
                (r#""none""#, Self::None),
                (r#""untracked""#, Self::Untracked),
                (r#""dirty""#, Self::Dirty),
                (r#""all""#, Self::All),
            ],
        )
    }
}

impl IgnoreSubmodules {
    pub fn flag(self) -> &'static str {
        match self {
            Self::None => "--ignore-submodules=none",
            Self::Untracked => "--ignore-submodules=untracked",
            Self::Dirty => "--ignore-submodules=dirty",
            Self::All => "--ignore-submodules=all",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ignored {
    No,
    Traditional,
    Matching,
}

impl<'de> Deserialize<'de> for Ignored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(
            deserializer,
            &[("false", Self::No), ("true", Self::Traditional), (r#""matching""#, Self::Matching)],
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Renames {
    Off,
    On,
    Copies,
}

impl<'de> Deserialize<'de> for Renames {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(deserializer, &[("false", Self::Off), ("true", Self::On), (r#""copies""#, Self::Copies)])
    }
}

/// All that decides git's output. A field that is `None` is left to git and its config.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub paths: Option<Vec<Text>>,
    pub untracked: Option<Untracked>,
    pub ignored: Ignored,
    pub renames: Option<Renames>,
    pub ignore_submodules: Option<IgnoreSubmodules>,
    /// Counting commits to the upstream can take long, so only callers that show them ask.
    pub branch: bool,
    /// Whether to keep the user's config from hiding untracked files inside submodules.
    pub overrides_untracked_config: bool,
}

impl Query {
    pub fn new(options: &StatusOptions, selection: &Selection) -> Result<Self> {
        let ours = !options.git_defaults;
        let ignored = options.ignored.unwrap_or(Ignored::No);
        if ignored == Ignored::Matching && options.untracked == Some(Untracked::No) {
            return Err(Error::invalid("`ignored: 'matching'` cannot be combined with `untracked: 'no'`."));
        }
        let paths = selection.as_arguments();
        let is_too_long = paths.is_none() && !selection.is_everything() && !selection.is_nothing();
        if is_too_long && (options.untracked == Some(Untracked::Normal) || ignored == Ignored::Matching) {
            return Err(Error::invalid(format!(
                "`paths` is too long for `untracked: 'normal'` or `ignored: 'matching'`, which take at most \
                 {MAX_ARGUMENTS} paths that fit one command line. Pass fewer, or leave that option out."
            )));
        }
        Ok(Self {
            paths,
            untracked: options.untracked.or(ours.then_some(Untracked::All)),
            ignored,
            renames: options.renames.or(ours.then_some(Renames::On)),
            ignore_submodules: options.ignore_submodules,
            branch: true,
            overrides_untracked_config: ours,
        })
    }

    pub fn command(&self, worktree: &Worktree) -> GitCommand {
        let flags = [
            self.branch.then_some("--branch"),
            self.untracked.map(|untracked| match untracked {
                Untracked::All => "--untracked-files=all",
                Untracked::Normal => "--untracked-files=normal",
                Untracked::No => "--untracked-files=no",
            }),
            match self.ignored {
                Ignored::No => None,
                Ignored::Traditional => Some("--ignored=traditional"),
                Ignored::Matching => Some("--ignored=matching"),
            },
            self.renames.and_then(|renames| match renames {
                Renames::Off => Some("--no-renames"),
                // Unlike --find-renames, this also turns off copies that the config asks for.
                Renames::On => Some("--renames"),
                Renames::Copies => None,
            }),
            self.ignore_submodules.map(IgnoreSubmodules::flag),
        ];
        let mut read = flags
            .into_iter()
            .flatten()
            .fold(worktree.read(&["status", "--porcelain=v2", "-z"]), GitCommand::arg);
        if self.renames == Some(Renames::Copies) {
            // There is no flag for it.
            read = read.config("status.renames", "copies");
        }
        if self.overrides_untracked_config {
            // The flag does not reach into submodules. There this restores git's default.
            read = read.config("status.showUntrackedFiles", "normal");
        }
        read.paths(self.paths.iter().flatten())
    }
}
