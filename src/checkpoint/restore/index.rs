//! Puts back what was staged. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use super::plan::{KeptReason, RestorePlan};
use crate::call::Call;
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::checkpoint::staging::{self, StagedEntry, Staging};
use crate::checkpoint::store::read_staging;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Blob, ContentId, FlagChange, Repo, wait_for_index};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

pub struct IndexPlan {
    /// The entries that are there now, at the paths that change.
    pub before: Staging,
    after: Staging,
    /// The paths whose new entries need `--skip-worktree`, and those that need `--assume-unchanged`.
    skipping: Vec<RepoPathBuf>,
    assumed: Vec<RepoPathBuf>,
    /// The staged blobs that git has pruned since the checkpoint, each with one of its paths for error messages.
    lost: BTreeMap<ContentId, RepoPathBuf>,
}

/// The index of one checkpoint.
struct SavedIndex<'a> {
    loaded: &'a LoadedCheckpoint,
    staged: Staging,
    committed: Staging,
}

impl SavedIndex<'_> {
    fn at(&self, path: &RepoPath) -> &[StagedEntry] {
        self.staged.get(path).map_or_else(|| staging::at(&self.committed, path), Vec::as_slice)
    }

    fn paths(&self) -> impl Iterator<Item = &RepoPathBuf> {
        self.staged.keys().chain(self.committed.keys())
    }

    fn concerns(&self, path: &RepoPath) -> bool {
        self.loaded.manifest.scope.selection.contains(path) || self.staged.contains_key(path)
    }
}

/// Plans the index's changes. `None` for a folder with no index. An entry that must stay is added to what
/// `plan` keeps.
pub fn plan_index(
    context: &mut Context<'_>,
    target: &LoadedCheckpoint,
    until: Option<&LoadedCheckpoint>,
    selection: &Selection,
    plan: &mut RestorePlan,
) -> Result<Option<IndexPlan>> {
    let repo = context.repo();
    if !repo.has_repository && !context.scanner.is_in_repository() {
        return Ok(None);
    }
    let wanted = saved_index(context, target)?;
    let later = until.map(|until| saved_index(context, until)).transpose()?;
    let listed = repo.index_entries(context.call)?;
    let current = staging::whole(repo, &listed)?;

    let mut after = Staging::new();
    for path in wanted.paths().chain(current.keys()).collect::<BTreeSet<_>>() {
        let entries = wanted.at(path);
        let now = staging::at(&current, path);
        if entries == now || !selection.contains(path) || !wanted.concerns(path) || !path.is_safe() {
            continue;
        }
        if later.as_ref().is_some_and(|later| !later.concerns(path) || later.at(path) == entries) {
            continue;
        }
        if later.as_ref().is_some_and(|later| later.at(path) != now) {
            plan.kept.insert(path.clone(), KeptReason::ChangedSince);
        } else {
            after.insert(path.clone(), entries.to_vec());
        }
    }
    for path in in_the_way(&after, &current) {
        after.remove(&path);
        plan.kept.insert(path, KeptReason::Blocked);
    }

    let arriving =
        || after.iter().filter(|(_, entries)| matches!(entries[..], [StagedEntry { stage: 0, .. }]));
    let is_sparse = repo.config(context.call)?.is_true("core.sparsecheckout");
    let skips = |path: &&RepoPathBuf| match listed.get(*path) {
        Some(entry) => entry.skips_worktree && !plan.steps.contains_key(*path),
        None => is_sparse && target.manifest.recorded(path) == Some(PathState::Unknown),
    };
    let is_assumed = |path: &&RepoPathBuf| listed.get(*path).is_some_and(|entry| entry.is_assumed_unchanged);
    Ok(Some(IndexPlan {
        before: after.keys().map(|path| (path.clone(), staging::at(&current, path).to_vec())).collect(),
        skipping: arriving().map(|(path, _)| path).filter(skips).cloned().collect(),
        assumed: arriving().map(|(path, _)| path).filter(is_assumed).cloned().collect(),
        lost: lost_blobs(context, after.iter().filter(|(path, _)| wanted.staged.contains_key(*path)))?,
        after,
    }))
}

fn saved_index<'a>(context: &Context<'_>, loaded: &'a LoadedCheckpoint) -> Result<SavedIndex<'a>> {
    let record = &loaded.record;
    let staged = read_staging(context.locked.store, record)?;
    // A backup holds what its restore replaced, which may be no entry at all.
    if !context.repo().has_repository || (staged.is_none() && !record.is_backup) {
        let id = &record.checkpoint.id;
        let cause = "it is of a plain folder, or from an earlier release";
        let message = format!("Checkpoint {id} does not hold the index: {cause}. Leave out `index`.");
        return Err(Error::new(Code::Unsupported, message));
    }
    let committed = staging::committed(context.repo(), loaded.manifest.base.commit, context.call)?;
    Ok(SavedIndex { loaded, staged: staged.unwrap_or_default(), committed })
}

fn lost_blobs<'a>(
    context: &Context<'_>,
    entries: impl Iterator<Item = (&'a RepoPathBuf, &'a Vec<StagedEntry>)>,
) -> Result<BTreeMap<ContentId, RepoPathBuf>> {
    let mut blobs = BTreeMap::new();
    for (path, stages) in entries {
        blobs.extend(stages.iter().filter_map(StagedEntry::content).map(|id| (id, path.clone())));
    }
    let ids: Vec<_> = blobs.keys().map(|id| id.0).collect();
    let mut sizes = context.repo().objects(context.call).sizes(&ids)?.into_iter();
    blobs.retain(|_, _| sizes.next().flatten().is_none());
    Ok(blobs)
}

/// The new paths that lie above or under an entry which stays. Git would silently drop that entry.
fn in_the_way(after: &Staging, current: &Staging) -> Vec<RepoPathBuf> {
    let stays =
        |path: &RepoPath| current.contains_key(path) && after.get(path).is_none_or(|new| !new.is_empty());
    let is_blocked = |path: &RepoPathBuf| {
        let prefix = path.as_prefix();
        let following = current.range(prefix.clone()..).map(|(path, _)| &**path);
        following.take_while(|path| path.starts_with(&prefix)).chain(path.ancestors()).any(stays)
    };
    after
        .iter()
        .filter(|(path, new)| !new.is_empty() && is_blocked(path))
        .map(|(path, _)| path.clone())
        .collect()
}

impl IndexPlan {
    pub fn lost_blobs(&self) -> impl Iterator<Item = ContentId> {
        self.lost.keys().copied()
    }

    /// Does all that can fail before a file is touched: waits for the lock, and gives git its blobs back.
    pub fn prepare(
        &self,
        repo: &Repo,
        contents: &ContentReader<'_>,
        checkpoint: &str,
        call: &Call,
    ) -> Result<()> {
        if !self.after.is_empty() && !wait_for_index(&repo.git_dir) {
            return Err(repo.index_lock_error());
        }
        if self.lost.is_empty() {
            return Ok(());
        }
        let directory = repo.scratch.directory()?;
        let mut files = Vec::new();
        for (id, path) in &self.lost {
            let file = directory.path().join(id.to_string());
            contents.copy(*id, File::create(&file).during("write", &file)?, checkpoint, path)?;
            files.push(file);
        }
        repo.store_files(&files, call).map(drop)
    }

    /// Changes the index. This comes after the files are written, since `git add -N` needs them.
    pub fn apply(&self, repo: &Repo, call: &Call) -> Result<()> {
        if self.after.is_empty() {
            return Ok(());
        }
        let git = repo.clone();
        let change =
            |step| repo.change_index(step, call)?.then_some(()).ok_or_else(|| repo.index_lock_error());
        let removal = Blob::none(repo.hash_kind()?);
        let mut entries = Vec::new();
        let mut intended = Vec::new();
        for (path, stages) in &self.after {
            entries.push((path, removal, 0));
            for entry in stages {
                if !entry.is_intent_to_add {
                    entries.push((path, entry.blob(), entry.stage));
                } else if path.on_disk(&repo.root).symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                    intended.push(path);
                }
            }
        }
        change(git.set_stages(entries, call)?)?;
        if !intended.is_empty() {
            change(git.intend_to_add(&intended, call)?)?;
        }
        for (flag, paths) in
            [(FlagChange::SkipWorktree, &self.skipping), (FlagChange::AssumeUnchanged, &self.assumed)]
        {
            let is_entry = |path: &&RepoPathBuf| !self.after[*path][0].is_intent_to_add;
            let paths: Vec<_> = paths.iter().filter(is_entry).collect();
            if !paths.is_empty() {
                change(git.set_flag(flag, &paths, call)?)?;
            }
        }
        repo.guard_update(git.refresh(call)?, call)?.output_once_unlocked(&repo.git_dir).map(drop)
    }
}
