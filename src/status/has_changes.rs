//! Whether anything has changed. A shortcut can only say yes, and only once git agrees; no takes a full scan.

use std::sync::Arc;

use bstr::ByteSlice;

use super::excerpt::{self, Findings};
use super::query::{IgnoreSubmodules, Query, Untracked};
use super::scan::Scanner;
use super::selection::{Selection, fit_as_arguments};
use super::suspects;
use super::types::Status;
use crate::call::{Call, lock};
use crate::error::{Code, Error, Result};
use crate::git::Index;
use crate::path;
use crate::text::{self, Text};

/// What the last call found, which tells the next where to start.
#[derive(Clone, Default)]
pub enum LastAnswer {
    #[default]
    Unknown,
    Clean,
    ChangedAt(Text),
}

impl LastAnswer {
    fn changed_at(path: &[u8]) -> Self {
        Self::ChangedAt(path::without_slash(path).into())
    }
}

impl Scanner {
    pub async fn has_changes(&self, query: Query, selection: Selection, call: &Call) -> Result<bool> {
        let query = Query { branch: false, ..query };
        match self.shortcut(&query, &selection, call).await {
            Ok(true) => return Ok(true),
            Err(error) if error.is_stop() => return Err(error),
            // The scan meets any real fault again, and reports it.
            Ok(false) | Err(_) => {}
        }
        let status = self.scan(query, selection, None, call).await?;
        let first = status.entries.first();
        *lock(&self.last_answer) =
            first.map_or(LastAnswer::Clean, |entry| LastAnswer::changed_at(&entry.path));
        verdict(&status)
    }

    async fn shortcut(&self, query: &Query, selection: &Selection, call: &Call) -> Result<bool> {
        let last_answer = lock(&self.last_answer).clone();
        // A tree that was clean most likely still is, and a search would only add to the scan.
        if matches!(last_answer, LastAnswer::Clean) {
            return Ok(false);
        }
        let worktree = self.worktree.clone();
        let Some(index) = call.blocking(move || worktree.index()).await? else { return Ok(false) };
        if let LastAnswer::ChangedAt(path) = last_answer
            && selection.contains(&path)
            && self.confirm(&index, vec![path], query, call).await?
        {
            return Ok(true);
        }
        if !index.matches_a_tree() && self.is_anything_staged(query, selection, call).await? {
            return Ok(true);
        }
        let search = {
            let (worktree, index, selection, call) =
                (self.worktree.clone(), index.clone(), selection.clone(), call.clone());
            move || suspects::find(&worktree.root, &index, &selection, &call)
        };
        self.confirm(&index, call.blocking(search).await??, query, call).await
    }

    /// Asks git about these paths alone.
    async fn confirm(
        &self,
        index: &Arc<Index>,
        paths: Vec<Text>,
        query: &Query,
        call: &Call,
    ) -> Result<bool> {
        if paths.is_empty() || !fit_as_arguments(paths.iter()) {
            return Ok(false);
        }
        let Findings { changed, untracked } = excerpt::examine(&self.worktree, index, &paths, call).await?;
        // An excerpt lacks the entry that would claim the file under another case.
        let counts = !untracked.is_empty()
            && query.untracked != Some(Untracked::No)
            && !self.worktree.config(call).await?.is_true("core.ignorecase");
        let untracked = untracked.into_iter().filter(|_| counts);
        let Some(path) = changed.into_iter().map(|changed| changed.path).chain(untracked).next() else {
            return Ok(false);
        };
        *lock(&self.last_answer) = LastAnswer::changed_at(&path);
        Ok(true)
    }

    async fn is_anything_staged(&self, query: &Query, selection: &Selection, call: &Call) -> Result<bool> {
        let diff =
            self.worktree.read(&["diff-index", "--cached", "--name-only", "-z", "--ita-invisible-in-index"]);
        let diff =
            diff.args(query.ignore_submodules.map(IgnoreSubmodules::flag).as_slice()).args(&["HEAD", "--"]);
        let names = self.worktree.guard_filters(diff, call).await?.run(call).await?.stdout;
        Ok(text::records(&names).any(|path| selection.contains(path)))
    }
}

/// Whether the status lists anything. An empty one that git could not finish is no answer.
pub fn verdict(status: &Status) -> Result<bool> {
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
