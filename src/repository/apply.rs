//! `apply` on a repository. Blocks.

use serde::{Deserialize, Deserializer, Serialize};

use crate::apply::{Applier, FileUpdate, PatchHints, PatchPlan, StagedFiles, plan_patch};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{IndexEdit, Repo, Selection};
use crate::patch::{self, FilePatch};
use crate::wire::{self, Reply};
use crate::write::{Refusal, Transaction, WriteError, WriteResult, WriteTurn};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyOptions {
    to: Option<ApplyTo>,
    reverse: Option<bool>,
    dry_run: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ApplyTo {
    WorkTree,
    Index,
}

impl<'de> Deserialize<'de> for ApplyTo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(deserializer, &[(r#""worktree""#, Self::WorkTree), (r#""index""#, Self::Index)])
    }
}

pub struct Applied(PatchPlan);

impl Applied {
    pub fn reply(self) -> Reply {
        #[derive(Serialize)]
        struct Summary {
            kind: &'static str,
        }
        let (kind, paths) = match self.0 {
            PatchPlan::Updates(updates) => {
                ("applied", updates.into_iter().map(|update| update.path).collect())
            }
            PatchPlan::Conflict(paths) => ("conflict", paths),
        };
        Reply::new(&Summary { kind }).extend(&["paths"], &paths)
    }
}

pub fn apply(
    engine: &Engine,
    hints: &PatchHints<'_>,
    patch: &[u8],
    options: &ApplyOptions,
    call: &Call,
) -> Result<Applied> {
    let repo = &*engine.repo;
    let mut patches = patch::parse(patch)?;
    if options.reverse == Some(true) {
        patches = patches.into_iter().rev().map(FilePatch::reversed).collect();
    }
    let attempt = |turn: Option<WriteTurn>| {
        let call = &call.or_timeout(NETWORK_TIMEOUT);
        let mut transaction = turn.map(|turn| Transaction::begin(repo, turn, call)).transpose()?;
        let applier = Applier::new(engine, &patches, hints.clone(), call)?;
        if options.to == Some(ApplyTo::Index) {
            return apply_to_index(repo, &applier, &patches, transaction.as_mut(), call);
        }
        let plan = plan_patch(&applier, &patches, &applier.work_tree)?;
        if let (PatchPlan::Updates(updates), Some(transaction)) = (&plan, &mut transaction) {
            applier.work_tree.write(updates, transaction)?;
        }
        Ok(plan)
    };
    let apply = || {
        let writes = options.dry_run != Some(true) && !patches.is_empty();
        // The first turn makes a folder in the git directory, which a patch that does not fit must not leave behind.
        if !writes || WriteTurn::would_be_first(repo) {
            let plan = attempt(None)?;
            if !writes || matches!(plan, PatchPlan::Conflict(_)) {
                return Ok(plan);
            }
        }
        attempt(Some(WriteTurn::take_blocking(repo, call)?))
    };
    match apply() {
        Err(WriteError::Refused(Refusal::Edited(paths))) => Ok(Applied(PatchPlan::Conflict(paths))),
        applied => applied.map(Applied).map_err(|error| error.into_error(repo)),
    }
}

fn apply_to_index(
    repo: &Repo,
    applier: &Applier<'_>,
    patches: &[FilePatch],
    mut transaction: Option<&mut Transaction<'_>>,
    call: &Call,
) -> WriteResult<PatchPlan> {
    transaction.as_mut().map_or(Ok(()), |transaction| transaction.lock_index(call))?;
    let paths = patches.iter().flat_map(FilePatch::paths).cloned();
    let index = repo.index_covering(&Selection::exactly(paths), call)?;
    let plan = plan_patch(applier, patches, &StagedFiles::of_index(&index, &repo.objects(call)))?;
    let (PatchPlan::Updates(updates), Some(transaction)) = (&plan, transaction) else { return Ok(plan) };
    let objects = repo.object_writer(call)?;
    let mut edit = IndexEdit::default();
    for FileUpdate { path, after, .. } in updates {
        let blob = after.as_ref().map(|file| file.store(path, &objects)).transpose()?;
        edit.changes.insert(path.clone(), index.change_to(path, blob));
    }
    objects.flush()?;
    transaction.edit_index(edit);
    transaction.run(call).map(|()| plan)
}
