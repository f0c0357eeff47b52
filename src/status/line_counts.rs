//! Lines added and removed, as `git diff --numstat HEAD` counts them: one git for tracked files, one for untracked.

use std::collections::HashMap;
use std::sync::Arc;

use bstr::ByteSlice;

use super::query::{IgnoreSubmodules, Query, Renames};
use super::selection::fit_as_arguments;
use super::types::{Entry, Kind, LineCounts, Status};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Read, Worktree};
use crate::text::{self, Text};
use crate::{disk, path};

const NUMSTAT: &[&str] = &["diff", "--numstat", "-z", "--no-ext-diff", "--no-textconv"];
const COUNTS_SKIPPED: &str = "Tracked files have no line counts: this partial clone would have had to fetch.";

const NO_LINES: LineCounts = LineCounts::Text { added: 0, removed: 0 };

type Counts = HashMap<Text, LineCounts>;

/// Fills in `lines` for the first `limit` entries, and their total.
pub async fn add(
    worktree: &Arc<Worktree>,
    mut status: Status,
    query: &Query,
    limit: usize,
    call: &Call,
) -> Result<Status> {
    let untracked = status
        .entries
        .iter()
        .take(limit)
        .filter(|entry| entry.kind == Kind::Untracked && !entry.path.ends_with(b"/"));
    let untracked = count_untracked(worktree, untracked.map(|entry| entry.path.clone()).collect(), call);
    let (tracked, untracked) = tokio::join!(count_tracked(worktree, &status, query, call), untracked);
    let mut tracked = match tracked {
        Err(error) if worktree.wanted_to_fetch(&error, call).await => {
            status.warnings.push(COUNTS_SKIPPED.into());
            None
        }
        counts => Some(counts?),
    };
    let untracked = untracked?;
    call.blocking(move || {
        for entry in &mut status.entries {
            entry.lines = match entry.kind {
                Kind::Untracked => untracked.get(&entry.path).copied(),
                Kind::Ignored => None,
                _ => tracked.as_mut().map(|counts| take(counts, entry)),
            };
        }
        let listed = status.entries.iter().take(limit).filter_map(|entry| entry.lines);
        let of_text = listed.filter(|lines| *lines != LineCounts::Binary);
        status.lines = tracked.map(|_| of_text.fold(NO_LINES, LineCounts::plus));
        status
    })
    .await
}

/// Each count is given to one entry, so that the totals are git's even where it pairs renames differently.
fn take(counts: &mut Counts, entry: &Entry) -> LineCounts {
    let source = entry.original_path().filter(|_| entry.kind == Kind::Renamed);
    let found = [Some(&entry.path), source].into_iter().flatten().filter_map(|path| counts.remove(path));
    found.fold(NO_LINES, LineCounts::plus)
}

async fn count_tracked(worktree: &Worktree, status: &Status, query: &Query, call: &Call) -> Result<Counts> {
    let tracked = status.entries.iter().filter(|entry| entry.tracked.is_some());
    let paths: Vec<_> =
        tracked.flat_map(|entry| [Some(&entry.path), entry.original_path()]).flatten().collect();
    if paths.is_empty() {
        return Ok(Counts::new());
    }
    let renames = match query.renames {
        Some(Renames::Off) => "--no-renames",
        Some(Renames::Copies) => "--find-copies",
        _ => "--find-renames",
    };
    let base = status.head.commit.clone().map_or_else(|| worktree.empty_tree(), Ok)?;
    let diff = worktree
        .read(NUMSTAT)
        .arg(renames)
        .args(query.ignore_submodules.map(IgnoreSubmodules::flag).as_slice())
        .arg(base);
    // Naming the paths keeps git from reading every file that was merely touched.
    let diff = if fit_as_arguments(paths.iter().copied()) {
        diff.paths(paths)
    } else {
        diff.paths(query.paths.iter().flatten())
    };
    numstat(worktree, diff, call).await
}

/// Git diffs them as new files of a temporary index, so that attributes and filters apply as they will once staged.
async fn count_untracked(worktree: &Arc<Worktree>, mut paths: Vec<Text>, call: &Call) -> Result<Counts> {
    if paths.is_empty() {
        return Ok(Counts::new());
    }
    let owner = worktree.clone();
    let write = move || {
        // One file that it cannot read would stop git.
        paths.retain(|path| disk::readable_size(&path::on_disk(&owner.root, path)).is_some());
        owner.write_index_of_new_files(&paths)
    };
    let index = call.blocking(write).await??;
    let diff = worktree.read(NUMSTAT).arg("--no-renames").arg(worktree.empty_tree()?).arg("--");
    numstat(worktree, diff.partial_index(index.path()), call).await
}

async fn numstat(worktree: &Worktree, diff: Read, call: &Call) -> Result<Counts> {
    let output = worktree.guard_filters(diff, call).await?.run(call).await?.stdout;
    let counts = call.blocking(move || parse_numstat(&output)).await?;
    counts.ok_or_else(|| Error::new(Code::GitFailed, "The output of git diff --numstat is malformed."))
}

/// A rename or a copy counts for its new path.
fn parse_numstat(output: &[u8]) -> Option<Counts> {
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
