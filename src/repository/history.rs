//! A repository's commits, and the files that they hold. Everything here blocks.

use serde::Deserialize;

use crate::call::Call;
use crate::error::Result;
use crate::git::{LogEntry, LogQuery, Repo};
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

pub fn log(repo: &Repo, options: LogOptions, call: &Call) -> Result<Vec<LogEntry>> {
    let LogOptions { from, to, paths, search, limit } = options;
    let selection = Selection::within(&repo.root, paths.as_deref())?;
    let limit = limit.map_or(DEFAULT_LOG_LIMIT, Amount::count);
    let to = if to.is_some() { to } else { repo.current_head(call)?.commit.map(Text::from) };
    // Before the first commit there is nothing to list, but `from` must still be a revision.
    let to = to.or_else(|| from.clone());
    to.map_or(Ok(Vec::new()), |to| repo.log(&LogQuery { from, to, selection, search, limit }, call))
}

/// `None` if the revision has no file or symlink there.
pub fn read(repo: &Repo, revision: &Text, path: &Text, call: &Call) -> Result<Option<Vec<u8>>> {
    repo.read_at(revision, &repo_path::within(&repo.root, path)?, call)
}
