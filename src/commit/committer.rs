//! One commit while it is planned, with the index locked.

use std::sync::Arc;

use super::plan::{CommitPlan, NewEntry};
use crate::apply::StagedFiles;
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::engine::{Engine, RefState};
use crate::error::Result;
use crate::git::{Blob, CommitId, Index, Mode, PendingCommit, RawChange, Repo, Selection};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::write::{Transaction, WriteResult, WriteTurn};

pub struct Committer<'a> {
    pub(super) engine: &'a Engine,
    pub(super) repo: &'a Repo,
    pub(super) transaction: Transaction<'a>,
    /// HEAD as it was once the index was locked.
    pub(super) refs: Arc<RefState>,
    /// How the index differs from that HEAD.
    pub(super) staged: Vec<RawChange>,
    pub(super) pending: PendingCommit,
    pub(super) plan: CommitPlan,
    /// Whether the commit takes the place of HEAD's.
    pub amends: bool,
    /// The call without a default timeout, so that each step gets its own, and a hook a longer one.
    pub(super) call: &'a Call,
}

impl<'a> Committer<'a> {
    /// Waits for the work tree's turn, and locks the index.
    pub fn begin(engine: &'a Engine, call: &'a Call) -> WriteResult<Self> {
        let repo = &*engine.repo;
        let turn = WriteTurn::take_blocking(repo, call)?;
        let step = &call.or_timeout(NETWORK_TIMEOUT);
        let mut transaction = Transaction::begin(repo, turn, step)?;
        transaction.lock_index(step)?;
        let (refs, staged) = engine.staged_changes(step)?;
        let pending = refs.operation.map(|_| repo.pending_commit(step)).transpose()?.unwrap_or_default();
        Ok(Self {
            engine,
            repo,
            transaction,
            refs,
            staged,
            pending,
            plan: CommitPlan::default(),
            amends: false,
            call,
        })
    }

    pub fn head(&self) -> Option<CommitId> {
        self.refs.head.commit.map(CommitId::from)
    }

    /// Whether a merge, a cherry-pick or a revert is waiting for a commit of all that is staged.
    pub fn concludes(&self) -> bool {
        self.pending.concludes()
    }

    pub fn unmerged_paths(&self) -> Result<Vec<RepoPathBuf>> {
        Ok(self.index_at([])?.unmerged_paths())
    }

    pub fn staged(&self) -> &[RawChange] {
        &self.staged
    }

    /// The call for one step that runs no hook.
    pub(super) fn step(&self) -> Call {
        self.call.or_timeout(NETWORK_TIMEOUT)
    }

    pub(super) fn index_at<'p>(&self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Result<Arc<Index>> {
        self.repo.index_covering(&Selection::exactly(paths.into_iter().map(RepoPathBuf::from)), &self.step())
    }

    /// Plans to commit what is staged.
    pub fn take_staged(&mut self) {
        self.plan.is_of_index = true;
        self.plan.commit =
            self.staged.iter().map(|change| (change.path.clone(), change.after.if_present())).collect();
    }

    /// Plans for both the commit and the index to hold these entries, in the place of whatever is in their way.
    pub fn take_whole(&mut self, mut entries: Vec<(RepoPathBuf, NewEntry)>) -> Result<()> {
        let step = &self.step();
        let index = self.index_at(entries.iter().map(|(path, _)| &**path))?;
        let objects = self.repo.objects(step);
        let head = StagedFiles::of_commit(&index, &self.staged, &objects);
        let ignores_case = self.repo.config(step)?.is_true("core.ignorecase");
        for (path, _) in entries.iter_mut().filter(|(_, entry)| entry.blob.is_some()) {
            if ignores_case && index.get(path).is_none() && head.blob(path).is_none() {
                *path = index.in_known_case(path);
            }
            self.plan.commit.extend(head.in_the_way(path).into_iter().map(|path| (path, None)));
            self.plan.index.extend(index.in_the_way(path).map(|path| (path.into(), None.into())));
        }
        for (path, entry) in entries {
            self.plan.set(&path, head.blob(&path), entry.blob);
            self.plan.index.insert(path, entry);
        }
        Ok(())
    }

    /// Each path at which the planned commit differs from HEAD, with both versions.
    pub fn changes(&self) -> Result<Vec<(RepoPathBuf, [Option<Blob>; 2])>> {
        let step = &self.step();
        let index = self.index_at(self.plan.commit.keys().map(|path| &**path))?;
        let objects = self.repo.objects(step);
        let head = StagedFiles::of_commit(&index, &self.staged, &objects);
        Ok(self.plan.commit.iter().map(|(path, blob)| (path.clone(), [head.blob(path), *blob])).collect())
    }

    /// The submodules that the index is to hold.
    pub fn submodules(&self) -> Result<Vec<RepoPathBuf>> {
        let index = self.index_at([])?;
        let kept = index.submodules().filter(|path| !self.plan.index.contains_key(*path));
        let planned = self
            .plan
            .index
            .iter()
            .filter(|(_, entry)| entry.blob.is_some_and(|blob| blob.mode == Mode::GITLINK));
        Ok(kept.chain(planned.map(|(path, _)| &**path)).map(RepoPathBuf::from).collect())
    }

    pub fn has_changes(&self) -> bool {
        // A merge is recorded even if its resolution keeps all of our files.
        !self.plan.commit.is_empty() || !self.pending.merged.is_empty() || self.amends
    }
}
