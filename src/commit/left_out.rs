//! What no commit takes unasked: new secret files and dependency folders, and links to repositories that nobody else has.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::committer::Committer;
use crate::error::Result;
use crate::git::{Blob, ContentId, Index, Mode, Selection};
use crate::local::LocalFiles;
use crate::probe::Probe;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, StatusCode};

impl Committer<'_> {
    pub fn left_out(&self) -> Vec<RepoPathBuf> {
        self.plan.left_out.iter().cloned().collect()
    }

    /// Takes the local files out of a status's `entries`, and gives them. One stays in if `selection` names it exactly,
    /// or if it is a tracked file that was moved.
    pub(super) fn leave_out_local_files(
        &self,
        entries: &mut Vec<Entry>,
        selection: &Selection,
        index: &Index,
    ) -> Result<BTreeSet<RepoPathBuf>> {
        let mut left_out = BTreeSet::new();
        if !entries.iter().any(Entry::is_new) {
            return Ok(left_out);
        }
        let mut local = LocalFiles::new(self.repo, index)?;
        let is_deleted =
            |entry: &&Entry| entry.tracked.as_ref().is_some_and(|it| it.worktree == StatusCode::Deleted);
        let deleted = entries.iter().filter(is_deleted).filter_map(|entry| index.staged_blob(&entry.path));
        let deleted: HashSet<_> =
            deleted.filter(|blob| !blob.id.is_empty_blob()).map(|blob| ContentId(blob.id)).collect();
        let names: HashSet<_> =
            entries.iter().filter(is_deleted).map(|entry| entry.path.name().to_vec()).collect();
        let step = self.step();
        let mut probe = Probe::new(self.repo, None, &step)?;
        for entry in std::mem::take(entries) {
            step.check()?;
            let path = &*entry.path;
            if let Some(holder) = entry.is_new().then(|| local.holder_of(path)).flatten() {
                let is_named = is_named(selection, holder, path);
                // Reading every file of a dependency folder would be slow, and a moved folder keeps its names.
                let may_be_moved = !deleted.is_empty() && (holder == path || names.contains(path.name()));
                let content = may_be_moved.then(|| probe.look(path.without_slash(), u64::MAX)).transpose()?;
                if !is_named
                    && !content.and_then(|it| it.state.content()).is_some_and(|id| deleted.contains(&id))
                {
                    left_out.insert(holder.into());
                    continue;
                }
            }
            entries.push(entry);
        }
        Ok(left_out)
    }

    /// The nested repositories that the planned commit would add as a link which no clone can follow.
    pub fn links_to_nowhere(&self) -> Result<Vec<RepoPathBuf>> {
        let is_link = |blob: &Option<Blob>| blob.is_some_and(|blob| blob.mode == Mode::GITLINK);
        // A merge or a pick brings what someone else has committed.
        if self.concludes() || !self.plan.commit.values().any(is_link) {
            return Ok(Vec::new());
        }
        let registered = self.repo.submodules(None, &self.step())?;
        let leads_nowhere = |(path, [before, after]): &(RepoPathBuf, [_; 2])| {
            let is_registered = registered.iter().any(|submodule| submodule.path == *path);
            is_link(after) && !is_link(before) && (!is_registered || after.is_some_and(|it| it.id.is_null()))
        };
        Ok(self.changes()?.into_iter().filter(leads_nowhere).map(|(path, _)| path).collect())
    }
}

/// Whether the selection names `holder` itself, or a path from there down to `path`.
fn is_named(selection: &Selection, holder: &RepoPath, path: &RepoPath) -> bool {
    let mut on_the_way = path.ancestors().chain([path]).filter(|it| it.len() >= holder.without_slash().len());
    on_the_way.any(|path| selection.names(path))
}
