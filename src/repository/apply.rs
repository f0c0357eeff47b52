//! `apply` on a repository. Blocks.

use serde::{Deserialize, Deserializer, Serialize};

use crate::apply::{Applier, FileUpdate, PatchHints, PatchPlan, StagedFiles, plan_patch, write_work_tree};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::engine::Engine;
use crate::error::Result;
use crate::git::wait_for_index;
use crate::patch::{self, FilePatch};
use crate::wire::{self, Reply};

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
    hints: PatchHints<'_>,
    patch: &[u8],
    options: &ApplyOptions,
    call: &Call,
) -> Result<Applied> {
    let call = &call.or_timeout(NETWORK_TIMEOUT);
    let mut patches = patch::parse(patch)?;
    if options.reverse == Some(true) {
        patches = patches.into_iter().rev().map(FilePatch::reversed).collect();
    }
    let applier = Applier::new(engine, &patches, hints, call)?;
    let writes = options.dry_run != Some(true);
    if options.to == Some(ApplyTo::Index) {
        return apply_to_index(engine, &applier, &patches, writes, call).map(Applied);
    }
    let plan = plan_patch(&applier, &patches, &applier.work_tree)?;
    let edited = match &plan {
        PatchPlan::Updates(updates) if writes && !updates.is_empty() => {
            write_work_tree(&applier.work_tree, updates)?
        }
        _ => None,
    };
    Ok(Applied(edited.map_or(plan, |path| PatchPlan::Conflict(vec![path]))))
}

fn apply_to_index(
    engine: &Engine,
    applier: &Applier<'_>,
    patches: &[FilePatch],
    writes: bool,
    call: &Call,
) -> Result<PatchPlan> {
    let repo = &*engine.repo;
    let git = repo.clone();
    loop {
        if writes && !wait_for_index(&repo.git_dir) {
            return Err(repo.index_lock_error());
        }
        let stamp = repo.index_stamp();
        let staged = StagedFiles::of_user(repo, &git, call)?;
        let plan = plan_patch(applier, patches, &staged)?;
        let (PatchPlan::Updates(updates), true) = (&plan, writes) else { return Ok(plan) };
        let entries =
            staged.store(updates.iter().map(|FileUpdate { path, after, .. }| (path, after.as_ref())))?;
        // Whatever another git has staged at these paths meanwhile must not be overwritten.
        let is_unchanged = wait_for_index(&repo.git_dir)
            && (repo.index_stamp() == stamp || staged.is_current_at(entries.iter().map(|(path, _)| path))?);
        if is_unchanged {
            let is_set = staged.set(&entries, &call.last_chance_to_stop()?)?;
            return if is_set { Ok(plan) } else { Err(repo.index_lock_error()) };
        }
    }
}
