//! `apply` on a repository. Blocks.

use serde::{Deserialize, Deserializer, Serialize};

use super::Repository;
use crate::apply::{Applier, Plan, SavedFiles, StagedFiles, Step};
use crate::call::{Call, NETWORK_TIMEOUT, lock};
use crate::error::Result;
use crate::git::wait_for_index;
use crate::patch::{self, FilePatch};
use crate::wire::{self, Reply};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyOptions {
    to: Option<Place>,
    reverse: Option<bool>,
    dry_run: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    WorkTree,
    Index,
}

impl<'de> Deserialize<'de> for Place {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(deserializer, &[(r#""worktree""#, Self::WorkTree), (r#""index""#, Self::Index)])
    }
}

pub struct Applied(Plan);

impl Applied {
    pub fn reply(self) -> Reply {
        #[derive(Serialize)]
        struct Summary {
            kind: &'static str,
        }
        let (kind, paths) = match self.0 {
            Plan::Steps(steps) => ("applied", steps.into_iter().map(|step| step.path).collect()),
            Plan::Conflict(paths) => ("conflict", paths),
        };
        Reply::new(&Summary { kind }).extend(&["paths"], &paths)
    }
}

impl Repository {
    pub fn apply(&self, patch: &[u8], options: &ApplyOptions, call: &Call) -> Result<Applied> {
        let call = &call.or_timeout(NETWORK_TIMEOUT);
        let mut patches = patch::parse(patch)?;
        if options.reverse == Some(true) {
            patches = patches.into_iter().rev().map(FilePatch::reversed).collect();
        }
        let applier = self.applier(&patches, call)?;
        let writes = options.dry_run != Some(true);
        if options.to == Some(Place::Index) {
            return self.apply_to_index(&applier, &patches, writes, call).map(Applied);
        }
        let plan = applier.plan(&patches, &applier.work_tree)?;
        let edited = match &plan {
            Plan::Steps(steps) if writes && !steps.is_empty() => applier.work_tree.write(steps)?,
            _ => None,
        };
        Ok(Applied(edited.map_or(plan, |path| Plan::Conflict(vec![path]))))
    }

    pub(super) fn applier<'a>(&'a self, patches: &[FilePatch], call: &'a Call) -> Result<Applier<'a>> {
        let saved = SavedFiles::new(lock(&self.checkpoint_contents).iter().cloned().collect());
        Applier::new(&self.engine, patches, saved, &self.taken_hunks, call)
    }

    fn apply_to_index(
        &self,
        applier: &Applier<'_>,
        patches: &[FilePatch],
        writes: bool,
        call: &Call,
    ) -> Result<Plan> {
        let worktree = &*self.worktree;
        let git = worktree.runner(call)?;
        loop {
            if writes && !wait_for_index(&worktree.git_dir) {
                return Err(worktree.index_lock_error());
            }
            let stamp = worktree.index_stamp();
            let staged = StagedFiles::of_user(worktree, &git, call)?;
            let plan = applier.plan(patches, &staged)?;
            let (Plan::Steps(steps), true) = (&plan, writes) else { return Ok(plan) };
            let entries =
                staged.store(steps.iter().map(|Step { path, after, .. }| (path, after.as_ref())))?;
            // Whatever another git has staged at these paths meanwhile must not be overwritten.
            let is_unchanged = wait_for_index(&worktree.git_dir)
                && (worktree.index_stamp() == stamp
                    || staged.is_current_at(entries.iter().map(|(path, _)| path))?);
            if is_unchanged {
                let is_set = staged.set(&entries, &call.commit()?)?;
                return if is_set { Ok(plan) } else { Err(worktree.index_lock_error()) };
            }
        }
    }
}
