//! What git has done in the submodules and nested repositories that a checkpoint holds. Blocks.

use std::path::PathBuf;

use crate::checkpoint::context::Context;
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::store::CheckpointRecord;
use crate::error::{Error, Result};
use crate::git::{Arrival, CommitId, Operation, ReflogMark, Repo, repository_at};
use crate::repo_path::RepoPathBuf;

/// Each one that is still there, with its git directory.
fn repositories<'m>(repo: &Repo, manifest: &'m Manifest) -> Result<Vec<(&'m RepoPathBuf, PathBuf)>> {
    let mut found = Vec::new();
    for (root, _) in manifest.scope.rules.nested.iter().filter(|(root, _)| root.is_safe()) {
        found.extend(repository_at(&root.on_disk(&repo.root))?.map(|git_dir| (root, git_dir)));
    }
    Ok(found)
}

pub fn mark_nested_reflogs(repo: &Repo, manifest: &Manifest) -> Result<Vec<(RepoPathBuf, ReflogMark)>> {
    let mark = |(root, git_dir): (&RepoPathBuf, PathBuf)| Some((root.clone(), repo.mark_reflog(&git_dir)?));
    Ok(repositories(repo, manifest)?.into_iter().filter_map(mark).collect())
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
    let mut found = Vec::new();
    for (root, git_dir) in repositories(top, manifest)? {
        let mark_in =
            |record: &CheckpointRecord| Some(record.nested_reflogs.iter().find(|(path, _)| path == root)?.1);
        if mark_in(record).is_none() || mark_in(record) == top.mark_reflog(&git_dir) {
            continue;
        }
        let read = |repo: Repo| {
            let reflog = repo.head_reflog();
            let place_of =
                |record: &CheckpointRecord| reflog.count_at(mark_in(record), record.created_seconds());
            let entries =
                reflog.0.get(place_of(record)..until.map_or(reflog.0.len(), place_of)).unwrap_or_default();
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
