//! An open repository, and how each of its calls is started.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::apply::{self, Applied, ApplyOptions};
use super::commit::{self, CommitOptions};
use super::diff::{self, DiffRange};
use super::history::{self, LogOptions};
use crate::apply::{HunkHistory, PatchHints};
use crate::call::{Call, DEFAULT_TIMEOUT, QUICK_TIMEOUT, Scope};
use crate::checkpoint::CheckpointedTree;
use crate::diff::{DiffOptions, FileDiff};
use crate::engine::{Engine, Lease};
use crate::error::{Error, Result};
use crate::files::{self, FilesOptions};
use crate::git::{DefaultBranch, GitRequest, Head, LogEntry, OpenOptions, Repo};
use crate::ignore::{IgnoreOptions, Matcher};
use crate::process::{Env, Output};
use crate::queue::QueueTurn;

use crate::outcome::{Outcome, StepResult, into_result};
use crate::snapshot::{self, Snapshot, SnapshotOptions};
use crate::status::{HasChangesOptions, Status, StatusOptions};
use crate::text::Text;
use crate::trace::Source;
use crate::wire::Reply;
use crate::{daily, write};

pub struct Repository {
    pub repo: Arc<Repo>,
    pub scope: Scope,
    pub engine: Arc<Engine>,
    pub(super) checkpointed: Arc<CheckpointedTree>,
    hunk_history: HunkHistory,
}

/// What becomes of a write's place in the queue once it begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Held,
    /// For a long call that changes nothing in this work tree, so that later ones need not wait for it.
    Freed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryLocations {
    root: Text,
    git_dir: Text,
    common_dir: Text,
}

impl Repository {
    pub async fn open(dir: &Path, options: OpenOptions, inherited: Env, call: &Call) -> Result<Arc<Self>> {
        let named = dir.to_owned();
        let open = move |call: &Call| Lease::open(&named, options.into_setup(inherited)?, call);
        let lease = call.or_timeout(DEFAULT_TIMEOUT).reading_from(dir).reading(open).await?;
        Ok(Self::new(lease, dir.to_owned(), call))
    }

    pub fn new(lease: Lease, opened_at: PathBuf, call: &Call) -> Arc<Self> {
        let engine = Arc::clone(&lease);
        let scope = call.scope().child().reading_from(&engine.repo.root);
        // JavaScript may keep a closed handle for long, so the lease ends when the scope closes.
        let held = scope.clone();
        let hold_until_closed = async move {
            held.closed().await;
            held.close();
            held.finished().await;
            drop(lease);
            Ok(())
        };
        call.scope().spawn(hold_until_closed, drop);
        Arc::new(Self {
            checkpointed: Arc::new(CheckpointedTree::new(engine.clone(), opened_at)),
            repo: engine.repo.clone(),
            engine,
            hunk_history: HunkHistory::default(),
            scope,
        })
    }

    pub fn locations(&self) -> RepositoryLocations {
        let Repo { root, git_dir, common_dir, .. } = &*self.repo;
        RepositoryLocations {
            root: root.as_path().into(),
            git_dir: git_dir.as_path().into(),
            common_dir: common_dir.as_path().into(),
        }
    }

    pub async fn head(&self, call: &Call) -> Result<Head> {
        let repo = self.repo.clone();
        call.trace(|trace| trace.reach(Source::Memory));
        call.or_timeout(QUICK_TIMEOUT).reading(move |call| repo.head(call)).await
    }

    pub fn start_has_changes(
        &self,
        options: HasChangesOptions,
        call: &Call,
        done: impl FnOnce(Result<bool>) + Send + 'static,
    ) {
        self.engine.start_has_changes(options, call.or_timeout(QUICK_TIMEOUT), done);
    }

    /// Hands `done` the status as a reply.
    pub fn start_status(
        &self,
        options: StatusOptions,
        call: &Call,
        done: impl FnOnce(Result<Reply>) + Send + 'static,
    ) {
        self.engine.start_status(options, call.or_timeout(DEFAULT_TIMEOUT), |status| status.reply(), done);
    }

    pub async fn status(&self, options: StatusOptions, call: &Call) -> Result<Status> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let done = |outcome| drop(sender.send(outcome));
        self.engine.start_status(options, call.or_timeout(DEFAULT_TIMEOUT), |status| status, done);
        receiver.await.unwrap_or_else(|_| Err(Error::closed()))
    }

    pub async fn capture_snapshot(&self, options: SnapshotOptions, call: &Call) -> Result<Snapshot> {
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        snapshot::capture(&self.repo, &options, self.status(options.status_options(), &call), &call).await
    }

    pub async fn files(&self, options: FilesOptions, call: &Call) -> Result<Reply> {
        files::files(&self.engine, options, &call.or_timeout(DEFAULT_TIMEOUT)).await
    }

    pub async fn ignore_matcher(&self, options: IgnoreOptions, call: &Call) -> Result<Matcher> {
        let engine = self.engine.clone();
        let read = move |call: &Call| {
            engine.repo.check_usable(call)?;
            call.trace(|trace| trace.reach(Source::Sweep));
            Matcher::of_repository(&engine.repo, engine.ignore_rules(call)?, options, call)
        };
        call.or_timeout(DEFAULT_TIMEOUT).reading(read).await
    }

    pub fn diff(&self, range: &DiffRange, options: &DiffOptions, call: &Call) -> Result<Vec<FileDiff>> {
        diff::diff(&self.engine, range, options, call)
    }

    pub fn log(&self, options: LogOptions, call: &Call) -> Result<Vec<LogEntry>> {
        history::log(&self.repo, options, call)
    }

    pub fn read(&self, revision: &Text, path: &Text, call: &Call) -> Result<Option<Vec<u8>>> {
        history::read(&self.repo, revision, path, call)
    }

    pub fn default_branch(&self, call: &Call) -> Result<Option<DefaultBranch>> {
        self.repo.default_branch(call)
    }

    pub fn apply(&self, patch: &[u8], options: &ApplyOptions, call: &Call) -> Result<Applied> {
        let writing = if options.is_dry_run() { None } else { self.engine.for_writing(call)? };
        apply::apply(writing.as_deref().unwrap_or(&self.engine), &self.patch_hints(), patch, options, call)
    }

    pub fn commit(&self, options: &CommitOptions, patch: Option<&[u8]>, call: &Call) -> Result<Outcome> {
        let writing = self.engine.for_writing(call)?;
        commit::commit(writing.as_deref().unwrap_or(&self.engine), self.patch_hints(), options, patch, call)
    }

    /// Runs one of the daily calls. Blocks.
    pub fn daily(
        &self,
        call: &Call,
        run: impl FnOnce(daily::Context<'_>) -> StepResult<Outcome>,
    ) -> Result<Outcome> {
        let writing = self.engine.for_writing(call)?;
        let engine = writing.as_deref().unwrap_or(&self.engine);
        into_result(run(daily::Context {
            engine,
            repo: &engine.repo,
            checkpointed: &self.checkpointed,
            call,
        }))
    }

    fn patch_hints(&self) -> PatchHints<'_> {
        PatchHints { checkpoint_folders: self.checkpointed.object_folders(), history: &self.hunk_history }
    }

    /// Runs `read`, which changes nothing and may block, and hands `done` the outcome.
    pub fn start_read<T: Send + 'static>(
        self: Arc<Self>,
        call: &Call,
        read: impl FnOnce(&Self, &Call) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        call.trace(|trace| trace.reach(Source::Memory));
        let read = move |call: &Call| self.repo.check_usable(call).and_then(|()| read(&self, call));
        call.or_timeout(DEFAULT_TIMEOUT).start_reading(read, done);
    }

    /// Runs `write`, which may block, in its turn. The place in the queue is taken at once, as for `git`.
    pub fn write<T: Send + 'static>(
        self: Arc<Self>,
        call: Call,
        place: Place,
        write: impl FnOnce(&Self, &Call) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let turn = QueueTurn::take(&self.repo.root);
        async move {
            call.wait(turn.reached()).await?;
            let repo = self.repo.clone();
            call.or_timeout(DEFAULT_TIMEOUT).reading(move |call| repo.check_usable(call)).await?;
            let turn = (place == Place::Held).then_some(turn);
            let write = move |call: &Call| {
                let _turn = turn;
                write(&self, call)
            };
            call.on_thread(write).await
        }
    }

    /// Runs a caller's own git command. One that writes takes its place in the queue at once, before the
    /// future is first polled.
    pub fn git(
        self: Arc<Self>,
        request: GitRequest,
        read_only: bool,
        call: Call,
    ) -> impl Future<Output = Result<Output>> {
        let turn = (!read_only).then(|| QueueTurn::take(&self.repo.root));
        async move {
            if let Some(turn) = &turn {
                call.wait(turn.reached()).await?;
                let repo = self.repo.clone();
                // Git must not meet a killed writer's lock or half its files. It is also the means to mend what cannot
                // be settled here, so it runs in any case.
                let settle = move |call: &Call| Ok(write::settle_if_free(&repo, call));
                let _ = call.or_timeout(DEFAULT_TIMEOUT).on_thread(settle).await?;
            }
            request.run_in(&self.repo, turn.is_some(), &call).await
        }
    }

    /// Stops its calls and watchers at once. The future resolves when they have wound down.
    pub fn close(self: Arc<Self>) -> impl Future<Output = ()> {
        self.scope.close();
        async move { self.scope.finished().await }
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        self.scope.close();
    }
}
