//! Puts back what was staged. Blocks.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::{KeptReason, RestorePlan};
use crate::call::Call;
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::{Context, LoadedCheckpoint};
use crate::checkpoint::manifest::Manifest;
use crate::checkpoint::scan::Scan;
use crate::checkpoint::staging::{self, Staging};
use crate::checkpoint::store::read_staging;
use crate::error::{Code, Error, Result};
use crate::git::{CommitId, ContentId, EntryChange, EntryValue, IndexEdit, Mode, Repo};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;
use crate::write::HeadMove;

pub struct IndexPlan {
    pub edit: IndexEdit,
    /// The staged blobs that git has pruned since the checkpoint, each with one of its paths for error messages.
    lost: BTreeMap<ContentId, RepoPathBuf>,
}

pub struct IndexRequest<'a> {
    /// The caller's `index`.
    pub is_asked: Option<bool>,
    pub target: &'a LoadedCheckpoint,
    pub until: Option<&'a LoadedCheckpoint>,
    pub now: &'a Scan,
    pub head_move: &'a HeadMove,
    pub brought: &'a BTreeSet<RepoPathBuf>,
    pub selection: &'a Selection,
}

/// The index of one checkpoint, at the paths that may change.
struct SavedIndex<'a> {
    manifest: &'a Manifest,
    staged: Staging,
    committed: Staging,
}

impl SavedIndex<'_> {
    /// `None` where the checkpoint does not say.
    fn at(&self, path: &RepoPath) -> Option<&[EntryValue]> {
        let committed =
            || self.manifest.scope.selection.contains(path).then(|| staging::at(&self.committed, path));
        self.staged.get(path).map(Vec::as_slice).or_else(committed)
    }
}

/// Plans the index's changes. `None` if it is to stay as it is. An entry that must stay is added to what `plan` keeps.
pub fn plan_index(
    context: &Context<'_>,
    request: &IndexRequest<'_>,
    plan: &mut RestorePlan,
) -> Result<Option<IndexPlan>> {
    let IndexRequest { target, until, now, head_move, selection, .. } = *request;
    let (repo, call) = (context.repo(), context.call);
    let staged = staging_to_restore(context, request)?;
    if staged.is_none() && head_move.from.commit == head_move.to.commit && head_move.ends.is_none() {
        return Ok(None);
    }
    let then = target.manifest.base.commit.filter(|_| staged.is_some());
    let mut paths: BTreeSet<_> = staged.iter().chain(&now.staging).flat_map(Staging::keys).cloned().collect();
    let compares_bases = staged.is_some() && request.is_asked == Some(true) && !target.record.is_backup;
    for commit in [head_move.from.commit].into_iter().chain(compares_bases.then_some(then)) {
        let commits = [commit, head_move.to.commit].map(|commit| commit.map(CommitId::from));
        paths.extend(
            repo.commit_changes(commits.each_ref().map(Option::as_ref), call)?
                .into_iter()
                .map(|change| change.path),
        );
    }
    paths.retain(|path| selection.contains(path) && path.is_safe());
    if paths.is_empty() {
        return Ok(staged.map(|_| IndexPlan { edit: IndexEdit::default(), lost: BTreeMap::new() }));
    }
    let candidates = Selection::exactly(paths.iter().cloned());
    let committed = |commit| staging::committed(repo, commit, &candidates, call);
    let arriving = committed(head_move.to.commit)?;
    let committed =
        |commit| if commit == head_move.to.commit { Ok(arriving.clone()) } else { committed(commit) };
    let leaving = committed(head_move.from.commit)?;
    let saved = |manifest, staged| {
        Ok::<_, Error>(SavedIndex { manifest, staged, committed: committed(Manifest::commit(manifest))? })
    };
    let earlier = staged.map(|staged| saved(&target.manifest, staged)).transpose()?;
    let later = until.map(|until| read_staging(context.locked.store, &until.record)).transpose()?.flatten();
    let later = until.zip(later).map(|(until, staged)| saved(&until.manifest, staged)).transpose()?;
    let index = repo.index_covering(&candidates, call)?;
    let config = repo.config(call)?;
    let mut edit = IndexEdit::default();
    for path in paths {
        let old = index.values_at(&path);
        let present: Vec<_> = old.iter().map(|entry| entry.revealed()).collect();
        let [left, arrived] = [&leaving, &arriving].map(|committed| staging::at(committed, &path));
        let restored = earlier.as_ref().and_then(|earlier| rebased(earlier, &path, arrived, request));
        // As in a switch, what is staged is carried along.
        let carried = if head_move.ends.is_some() || present == left { arrived } else { &present };
        let entries = match (restored, earlier.as_ref().zip(later.as_ref())) {
            (Some(restored), Some((earlier, later))) if later.at(&path) != Some(&present) => {
                let is_the_turns = later
                    .at(&path)
                    .is_some_and(|later| Some(later) != earlier.at(&path) && later != restored);
                plan.kept.extend(
                    (is_the_turns && present != restored).then(|| (path.clone(), KeptReason::ChangedSince)),
                );
                if present == left { arrived } else { &present }
            }
            (restored, _) => restored.unwrap_or(carried),
        };
        let was_staged = earlier.as_ref().and_then(|earlier| earlier.staged.get(&path));
        if was_staged.is_some_and(|staged| staged != entries)
            && request.brought.contains(&path)
            && entries == arrived
        {
            plan.kept.entry(path.clone()).or_insert(KeptReason::ChangedSince);
        }
        // A file that keeps its conflict markers must still show as a conflict.
        let keeps_conflict = plan.kept.contains_key(&path)
            && head_move.ends.is_none()
            && present.iter().any(|entry| entry.stage > 0);
        if entries == present || keeps_conflict {
            continue;
        }
        let skips_worktree = match old.first() {
            Some(entry) => entry.skips_worktree && !plan.steps.contains_key(&path),
            None => {
                config.is_true("core.sparsecheckout")
                    && target.manifest.recorded(&path) == Some(PathState::Unknown)
            }
        };
        let is_assumed_unchanged = old.iter().any(|entry| entry.is_assumed_unchanged);
        let new = match *entries {
            [merged @ EntryValue { stage: 0, is_intent_to_add: false, .. }] => {
                vec![EntryValue { skips_worktree, is_assumed_unchanged, ..merged }]
            }
            _ => entries.to_vec(),
        };
        edit.changes.insert(path, EntryChange { old, new, file: None });
    }
    let is_staged =
        |path: &RepoPath| earlier.as_ref().is_some_and(|earlier| earlier.staged.contains_key(path));
    let staged = edit.changes.iter().filter(|(path, _)| is_staged(path));
    let mut lost = lost_blobs(context, staged.map(|(path, change)| (path, &change.new)))?;
    // A large blob was left to git, which may have pruned it.
    let gone: BTreeSet<_> = lost
        .extract_if(.., |id, _| context.locked.store.object_size(*id).is_none())
        .map(|(id, _)| id)
        .collect();
    let is_gone = |entry: &EntryValue| entry.content().is_some_and(|id| gone.contains(&id));
    let unrestorable = edit.changes.extract_if(.., |_, change| change.new.iter().any(is_gone));
    plan.kept.extend(unrestorable.map(|(path, _)| (path, KeptReason::NotCaptured)));
    plan.kept.extend(edit.drop_impossible(&index, &config).into_iter().map(|(path, why)| (path, why.into())));
    Ok(Some(IndexPlan { edit, lost }))
}

/// What was staged at the checkpoint, if that is to come back.
fn staging_to_restore(context: &Context<'_>, request: &IndexRequest<'_>) -> Result<Option<Staging>> {
    let IndexRequest { is_asked, target, until, now, head_move, .. } = *request;
    let record = &target.record;
    // A backup holds what its restore replaced, which may be no entry at all.
    let lacks_index = |loaded: &&LoadedCheckpoint| {
        !context.repo().has_repository || (loaded.record.index.is_none() && !loaded.record.is_backup)
    };
    if let Some(lacking) = [Some(target), until].into_iter().flatten().find(lacks_index) {
        if is_asked == Some(true) && (context.repo().has_repository || context.scanner.is_in_repository()) {
            let id = &lacking.record.checkpoint.id;
            let cause = "it is of a plain folder, or from an earlier release";
            let message = format!("Checkpoint {id} does not hold the index: {cause}. Leave out `index`.");
            return Err(Error::new(Code::Unsupported, message));
        }
        return Ok(None);
    }
    // An operation that stays open needs its entries: without them its commit would drop the other side's work.
    let open = now.operation.as_ref().filter(|_| head_move.ends.is_none());
    let is_at_its_commit = head_move.to.commit == record.checkpoint.head.commit;
    let fits = match open {
        Some(_) => is_at_its_commit && open == record.operation.as_ref(),
        None => is_at_its_commit || !record.is_backup,
    };
    if is_asked.unwrap_or(fits) { read_staging(context.locked.store, record) } else { Ok(None) }
}

/// The checkpoint's entries, unless HEAD ends up with another version than the one that they were staged against.
fn rebased<'a>(
    saved: &'a SavedIndex<'_>,
    path: &RepoPath,
    arrived: &'a [EntryValue],
    request: &IndexRequest<'_>,
) -> Option<&'a [EntryValue]> {
    let entries = saved.at(path)?;
    let is_exact = request.target.record.is_backup
        || saved.manifest.commit() == request.head_move.to.commit
        || (request.is_asked == Some(true) && !request.brought.contains(path));
    let still_applies =
        staging::at(&saved.committed, path) == arrived && entries.iter().all(|entry| entry.stage == 0);
    Some(if is_exact || still_applies { entries } else { arrived })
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
