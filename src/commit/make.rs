//! Carries out a commit's plan: its trees, its hooks, the index and HEAD.

use gix_hash::ObjectId;

use super::committer::Committer;
use super::hooks::CommitHooks;
use super::message;
use super::plan::{CommitPlan, NewEntry};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Blob, CommitId, IndexEdit, KnownTrees, RefChange, RefName, TreeId};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::write::{WriteError, WriteResult};

pub struct Made {
    pub commit: CommitId,
    pub warnings: Vec<String>,
}

impl Committer<'_> {
    /// Changes the index as planned, and makes no commit.
    pub fn stage_only(mut self) -> WriteResult<()> {
        let edit = self.index_edit(KnownTrees::default())?;
        self.transaction.edit_index(edit);
        self.transaction.run(self.call)
    }

    /// Makes the planned commit. `None` if a hook or an amendment leaves nothing to commit.
    pub fn commit(mut self, message: &[u8]) -> WriteResult<Option<Made>> {
        let Self { repo, call, .. } = self;
        let mut trees = self.store_trees()?;
        let hooks = CommitHooks::find(&self)?;
        let planned = self.plan.commit.clone();
        let message = match hooks.run_before(&mut self, &trees, message::cleaned(message)) {
            // As with git, what a hook has formatted stays staged for the next try.
            Err(refusal @ WriteError::Refused(_)) if self.plan.is_of_index => {
                return self.stage_only().and(Err(refusal));
            }
            message => message?,
        };
        if self.plan.commit != planned {
            if !self.has_changes() {
                return Ok(None);
            }
            trees = self.store_trees()?;
        }

        let head = self.head();
        let amended = head.clone().filter(|_| self.amends);
        let kept = amended.as_ref().map(|amended| repo.parents(amended, &self.step())).transpose()?;
        if let Some(kept) = &kept
            && self.empties_commit(kept, trees[RepoPath::ROOT])?
        {
            return Ok(None);
        }
        let parents = match &kept {
            Some(kept) => kept.iter().collect(),
            None => repo.parents_of_next(head.as_ref(), &self.pending, &self.step())?,
        };
        let commit =
            hooks.repo().commit_tree(&TreeId::from(trees[RepoPath::ROOT]), &parents, &message, call)?;
        let action =
            repo.env.get("GIT_REFLOG_ACTION").cloned().or(self.amends.then(|| "commit (amend)".into()));
        let reason = message::reflog_reason(&message, action.as_ref(), head.is_some(), &self.pending);
        let edit = self.index_edit(trees)?;
        let Self { mut transaction, pending, plan: CommitPlan { mut warnings, .. }, .. } = self;
        transaction.edit_index(edit);
        transaction.move_ref(RefChange {
            name: RefName::new("HEAD"),
            from: head,
            to: commit.clone(),
            reason,
            runs_hooks: true,
        });
        transaction.run(call)?;

        // The commit is made, so from here on a failure is only a warning, and a stop only cuts a hook short.
        let unstoppable = &call.unstoppable();
        let ends_merge = !pending.merged.is_empty() || repo.is_squashing();
        let cleared =
            repo.clear_pending(&pending, unstoppable).and_then(|()| repo.record_resolutions(unstoppable));
        drop(transaction);
        let _ = repo.maintain_if_due(call);
        hooks.run_after(call);
        let _ = amended.map(|amended| hooks.repo().announce_amendment([&amended, &commit], call));
        let has_edits_back = if ends_merge { repo.apply_merge_autostash(unstoppable) } else { Ok(true) };
        match cleared.and(has_edits_back) {
            Ok(true) => {}
            Ok(false) => warnings.push(
                "warning: the edits that the merge had put away conflict, and are kept as a stash".into(),
            ),
            Err(error) => {
                warnings.push(format!("warning: the commit is made, but what follows it failed: {error}"));
            }
        }
        Ok(Some(Made { commit, warnings }))
    }

    fn store_trees(&self) -> Result<KnownTrees> {
        let step = &self.step();
        let config = self.repo.config(step)?;
        let is_refused = |(path, blob): &(&RepoPathBuf, &Option<Blob>)| {
            blob.is_some_and(|blob| !config.allows_in_index(path, blob.mode))
        };
        if let Some((path, _)) = self.plan.commit.iter().find(is_refused) {
            return Err(Error::invalid(format!("Git refuses to hold a file at {path}.")).at(path.clone()));
        }
        let blobs = self
            .plan
            .commit
            .iter()
            .filter_map(|(path, blob)| Some((path, blob.filter(|blob| blob.mode.is_blob())?.id)));
        // What the index names may have been lost, and a commit of it would damage the branch.
        let (paths, ids): (Vec<_>, Vec<_>) = blobs.filter(|_| !config.is_partial_clone()).unzip();
        if let Some(lost) = self.repo.objects(step).sizes(&ids)?.iter().position(Option::is_none) {
            let message =
                format!("Git has lost the staged content of {}. Stage the file again.", paths[lost]);
            return Err(Error::new(Code::GitFailed, message).at(paths[lost].clone()));
        }
        let objects = self.repo.object_writer(step)?;
        let trees = objects.trees(self.tree_of(self.refs.head.commit, step)?, &self.plan.commit)?;
        objects.flush().map(|()| trees)
    }

    /// Whether an amendment takes back all that its commit did, which git refuses unless that is a merge.
    fn empties_commit(&self, parents: &[CommitId], tree: ObjectId) -> Result<bool> {
        Ok(!self.plan.commit.is_empty()
            && parents.len() < 2
            && tree == self.tree_of(parents.first().map(|parent| parent.0), &self.step())?)
    }

    fn tree_of(&self, commit: Option<ObjectId>, call: &Call) -> Result<ObjectId> {
        let Some(commit) = commit else { return self.repo.empty_tree() };
        self.repo.objects(call).tree_of_commit(&commit, self.refs.replaces_objects)
    }

    fn index_edit(&self, trees: KnownTrees) -> Result<IndexEdit> {
        let index = self.index_at(self.plan.index.keys().map(|path| &**path))?;
        let mut edit = IndexEdit { trees, ..IndexEdit::default() };
        for (path, &NewEntry { blob, file }) in &self.plan.index {
            let mut change = index.change_to(path, blob);
            // A file that was read from disk is no longer left out of a sparse checkout.
            change.new.iter_mut().for_each(|new| new.skips_worktree &= file.is_none());
            change.file = file;
            if change.old != change.new || file.is_some() {
                edit.changes.insert(path.clone(), change);
            }
        }
        Ok(edit)
    }
}
