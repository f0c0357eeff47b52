//! Puts back what was staged. Blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::{KeptReason, RestorePlan};
use crate::call::Call;
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::checkpoint::staging::{self, Staging};
use crate::checkpoint::store::read_staging;
use crate::error::{Code, Error, Result};
use crate::git::{ContentId, EntryChange, EntryValue, IndexEdit, Mode, Repo};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

pub struct IndexPlan {
    pub edit: IndexEdit,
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
    fn at(&self, path: &RepoPath) -> &[EntryValue] {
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
    let index = repo.whole_index(context.call)?;
    let config = repo.config(context.call)?;
    let current = staging::entries_of(&index, |_| true);
    let mut edit = IndexEdit::default();
    for path in wanted.paths().chain(current.keys()).collect::<BTreeSet<_>>() {
        let entries = wanted.at(path);
        let present = staging::at(&current, path);
        if entries == present || !selection.contains(path) || !wanted.concerns(path) || !path.is_safe() {
            continue;
        }
        if later.as_ref().is_some_and(|later| !later.concerns(path) || later.at(path) == entries) {
            continue;
        }
        if later.as_ref().is_some_and(|later| later.at(path) != present) {
            plan.kept.insert(path.clone(), KeptReason::ChangedSince);
            continue;
        }
        let old = index.values_at(path);
        let skips_worktree = match old.first() {
            Some(entry) => entry.skips_worktree && !plan.steps.contains_key(path),
            None => {
                config.is_true("core.sparsecheckout")
                    && target.manifest.recorded(path) == Some(PathState::Unknown)
            }
        };
        let is_assumed_unchanged = old.iter().any(|entry| entry.is_assumed_unchanged);
        let new = match *entries {
            [merged @ EntryValue { stage: 0, is_intent_to_add: false, .. }] => {
                vec![EntryValue { skips_worktree, is_assumed_unchanged, ..merged }]
            }
            _ => entries.to_vec(),
        };
        edit.changes.insert(path.clone(), EntryChange { old, new, file: None });
    }
    plan.kept.extend(edit.drop_impossible(&index, &config).into_iter().map(|(path, why)| (path, why.into())));
    let staged = edit.changes.iter().filter(|(path, _)| wanted.staged.contains_key(*path));
    Ok(Some(IndexPlan { lost: lost_blobs(context, staged.map(|(path, change)| (path, &change.new)))?, edit }))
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
    entries: impl Iterator<Item = (&'a RepoPathBuf, &'a Vec<EntryValue>)>,
) -> Result<BTreeMap<ContentId, RepoPathBuf>> {
    let mut blobs = BTreeMap::new();
    for (path, stages) in entries {
        blobs.extend(stages.iter().filter_map(|stage| stage.content()).map(|id| (id, path.clone())));
    }
    let ids: Vec<_> = blobs.keys().map(|id| id.0).collect();
    let mut sizes = context.repo().objects(context.call).sizes(&ids)?.into_iter();
    blobs.retain(|_, _| sizes.next().flatten().is_none());
    Ok(blobs)
}

impl IndexPlan {
    pub fn lost_blobs(&self) -> impl Iterator<Item = ContentId> {
        self.lost.keys().copied()
    }

    /// The entries that are there now, at the paths that change.
    pub fn replaced(&self) -> Staging {
        let revealed = |change: &EntryChange| change.old.iter().map(|entry| entry.revealed()).collect();
        self.edit.changes.iter().map(|(path, change)| (path.clone(), revealed(change))).collect()
    }

    /// Gives git back the blobs that it has pruned.
    pub fn store_lost_blobs(
        &self,
        repo: &Repo,
        contents: &ContentReader<'_>,
        checkpoint: &str,
        call: &Call,
    ) -> Result<()> {
        let objects = repo.object_writer(call)?;
        for (id, path) in &self.lost {
            objects.blob(Mode::FILE, &contents.read(*id, checkpoint, path)?)?;
        }
        objects.flush()
    }
}
