//! Runs `git status`. The parser of its records is public API, and is in `status/parse.rs`. Everything here blocks.

use bstr::ByteSlice;
use serde::{Deserialize, Deserializer};

use crate::call::Call;
use crate::error::Result;
use crate::git::{GitCommand, Repo};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;
use crate::wire;

const MAX_WARNINGS: usize = 1000;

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
    pub(in crate::git) fn flag(self) -> &'static str {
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

/// Everything that decides the output of `git status`. A field that is `None` is left to git and its config.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StatusQuery {
    pub paths: Option<Vec<RepoPathBuf>>,
    pub untracked: Option<Untracked>,
    pub ignored: Ignored,
    pub renames: Option<Renames>,
    pub ignore_submodules: Option<IgnoreSubmodules>,
    /// Whether to print the branch and its upstream. Counting the commits between them can take long.
    pub branch: bool,
    /// Whether to keep the user's config from hiding untracked files inside submodules.
    pub overrides_untracked_config: bool,
}

pub struct StatusOutput {
    /// In the format of `--porcelain=v2 -z`.
    pub porcelain: Vec<u8>,
    pub warnings: Vec<Text>,
}

impl Repo {
    pub fn porcelain_status(&self, query: &StatusQuery, call: &Call) -> Result<StatusOutput> {
        let output = self.guard_status(query.command(self), query, call)?.run(call)?;
        Ok(StatusOutput { warnings: warnings(&output.stderr), porcelain: output.stdout })
    }
}

impl StatusQuery {
    fn command(&self, repo: &Repo) -> GitCommand {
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
        let mut command =
            flags.into_iter().flatten().fold(repo.read(&["status", "--porcelain=v2", "-z"]), GitCommand::arg);
        if self.renames == Some(Renames::Copies) {
            // `git status` has no flag that finds copies.
            command = command.config("status.renames", "copies");
        }
        if self.overrides_untracked_config {
            // `--untracked-files` does not reach into submodules, so this restores git's default there.
            command = command.config("status.showUntrackedFiles", "normal");
        }
        command.paths(self.paths.iter().flatten())
    }
}

/// Git exits with 0 after failing to read part of the tree, and only says so on stderr.
fn warnings(stderr: &[u8]) -> Vec<Text> {
    let mut seen = std::collections::HashSet::new();
    let lines =
        stderr.lines().filter(|line| !line.is_empty() && !line.starts_with(b"hint:") && seen.insert(*line));
    lines.take(MAX_WARNINGS).map(Text::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_blank_lines_and_repeats_are_not_warnings() {
        assert_eq!(warnings(b"warning: a\n\nhint: b\nwarning: a\nc\n"), ["warning: a".into(), "c".into()]);
    }
}
