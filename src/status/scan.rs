//! One `git status` per query.

use std::sync::{Arc, Mutex};

use bstr::ByteSlice;

use super::has_changes::LastAnswer;
use super::line_counts;
use super::parse::{ParseOptions, parse};
use super::private_index::PrivateIndex;
use super::query::{Ignored, Query, Renames, StatusOptions, Untracked};
use super::selection::{MAX_ARGUMENTS, Selection};
use super::sharing::Sharing;
use super::types::Status;
use crate::call::Call;
use crate::error::{Error, Result, Streams};
use crate::git::Worktree;
use crate::text::Text;
use crate::wire::Amount;

const RENAMES_SKIPPED: &[u8] = b"Renames were not detected: this partial clone would have had to fetch.\n";
const MAX_WARNINGS: usize = 1000;

pub struct Scanner {
    pub(super) worktree: Arc<Worktree>,
    pub(super) last_answer: Mutex<LastAnswer>,
    private_index: PrivateIndex,
    scans: Sharing<Query, Streams>,
}

impl Scanner {
    pub fn new(worktree: Arc<Worktree>) -> Self {
        let private_index = PrivateIndex::new(worktree.clone());
        Self { worktree, last_answer: Mutex::default(), private_index, scans: Sharing::default() }
    }

    /// With the default options and details.
    pub async fn detailed_status(&self, call: &Call) -> Result<Status> {
        let selection = Selection::everything();
        self.status(Query::new(&StatusOptions::default(), &selection)?, selection, Some(true), call).await
    }

    pub async fn status(
        &self,
        query: Query,
        selection: Selection,
        details: Option<bool>,
        call: &Call,
    ) -> Result<Status> {
        let mut status = self.scan(query, selection, details, call).await?;
        status.operation = self.worktree.operation(call).await?;
        // Git prints a branch named "(detached)" just as it prints none.
        if status.head.branch.is_none() {
            status.head.branch =
                self.worktree.head(call).await?.branch.filter(|name| &**name == b"(detached)");
            status.upstream = status.upstream.filter(|_| status.head.branch.is_some());
        }
        // For a broken branch git invents this name. Asking for the head gives the real error.
        if status.head.branch.as_deref() == Some(b"(unknown)") {
            self.worktree.head(call).await?;
        }
        Ok(status)
    }

    /// Applies the options that are the same however the status was obtained.
    pub async fn finish(
        &self,
        mut status: Status,
        query: &Query,
        options: &StatusOptions,
        call: &Call,
    ) -> Result<Status> {
        let limit = options.limit.map_or(usize::MAX, Amount::count);
        if options.line_counts == Some(true) {
            status = line_counts::add(&self.worktree, status, query, limit, call).await?;
        }
        status.truncated = status.entries.len() > limit;
        status.entries.truncate(limit);
        Ok(status)
    }

    /// Removes the temporary files that later calls would have used.
    pub fn release(&self) {
        self.private_index.release();
    }

    /// Everything in a status that git's output gives.
    pub(super) async fn scan(
        &self,
        query: Query,
        selection: Selection,
        details: Option<bool>,
        call: &Call,
    ) -> Result<Status> {
        let filter_here = query.paths.is_none() && !selection.is_everything();
        let collapses_directories =
            query.untracked == Some(Untracked::Normal) || query.ignored == Ignored::Matching;
        if filter_here && collapses_directories && !selection.is_nothing() {
            return Err(Error::invalid(format!(
                "`paths` is too long for `untracked: 'normal'` or `ignored: 'matching'`, which take at most \
                 {MAX_ARGUMENTS} paths that fit one command line. Pass fewer, or leave that option out."
            )));
        }
        let output = self.scans.answer(query.clone(), call, self.run_offline(query, call)).await?;
        call.blocking(move || {
            let mut status = parse(&output.stdout, ParseOptions { details })?;
            status.warnings = warnings(&output.stderr);
            if filter_here {
                status.entries = selection.filter(status.entries);
            }
            Ok(status)
        })
        .await?
    }

    /// Comparing files to find renames needs blobs that a partial clone may lack.
    async fn run_offline(&self, query: Query, call: &Call) -> Result<Streams> {
        match self.private_index.run(&query, call).await {
            Err(error)
                if query.renames != Some(Renames::Off)
                    && self.worktree.wanted_to_fetch(&error, call).await =>
            {
                let mut output =
                    self.private_index.run(&Query { renames: Some(Renames::Off), ..query }, call).await?;
                output.stderr.extend(RENAMES_SKIPPED);
                Ok(output)
            }
            output => output,
        }
    }
}

/// Git exits with 0 after failing to read part of the tree, and only says so on stderr.
fn warnings(stderr: &[u8]) -> Vec<Text> {
    let mut seen = std::collections::HashSet::new();
    let lines = stderr.lines().filter(|line| !is_noise(line) && seen.insert(*line));
    lines.take(MAX_WARNINGS).map(Text::from).collect()
}

/// Git remarks on line endings when it saves the private index, which says nothing about the answer.
fn is_noise(line: &[u8]) -> bool {
    line.is_empty() || line.starts_with(b"hint:") || line.starts_with(b"warning: in the working copy of ")
}
