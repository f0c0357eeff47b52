//! Line counts from `git diff --numstat`: one git for tracked files, one for untracked. Everything here blocks.

use std::collections::HashMap;

use bstr::ByteSlice;

use super::query::{IgnoreSubmodules, Query, Renames};
use super::selection::fit_as_arguments;
use super::types::LineCounts;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{GitCommand, Worktree};
use crate::text::{self, Text};
use crate::{disk, path};

const NUMSTAT: &[&str] = &["diff", "--numstat", "-z", "--no-ext-diff", "--no-textconv"];

pub type Counts = HashMap<Text, LineCounts>;

/// From `commit` to the work tree, for at least `paths`.
pub fn of_tracked(
    worktree: &Worktree,
    commit: Option<&Text>,
    paths: &[Text],
    query: &Query,
    call: &Call,
) -> Result<Counts> {
    if paths.is_empty() {
        return Ok(Counts::new());
    }
    let renames = match query.renames {
        Some(Renames::Off) => "--no-renames",
        Some(Renames::Copies) => "--find-copies",
        _ => "--find-renames",
    };
    let base = worktree.revision_or_empty_tree(commit)?;
    let diff = worktree
        .read(NUMSTAT)
        .arg(renames)
        .args(query.ignore_submodules.map(IgnoreSubmodules::flag).as_slice())
        .arg(base);
    // Naming the paths keeps git from reading every file that was merely touched.
    let diff = if fit_as_arguments(paths.iter()) {
        diff.paths(paths)
    } else {
        diff.paths(query.paths.iter().flatten())
    };
    run(worktree, diff, call)
}

/// Git diffs them as new files of a temporary index, so that attributes and filters apply as they will once staged.
pub fn of_untracked(worktree: &Worktree, mut paths: Vec<Text>, call: &Call) -> Result<Counts> {
    // One file that it cannot read would stop git.
    paths.retain(|path| disk::readable_size(&path::on_disk(&worktree.root, path)).is_some());
    if paths.is_empty() {
        return Ok(Counts::new());
    }
    let index = worktree.write_index_of_files(&paths.iter().map(|path| (path, None)).collect::<Vec<_>>())?;
    let diff = worktree.read(NUMSTAT).arg("--no-renames").arg(worktree.empty_tree()?).arg("--");
    run(worktree, diff.partial_index(index.path()), call)
}

fn run(worktree: &Worktree, diff: GitCommand, call: &Call) -> Result<Counts> {
    let output = worktree.guard_filters(diff, call)?.run(call)?.stdout;
    parse(&output)
        .ok_or_else(|| Error::new(Code::GitFailed, "The output of git diff --numstat is malformed."))
}

/// A rename or a copy counts for its new path.
fn parse(output: &[u8]) -> Option<Counts> {
    let mut counts = Counts::new();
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
