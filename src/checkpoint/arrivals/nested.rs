//! What git has done in the submodules and nested repositories that a checkpoint holds. Blocks.
//!
//! A checkpoint records neither their HEADs nor their reflogs, so this goes by its time.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::checkpoint::context::Context;
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::store::CheckpointRecord;
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::git::{Arrival, CommitId, Operation, Repo, repository_at};
use crate::repo_path::RepoPathBuf;

/// Each one that is still there, with its git directory.
fn repositories<'m>(repo: &Repo, manifest: &'m Manifest) -> Result<Vec<(&'m RepoPathBuf, PathBuf)>> {
    let mut found = Vec::new();
    for (root, _) in manifest.scope.rules.nested.iter().filter(|(root, _)| root.is_safe()) {
        found.extend(repository_at(&root.on_disk(&repo.root))?.map(|git_dir| (root, git_dir)));
    }
    Ok(found)
}

/// Those in the middle of a merge or the like, whose next commit would drop the other side if their files went back.
pub fn busy_repositories(repo: &Repo, manifest: &Manifest) -> Result<Vec<RepoPathBuf>> {
    let is_busy =
        |git_dir: &PathBuf| Operation::from_files(git_dir).is_some_and(|open| open != Operation::Bisect);
    let busy = repositories(repo, manifest)?.into_iter().filter(|(_, git_dir)| is_busy(git_dir));
    Ok(busy.map(|(root, _)| root.clone()).collect())
}

/// What each has pulled or merged since the checkpoint, and before `until`.
pub fn nested_arrivals(
    context: &Context<'_>,
    (record, manifest): (&CheckpointRecord, &Manifest),
    until: Option<&CheckpointRecord>,
) -> Result<Vec<(RepoPathBuf, Repo, Vec<Arrival>)>> {
    let (top, call) = (context.repo(), context.call);
    let time_of = |record| context.locked.store.time_of(record);
    let seconds = |record| time_of(record).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut found = Vec::new();
    for (root, git_dir) in repositories(top, manifest)? {
        let mut logs = ["logs/HEAD", "reftable/tables.list"]
            .into_iter()
            .filter_map(|name| Stamp::of(&git_dir.join(name)));
        if !logs.any(|stamp| stamp.modified >= time_of(record)) {
            continue;
        }
        let read = |repo: Repo| {
            let reflog = repo.head_reflog();
            let stop = until.map_or(reflog.0.len(), |until| reflog.count_at(None, seconds(until) + 1));
            let entries = reflog.0.get(reflog.count_at(None, seconds(record))..stop).unwrap_or_default();
            let mut tips = entries.iter().flat_map(|entry| [entry.old, entry.new]).filter(|id| !id.is_null());
            let [had, has] = [tips.next(), tips.next_back()].map(|id| Vec::from_iter(id.map(CommitId::from)));
            let arrivals = repo.arrivals(entries, [&had, &has, &[]], call)?;
            Ok((root.clone(), repo, arrivals))
        };
        found.extend(Error::unless_broken(
            top.other(&root.on_disk(&top.root), &git_dir, call).and_then(read),
        )?);
    }
    Ok(found)
}
