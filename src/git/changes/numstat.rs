//! Line counts from `git diff --numstat`: one git for tracked files, one for untracked. Everything here blocks.

use std::collections::HashMap;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::pathspec::fit_as_arguments;
use crate::git::{GitCommand, IgnoreSubmodules, Renames, Repo, StatusQuery};
use crate::repo_path::RepoPathBuf;
use crate::text;

const NUMSTAT: &[&str] = &["diff", "--numstat", "-z", "--no-ext-diff", "--no-textconv"];

pub type CountsByPath = HashMap<RepoPathBuf, LineCounts>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineCounts {
    Binary,
    #[serde(untagged)]
    Text {
        added: u32,
        removed: u32,
    },
}

impl LineCounts {
    pub const NONE: Self = Self::Text { added: 0, removed: 0 };

    /// The sum is binary only if no line would be lost by that.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Text { added, removed }, Self::Text { added: more_added, removed: more_removed }) => {
                Self::Text {
                    added: added.saturating_add(more_added),
                    removed: removed.saturating_add(more_removed),
                }
            }
            (Self::Binary, counts) | (counts, Self::Binary) if counts != Self::NONE => counts,
            _ => Self::Binary,
        }
    }
}

impl Repo {
    /// Counts from `commit` to the work tree, for at least `paths`. Unless `may_read_others`, git reads no other file.
    pub fn numstat_of_tracked(
        &self,
        commit: Option<ObjectId>,
        paths: &[RepoPathBuf],
        may_read_others: bool,
        query: &StatusQuery,
        call: &Call,
    ) -> Result<CountsByPath> {
        if paths.is_empty() {
            return Ok(CountsByPath::new());
        }
        if !may_read_others && paths.len() > 1 && !fit_as_arguments(paths.iter()) {
            let mut counts = CountsByPath::new();
            for half in paths.chunks(paths.len().div_ceil(2)) {
                counts.extend(self.numstat_of_tracked(commit, half, false, query, call)?);
            }
            return Ok(counts);
        }
        let renames = match query.renames {
            Some(Renames::Off) => "--no-renames",
            Some(Renames::Copies) => "--find-copies",
            _ => "--find-renames",
        };
        let base = self.base_tree(commit)?;
        let diff = self
            .read(NUMSTAT)
            .arg(renames)
            // Git finds nothing at a path that is named inside a collapsed directory.
            .config("index.sparse", "false")
            .args(query.ignore_submodules.map(IgnoreSubmodules::flag).as_slice())
            .arg(base);
        // Naming the paths keeps git from reading every file that was merely touched.
        let diff = if fit_as_arguments(paths.iter()) {
            diff.paths(paths)
        } else {
            diff.paths(query.paths.iter().flatten())
        };
        run_numstat(self.guard_diff(diff, query, call)?, call)
    }

    /// Git diffs untracked files as new files of a temporary index, so that attributes and filters apply as they will once staged.
    pub fn numstat_of_untracked(&self, paths: &[RepoPathBuf], call: &Call) -> Result<CountsByPath> {
        if paths.is_empty() {
            return Ok(CountsByPath::new());
        }
        let index = self.write_index_of_files(&paths.iter().map(|path| (path, None)).collect::<Vec<_>>())?;
        let diff = self.read(NUMSTAT).arg("--no-renames").arg(self.empty_tree()?).arg("--");
        run_numstat(self.guard_filters(diff.partial_index(index.path()), call)?, call)
    }
}

fn run_numstat(diff: GitCommand, call: &Call) -> Result<CountsByPath> {
    let output = diff.run(call)?.stdout;
    parse(&output)
        .ok_or_else(|| Error::new(Code::GitFailed, "The output of git diff --numstat is malformed."))
}

/// A rename or a copy counts for its new path.
fn parse(output: &[u8]) -> Option<CountsByPath> {
    let mut counts = CountsByPath::new();
    let mut records = text::records(output);
    while let Some(record) = records.next() {
        let mut fields = record.splitn_str(3, "\t");
        let lines = match (fields.next()?, fields.next()?) {
            (b"-", b"-") => LineCounts::Binary,
            (added, removed) => LineCounts::Text {
                added: added.to_str().ok()?.parse().ok()?,
                removed: removed.to_str().ok()?.parse().ok()?,
            },
        };
        let path = fields.next().filter(|path| !path.is_empty()).or_else(|| records.nth(1))?;
        counts.insert(path.into(), lines);
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_record_counts_for_its_new_path() {
        for (output, path, lines) in [
            ("1\t2\ta\tb\0", "a\tb", LineCounts::Text { added: 1, removed: 2 }),
            ("-\t-\ta\0", "a", LineCounts::Binary),
            ("0\t0\t\0old\0new\0", "new", LineCounts::NONE),
        ] {
            assert_eq!(parse(output.as_bytes()), Some([(path.into(), lines)].into()), "{output:?}");
        }
    }

    #[test]
    fn a_malformed_record_is_refused() {
        for output in ["1\0", "1\t2\0", "x\t2\ta\0", "-\t2\ta\0", "0\t0\t\0old\0"] {
            assert_eq!(parse(output.as_bytes()), None, "{output:?}");
        }
    }
}
