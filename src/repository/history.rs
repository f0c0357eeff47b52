//! A repository's commits, and the files that they hold. Everything here blocks.

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::{CommitId, ContentId, EntryValue, LogEntry, LogQuery, Repo};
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    ahead: u64,
    behind: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge_base: Option<CommitId>,
}

pub fn compare(repo: &Repo, [ours, theirs]: [&Text; 2], call: &Call) -> Result<Comparison> {
    let [ours, theirs] = [&repo.required_commit(ours, call)?, &repo.required_commit(theirs, call)?];
    let (counts, base) =
        disk::both(|| repo.ahead_and_behind([ours, theirs], call), || repo.merge_base(ours, theirs, call));
    let [ahead, behind] = counts?;
    Ok(Comparison { ahead, behind, merge_base: base? })
}

/// A side of a conflict, as its stage in the index.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Side {
    Base = 1,
    Ours,
    Theirs,
}

#[derive(Deserialize)]
pub struct StagedFile {
    path: Text,
    side: Option<Side>,
}

/// `None` if the index has no file or symlink there, at that stage.
pub fn read_staged(
    repo: &Repo,
    StagedFile { path, side }: &StagedFile,
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let path = repo_path::within(&repo.root, path)?;
    let entries = repo.index_covering(&Selection::exactly([path.clone()]), call)?.values_at(&path);
    let entry = entries.into_iter().find(|entry| entry.stage == side.map_or(0, |side| side as u8));
    let read = |id: ContentId| repo.shown_objects(call)?.required_blob(&id.0, &path);
    entry.and_then(EntryValue::content).map(read).transpose()
}
