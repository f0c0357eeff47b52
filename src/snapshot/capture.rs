//! Gathers what the filter needs: one status, and the sizes that it asks for.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::filter;
use super::options::{FilterDefaults, SnapshotOptions};
use super::types::{Filtered, IndexLookup, NameRule, SkipReason, Skipped, UntrackedKind, UntrackedPath};
use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::{self, FileSet, Head, Index, Repo};
use crate::local::LocalFiles;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, Kind, Selection, Status};
use crate::text::Text;
use crate::wire::Reply;

const FILES_PER_THREAD: usize = 256;

#[derive(Serialize)]
pub struct Snapshot {
    pub head: Head,
    #[serde(skip)]
    pub tracked_paths: Vec<RepoPathBuf>,
    #[serde(skip)]
    pub untracked: Filtered,
    pub warnings: Vec<Text>,
}

impl Snapshot {
    pub fn reply(&self) -> Reply {
        let Filtered { kept, skipped } = &self.untracked;
        let reply = Reply::new(self)
            .extend(&["trackedPaths"], &self.tracked_paths)
            .extend(&["untrackedFiles"], kept)
            .extend(&["skipped"], skipped);
        let large =
            skipped.iter().enumerate().filter(|(_, skipped)| skipped.reason == SkipReason::LargeDirectory);
        large.fold(reply, |reply, (at, skipped)| reply.extend(&("skipped", at, "files"), &skipped.files))
    }
}

/// Filters a `status`, which must have been asked for with the options' `status_options`.
pub async fn capture(
    repo: &Arc<Repo>,
    options: &SnapshotOptions,
    status: impl Future<Output = Result<Status>>,
    call: &Call,
) -> Result<Snapshot> {
    let limits = options.limits(FilterDefaults::SNAPSHOT)?;
    let mut untracked = forced(repo, options, call).await?;
    let Status { head, mut entries, warnings, .. } = status.await?;
    let repo = repo.clone();
    call.reading(move |call| {
        let forced: HashSet<_> = untracked.iter().map(|file| file.path.clone()).collect();
        let has_new = entries.iter().any(Entry::is_new);
        let tracked = has_new.then(|| repo.index_covering(&Selection::exactly([]), call)).transpose()?;
        let mut local = tracked.as_ref().map(|index| LocalFiles::new(&repo, index)).transpose()?;
        if let Some(local) = &mut local {
            untracked.extend(take_out_local(&mut entries, local, limits.names_skip, call)?);
        }
        let (tracked_paths, mut listed) = split_status(entries, &warnings);
        untracked.append(&mut listed);
        let index = LazyCell::new(|| repo.index());
        let size = |path: &RepoPath| disk::readable_size(&path.on_disk(&repo.root));
        let mut untracked =
            filter::apply_rules(untracked, &limits, &index).within_budget(&limits, &index, size);
        if let Some(local) = &local {
            skip_secret_contents(&mut untracked, local, &forced, call)?;
        }
        Ok(Snapshot { head, tracked_paths, untracked, warnings })
    })
    .await
}

/// Goes by names, except for a file that `git add -N` has named, which no later rule sees.
fn take_out_local(
    entries: &mut Vec<Entry>,
    local: &mut LocalFiles<'_>,
    names: NameRule,
    call: &Call,
) -> Result<Vec<UntrackedPath>> {
    let mut taken = Vec::new();
    entries.retain(|entry| {
        let path = &*entry.path;
        if !entry.is_new() || path.ends_with(b"/") || call.check().is_err() {
            return true;
        }
        let folder = if names == NameRule::UntrackedFolders { local.dependency_folder(path) } else { None };
        let is_judged_now = !matches!(entry.kind, Kind::Untracked) || local.has_secret_path(path);
        let holder = folder.or_else(|| (is_judged_now && local.is_secret(path)).then_some(path));
        taken.extend(holder.map(|path| UntrackedPath { path: path.into(), kind: UntrackedKind::Local }));
        holder.is_none()
    });
    call.check().map(|()| taken)
}

/// This rule comes last, so that only the files which would be kept are read.
fn skip_secret_contents(
    Filtered { kept, skipped }: &mut Filtered,
    local: &LocalFiles<'_>,
    forced: &HashSet<RepoPathBuf>,
    call: &Call,
) -> Result<()> {
    let are_secret = disk::in_parallel(kept, FILES_PER_THREAD, |batch| {
        call.check()?;
        Ok(batch.iter().map(|path| !forced.contains(path) && local.is_secret(path)).collect())
    })?;
    let mut are_secret = are_secret.into_iter();
    let secrets = kept.extract_if(.., |_| are_secret.next() == Some(true));
    skipped.extend(secrets.map(|path| Skipped::new(&path, SkipReason::IgnoredName, None)));
    skipped.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(())
}

/// A status's tracked paths, sorted, and what the filter must judge.
pub fn split_status(entries: Vec<Entry>, warnings: &[Text]) -> (Vec<RepoPathBuf>, Vec<UntrackedPath>) {
    let mut tracked_paths = Vec::new();
    let mut untracked: Vec<_> = warnings.iter().filter_map(unreadable_directory).collect();
    for entry in entries {
        match entry.kind {
            Kind::Untracked => untracked.push(classify(entry.path, UntrackedKind::File)),
            _ => tracked_paths.push(entry.path),
        }
    }
    tracked_paths.sort();
    (tracked_paths, untracked)
}

/// The untracked files that `forceInclude` names, ignored ones too.
async fn forced(repo: &Arc<Repo>, options: &SnapshotOptions, call: &Call) -> Result<Vec<UntrackedPath>> {
    let Some(paths) = options.force_include.clone() else { return Ok(Vec::new()) };
    let asked_for = Selection::of(repo, options.paths.clone(), call).await?;
    let forced = Selection::of(repo, Some(paths), call).await?;
    let repo = repo.clone();
    let found =
        call.reading(move |call| repo.list_files(FileSet::UntrackedAndIgnored, &forced, call)).await?;
    Ok(found
        .into_iter()
        .filter(|path| asked_for.contains(path))
        .map(|path| classify(path, UntrackedKind::ForcedFile))
        .collect())
}

/// When git lists every file, the only directories that it lists are repositories.
fn classify(path: RepoPathBuf, as_file: UntrackedKind) -> UntrackedPath {
    UntrackedPath { kind: if path.ends_with(b"/") { UntrackedKind::NestedRepository } else { as_file }, path }
}

fn unreadable_directory(warning: &Text) -> Option<UntrackedPath> {
    let directory = git::unreadable_directory(warning)?;
    Some(UntrackedPath { path: directory.as_prefix(), kind: UntrackedKind::UnreadableDirectory })
}

impl<F: FnOnce() -> Option<Arc<Index>>> IndexLookup for LazyCell<Option<Arc<Index>>, F> {
    fn holds_tracked_files(&self, directory: &RepoPath) -> bool {
        self.as_ref().is_some_and(|index| !index.under(directory).is_empty())
    }
}
