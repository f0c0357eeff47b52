//! One `git status`, for what the engine leaves to git. Everything here blocks.

use std::sync::Arc;

use super::parse::{ParseOptions, parse};
use super::types::Status;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Renames, Repo, Selection, StatusQuery, warning_hides_files};

const RENAMES_SKIPPED: &str = "Renames were not detected: this partial clone would have had to fetch.";

/// Answers a query with `git status` alone, and mends the cases that its output leaves ambiguous.
pub fn status_from_git(
    repo: &Arc<Repo>,
    query: &StatusQuery,
    selection: &Selection,
    details: bool,
    call: &Call,
) -> Result<Status> {
    let mut status = match status_of_paths(repo, query, details, call) {
        // Comparing files to find renames needs blobs that a partial clone may lack.
        Err(error) if query.renames != Some(Renames::Off) && repo.wanted_to_fetch(&error, call) => {
            let query = StatusQuery { renames: Some(Renames::Off), ..query.clone() };
            let mut status = status_of_paths(repo, &query, details, call)?;
            status.warnings.push(RENAMES_SKIPPED.into());
            status
        }
        status => status?,
    };
    if query.paths.is_none() && !selection.is_everything() {
        status.entries = selection.filter(status.entries);
    }
    if !query.branch {
        return Ok(Status { head: repo.current_head(call)?, ..status });
    }
    status.operation = repo.operation(call)?;
    // Git prints a branch named "(detached)" just as it prints none.
    if status.head.branch.is_none() {
        status.head.branch = repo.head(call)?.branch.filter(|name| &**name == b"(detached)");
        status.upstream = status.upstream.filter(|_| status.head.branch.is_some());
    }
    // Git prints "(unknown)" for a corrupt branch. Reading HEAD raises the real error.
    if status.head.branch.as_deref() == Some(b"(unknown)") {
        repo.head(call)?;
    }
    Ok(status)
}

/// Runs `git status` once and parses its output, with no retry and no filtering.
pub fn status_of_paths(repo: &Repo, query: &StatusQuery, details: bool, call: &Call) -> Result<Status> {
    let output = repo.porcelain_status(query, call)?;
    let status = parse(&output.porcelain, ParseOptions { details: Some(details) })?;
    Ok(Status { warnings: output.warnings, ..status })
}

/// Whether the status lists anything. Fails if it is empty but git could not read the whole tree.
pub fn has_entries(status: &Status) -> Result<bool> {
    match status.warnings.iter().find(|warning| warning_hides_files(warning)) {
        Some(warning) if status.entries.is_empty() => Err(Error::new(
            Code::Io,
            format!("Cannot tell whether the work tree is clean, as git could not read all of it: {warning}"),
        )),
        _ => Ok(!status.entries.is_empty()),
    }
}
