//! Plans the commit of a patch: HEAD gets just its changes, and the index gets them beside whatever else is staged.

use std::collections::BTreeSet;

use super::committer::Committer;
use super::merge::merge_blobs;
use crate::apply::{
    Applier, FileContent, FileUpdate, PatchHints, PatchPlan, StagedFiles, leave_out_local_files, plan_patch,
};
use crate::error::Result;
use crate::patch::FilePatch;
use crate::repo_path::{RepoPath, RepoPathBuf};

impl Committer<'_> {
    /// Gives the paths at which the patch needs lines that HEAD lacks, or clashes with what is staged.
    pub fn take_patch(
        &mut self,
        mut patches: Vec<FilePatch>,
        hints: PatchHints<'_>,
    ) -> Result<Vec<RepoPathBuf>> {
        let (repo, call) = (self.repo, &self.step());
        let index = self.index_at(patches.iter().flat_map(FilePatch::paths).map(|path| &**path))?;
        let objects = repo.objects(call);
        let head = StagedFiles::of_commit(&index, &self.staged, &objects);
        let staged = StagedFiles::of_index(&index, &objects);
        let applier = Applier::new(self.engine, &patches, hints, call)?;
        drop_untracked(&mut patches, |path| head.blob(path).is_some());
        let mut updates = match plan_patch(&applier, &patches, &head)? {
            PatchPlan::Conflict(paths) => return Ok(paths),
            PatchPlan::Updates(updates) => updates,
        };

        let new = updates.iter().filter(|update| update.before.is_none()).map(|update| &*update.path);
        let rules = self.engine.ignore_rules_at(new, call)?;
        self.plan.left_out =
            leave_out_local_files(&mut updates, repo, &index, |path| rules.ignores(path, false))?;
        let leaving: BTreeSet<_> =
            updates.iter().filter(|it| it.after.is_none()).map(|it| &*it.path).collect();
        let moved: BTreeSet<_> = updates.iter().filter_map(|update| update.origin.as_ref()).collect();
        let writer = repo.object_writer(call)?;
        let mut conflicts = Vec::new();
        for FileUpdate { path, before, after, origin } in &updates {
            let committed = after.as_ref().map(|file| file.store(path, &writer)).transpose()?;
            self.plan.commit.insert(path.clone(), committed);
            // A staged edit of a renamed file moves with it.
            let origin = origin.as_deref().filter(|origin| before.is_none() && leaving.contains(origin));
            let base = head.blob(origin.unwrap_or(path));
            let ours = staged.blob(path).or_else(|| staged.blob(origin?));
            if staged.blob(path) == committed {
                continue;
            }
            let entry = if committed.is_some() && !index.in_the_way(path).all(|other| leaving.contains(other))
            {
                None
            } else if ours == base || (committed.is_none() && moved.contains(path)) {
                Some(committed)
            } else {
                writer.flush()?;
                let merged = match merge_blobs(path, [base, ours, committed], repo, call)? {
                    None => staged_with_patch(path, &patches, &applier, &staged)?,
                    merged => merged,
                };
                merged.map(|file| file.store(path, &writer)).transpose()?.map(Some)
            };
            match entry {
                Some(blob) => drop(self.plan.index.insert(path.clone(), blob.into())),
                None => conflicts.push(path.clone()),
            }
        }
        writer.flush().map(|()| conflicts)
    }
}

/// Drops what only deletes, renames or changes the mode of a file that HEAD lacks, as a turn can do to an untracked
/// one. A commit has nothing to record of that.
fn drop_untracked(patches: &mut Vec<FilePatch>, is_in_head: impl Fn(&RepoPath) -> bool) {
    let mut made = BTreeSet::new();
    patches.retain(|patch| {
        let is_untracked =
            patch.before.as_ref().is_some_and(|it| !is_in_head(&it.path) && !made.contains(&it.path));
        let is_dropped = is_untracked && (patch.after.is_none() || !patch.has_body());
        made.extend(patch.after.as_ref().filter(|_| !is_dropped).map(|after| after.path.clone()));
        !is_dropped
    });
}

/// The staged file with the patch applied, or as it is if it has the patch already. `None` if the patch does not fit.
fn staged_with_patch(
    path: &RepoPathBuf,
    patches: &[FilePatch],
    applier: &Applier<'_>,
    staged: &StagedFiles<'_>,
) -> Result<Option<FileContent>> {
    let own = || {
        patches.iter().filter(|patch| patch.after.as_ref().is_some_and(|after| after.path == *path)).cloned()
    };
    let update_of = |patches: Vec<FilePatch>| -> Result<Option<FileUpdate>> {
        let PatchPlan::Updates(updates) = plan_patch(applier, &patches, staged)? else { return Ok(None) };
        Ok(updates.into_iter().find(|update| update.path == *path))
    };
    Ok(match update_of(own().rev().map(FilePatch::reversed).collect())? {
        Some(undone) => undone.before,
        None => update_of(own().collect())?.and_then(|made| made.after),
    })
}
