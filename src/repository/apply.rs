//! `apply` on a repository. Blocks.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};

use crate::apply::{
    Applier, FileUpdate, PatchHints, PatchPlan, StagedFiles, leave_out_local_files, plan_patch,
};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{IndexEdit, Repo, Selection};
use crate::patch::{self, FilePatch};
use crate::repo_path::RepoPathBuf;
use crate::wire::{self, Reply};
use crate::write::{Refusal, Transaction, WriteError, WriteResult, WriteTurn};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyOptions {
    to: Option<ApplyTo>,
    reverse: Option<bool>,
    dry_run: Option<bool>,
}

impl ApplyOptions {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }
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

pub struct Applied {
    plan: PatchPlan,
    left_out: BTreeSet<RepoPathBuf>,
}

impl From<PatchPlan> for Applied {
    fn from(plan: PatchPlan) -> Self {
        Self { plan, left_out: BTreeSet::new() }
    }
}

impl Applied {
    pub fn reply(self) -> Reply {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Summary {
            kind: &'static str,
            #[serde(skip_serializing_if = "BTreeSet::is_empty")]
            left_out: BTreeSet<RepoPathBuf>,
        }
        let (kind, paths) = match self.plan {
            PatchPlan::Updates(updates) => {
                ("applied", updates.into_iter().map(|update| update.path).collect())
            }
            PatchPlan::Conflict(paths) => ("conflict", paths),
        };
        Reply::new(&Summary { kind, left_out: self.left_out }).extend(&["paths"], &paths)
    }
}

pub(super) fn read_patch(repo: &Repo, patch: &[u8], reverses: bool) -> Result<Vec<FilePatch>> {
    let mut patches = patch::parse(patch)?;
    if reverses {
        patches = patches.into_iter().rev().map(FilePatch::reversed).collect();
    }
    patch::strip_prefixes_by_files(&mut patches, |path| path.on_disk(&repo.root).symlink_metadata().is_ok());
    Ok(patches)
}

pub fn apply(
    engine: &Engine,
    hints: &PatchHints<'_>,
    patch: &[u8],
    options: &ApplyOptions,
    call: &Call,
) -> Result<Applied> {
    let repo = &*engine.repo;
    let patches = read_patch(repo, patch, options.reverse == Some(true))?;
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
        Ok(plan.into())
    };
    let apply = || {
        let writes = !options.is_dry_run() && !patches.is_empty();
        // The first turn makes a folder in the git directory, which a patch that does not fit must not leave behind.
        if !writes || WriteTurn::would_be_first(repo) {
            let tried = attempt(None)?;
            if !writes || matches!(tried.plan, PatchPlan::Conflict(_)) {
                return Ok(tried);
            }
        }
        attempt(Some(WriteTurn::take_blocking(repo, call)?))
    };
    match apply() {
        Err(WriteError::Refused(Refusal::Edited(paths))) => Ok(PatchPlan::Conflict(paths).into()),
        applied => applied.map_err(|error| error.into_error(repo)),
    }
}

fn apply_to_index(
    repo: &Repo,
    applier: &Applier<'_>,
    patches: &[FilePatch],
    mut transaction: Option<&mut Transaction<'_>>,
    call: &Call,
) -> WriteResult<Applied> {
    transaction.as_mut().map_or(Ok(()), |transaction| transaction.lock_index(call))?;
    let paths = patches.iter().flat_map(FilePatch::paths).cloned();
    let index = repo.index_covering(&Selection::exactly(paths), call)?;
    let mut outcome =
        Applied::from(plan_patch(applier, patches, &StagedFiles::of_index(&index, &repo.objects(call)))?);
    let PatchPlan::Updates(updates) = &mut outcome.plan else { return Ok(outcome) };
    // A patch of one file names that file exactly.
    if updates.len() > 1 {
        outcome.left_out = leave_out_local_files(updates, repo, &index, |_| false)?;
    }
    let Some(transaction) = transaction else { return Ok(outcome) };
    let objects = repo.object_writer(call)?;
    let mut edit = IndexEdit::default();
    for FileUpdate { path, after, .. } in &*updates {
        let blob = after.as_ref().map(|file| file.store(path, &objects)).transpose()?;
        edit.changes.insert(path.clone(), index.change_to(path, blob));
    }
    objects.flush()?;
    transaction.edit_index(edit);
    transaction.run(call).map(|()| outcome)
}
