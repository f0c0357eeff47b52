//! A repository's commits, and the files that they hold. Everything here blocks.

use serde::Deserialize;

use crate::call::Call;
use crate::error::Result;
use crate::git::{DefaultBranch, LogEntry, LogQuery, Worktree};
use crate::repo_path;
use crate::status::Selection;
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_LOG_LIMIT: usize = 100;

#[derive(Deserialize)]
pub struct LogOptions {
    from: Option<Text>,
    to: Option<Text>,
    paths: Option<Vec<Text>>,
    search: Option<Text>,
    limit: Option<Amount>,
}

pub fn log(worktree: &Worktree, options: LogOptions, call: &Call) -> Result<Vec<LogEntry>> {
    let LogOptions { from, to, paths, search, limit } = options;
    let selection = Selection::within(&worktree.root, paths.as_deref())?;
    let limit = limit.map_or(DEFAULT_LOG_LIMIT, Amount::count);
    let is_unborn = to.is_none() && worktree.current_head(call)?.commit.is_none();
    // Before the first commit there is nothing to list, but `from` must still be a revision.
    let to = if is_unborn { from.clone() } else { to.or(Some("HEAD".into())) };
    to.map_or(Ok(Vec::new()), |to| worktree.log(&LogQuery { from, to, selection, search, limit }, call))
}

/// `None` if the revision has no file or symlink there.
pub fn read(worktree: &Worktree, revision: &Text, path: &Text, call: &Call) -> Result<Option<Vec<u8>>> {
    let path = repo_path::within(&worktree.root, path)?;
    let entry = worktree.tree_entries(revision, std::slice::from_ref(&path), call)?.pop();
    entry
        .filter(|entry| entry.mode.is_blob())
        .map(|entry| worktree.required_blob(&entry.id, &path, call))
        .transpose()
}

pub fn default_branch(worktree: &Worktree, call: &Call) -> Result<Option<DefaultBranch>> {
    worktree.default_branch(worktree.current_head(call)?.branch.as_ref(), call)
}
