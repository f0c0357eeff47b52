//! One `git status`, for what the engine leaves to git. Everything here blocks.

use std::sync::Arc;

use bstr::ByteSlice;

use super::parse::{ParseOptions, parse};
use super::query::{Query, Renames};
use super::selection::Selection;
use super::types::Status;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::Worktree;
use crate::text::Text;

const RENAMES_SKIPPED: &str = "Renames were not detected: this partial clone would have had to fetch.";
const MAX_WARNINGS: usize = 1000;

/// The whole answer to a query.
pub fn status_from_git(
    worktree: &Arc<Worktree>,
    query: &Query,
    selection: &Selection,
    details: bool,
    call: &Call,
) -> Result<Status> {
    let mut status = match status_of_paths(worktree, query, details, call) {
        // Comparing files to find renames needs blobs that a partial clone may lack.
        Err(error) if query.renames != Some(Renames::Off) && worktree.wanted_to_fetch(&error, call) => {
            let query = Query { renames: Some(Renames::Off), ..query.clone() };
            let mut status = status_of_paths(worktree, &query, details, call)?;
            status.warnings.push(RENAMES_SKIPPED.into());
            status
        }
        status => status?,
    };
    if query.paths.is_none() && !selection.is_everything() {
        status.entries = selection.filter(status.entries);
    }
    if !query.branch {
        return Ok(status);
    }
    status.operation = worktree.operation(call)?;
    // Git prints a branch named "(detached)" just as it prints none.
    if status.head.branch.is_none() {
        status.head.branch = worktree.head(call)?.branch.filter(|name| &**name == b"(detached)");
        status.upstream = status.upstream.filter(|_| status.head.branch.is_some());
    }
    // For a broken branch git invents this name. Asking for the head gives the real error.
    if status.head.branch.as_deref() == Some(b"(unknown)") {
        worktree.head(call)?;
    }
    Ok(status)
}

/// Just what git prints for the query.
pub fn status_of_paths(worktree: &Worktree, query: &Query, details: bool, call: &Call) -> Result<Status> {
    let output = worktree.guard_filters(query.command(worktree), call)?.run(call)?;
    let status = parse(&output.stdout, ParseOptions { details: Some(details) })?;
    Ok(Status { warnings: warnings(&output.stderr), ..status })
}

/// Git exits with 0 after failing to read part of the tree, and only says so on stderr.
fn warnings(stderr: &[u8]) -> Vec<Text> {
    let mut seen = std::collections::HashSet::new();
    let lines =
        stderr.lines().filter(|line| !line.is_empty() && !line.starts_with(b"hint:") && seen.insert(*line));
    lines.take(MAX_WARNINGS).map(Text::from).collect()
}

/// Whether the status lists anything. An empty one that git could not finish is no answer.
pub fn has_entries(status: &Status) -> Result<bool> {
    match status.warnings.iter().find(|warning| hides_files(warning)) {
        Some(warning) if status.entries.is_empty() => Err(Error::new(
            Code::Io,
            format!("Cannot tell whether the work tree is clean, as git could not read all of it: {warning}"),
        )),
        _ => Ok(!status.entries.is_empty()),
    }
}

/// Git goes on after failing to list a directory or to stat a file. An unreadable ignore file hides nothing.
fn hides_files(warning: &[u8]) -> bool {
    const CAUSES: [&str; 6] = [
        "Permission denied",
        "Operation not permitted",
        "Input/output error",
        "name too long",
        "levels of symbolic links",
        "Stale file handle",
    ];
    warning.contains_str("could not open directory")
        || (!warning.contains_str("unable to access")
            && CAUSES.iter().any(|cause| warning.ends_with_str(cause)))
}
