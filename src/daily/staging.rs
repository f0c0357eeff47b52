//! `stage` and `unstage`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::context::Context;
use crate::commit::Committer;
use crate::error::Result;
use crate::git::{Blob, Mode, Selection};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::repo_path::RepoPathBuf;
use crate::status::IgnoreSubmodules;
use crate::text::Text;

#[derive(Deserialize)]
pub struct Paths {
    paths: Vec<Text>,
}

impl Paths {
    pub(super) fn selection(&self, context: Context<'_>) -> Result<Selection> {
        Selection::within(&context.repo.root, Some(&self.paths))
    }
}

pub fn stage(context: Context<'_>, paths: &Paths) -> StepResult<Outcome> {
    let selection = &paths.selection(context)?;
    let mut committer = Committer::begin(context.engine, context.call)?;
    let found = committer.read_disk(selection, &Selection::exactly([]), IgnoreSubmodules::Dirty)?;
    committer.check_known(selection, &found)?;
    committer.take_whole(found.entries)?;
    let links = committer.links_to_nowhere()?;
    if !links.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::NestedRepository, links));
    }
    let left_out = committer.left_out();
    committer.stage_only()?;
    Ok(Outcome::Done { backup: None, warnings: found.warnings, left_out })
}

pub fn unstage(context: Context<'_>, paths: &Paths) -> StepResult<Outcome> {
    let selection = &paths.selection(context)?;
    let mut committer = Committer::begin(context.engine, context.call)?;
    let wanted = in_head(context, staged_paths(context, selection)?)?;
    committer.take_whole(wanted.into_iter().map(|(path, blob)| (path, blob.into())).collect())?;
    committer.stage_only()?;
    Ok(Outcome::DONE)
}

/// The selected paths at which the index differs from HEAD, conflicts and `git add -N` included.
pub(super) fn staged_paths(context: Context<'_>, selection: &Selection) -> Result<Vec<RepoPathBuf>> {
    let Context { engine, repo, call, .. } = context;
    let index = repo.index_covering(&Selection::exactly([]), call)?;
    let named = selection
        .paths()
        .flat_map(|path| index.entries(index.at(path)).chain(index.entries(index.under(path))));
    let special =
        named.filter(|entry| entry.stage() > 0 || entry.is_intent_to_add()).map(|entry| entry.path.into());
    let staged = engine.staged_changes(call)?.1.into_iter().map(|change| change.path);
    Ok(staged.filter(|path| selection.contains(path)).chain(special).collect())
}

/// What HEAD has at each path.
pub(super) fn in_head(
    context: Context<'_>,
    paths: Vec<RepoPathBuf>,
) -> Result<BTreeMap<RepoPathBuf, Option<Blob>>> {
    let Context { repo, call, .. } = context;
    let mut committed: BTreeMap<_, _> = paths.iter().map(|path| (path.clone(), None)).collect();
    if let Some(head) = repo.current_head(call)?.commit.filter(|_| !paths.is_empty()) {
        for entry in repo.list_tree(head, &Selection::exactly(paths), call)? {
            if let Some(blob) = committed.get_mut(&entry.path).filter(|_| entry.mode != Mode::TREE) {
                *blob = Some(Blob { mode: entry.mode, id: entry.id });
            }
        }
    }
    Ok(committed)
}
