//! The handle that joins the features.

mod apply;
mod catch_up;
mod commit;
mod contents;
mod diff;
mod history;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Serialize;

pub use self::apply::ApplyOptions;
pub use self::commit::CommitOptions;
pub use self::diff::DiffRange;
pub use self::history::LogOptions;
use crate::apply::TakenHunks;
use crate::call::{Call, DEFAULT_TIMEOUT, QUICK_TIMEOUT, Scope};
use crate::checkpoint::Surveyor;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::files::{self, FilesOptions};
use crate::git::{GitRequest, Head, OpenOptions, Worktree};
use crate::ignore::{IgnoreOptions, Matcher};
use crate::process::{Env, Output};
use crate::queue::Turn;
use crate::snapshot::{self, Snapshot, SnapshotOptions};
use crate::status::{HasChangesOptions, Status, StatusOptions};
use crate::text::Text;
use crate::wire::Reply;

pub struct Repository {
    pub worktree: Arc<Worktree>,
    /// The directory that the caller named, which may lie below the root.
    pub opened_at: PathBuf,
    pub scope: Scope,
    /// Checkpoint stores take turns with it.
    pub surveyor: Arc<tokio::sync::Mutex<Surveyor>>,
    pub engine: Arc<Engine>,
    /// The folders of saved files of the checkpoint stores that were opened through this handle.
    pub checkpoint_contents: Mutex<BTreeSet<PathBuf>>,
    taken_hunks: TakenHunks,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Locations {
    root: Text,
    git_dir: Text,
    common_dir: Text,
}

impl Repository {
    pub async fn open(dir: &Path, options: OpenOptions, inherited: Env, call: &Call) -> Result<Arc<Self>> {
        let named = dir.to_owned();
        let discover = move |call: &Call| Worktree::discover(&named, options, inherited, call);
        let worktree = call.or_timeout(DEFAULT_TIMEOUT).reading(discover).await?;
        Ok(Self::new(worktree, dir.to_owned(), call))
    }

    pub fn new(worktree: Worktree, opened_at: PathBuf, call: &Call) -> Arc<Self> {
        let worktree = Arc::new(worktree);
        let repository = Arc::new(Self {
            opened_at,
            engine: Arc::new(Engine::new(worktree.clone())),
            surveyor: Arc::default(),
            checkpoint_contents: Mutex::default(),
            taken_hunks: TakenHunks::default(),
            worktree,
            scope: call.scope().child(),
        });

        // JavaScript may keep a closed handle for long, so its memory is freed when the scope closes.
        let (weak, scope) = (Arc::downgrade(&repository), repository.scope.clone());
        let release_on_close = async move {
            scope.closed().await;
            scope.close();
            scope.finished().await;
            weak.upgrade().inspect(|repository| repository.release());
            Ok(())
        };
        call.scope().spawn(release_on_close, drop);
        repository
    }

    pub fn locations(&self) -> Locations {
        let Worktree { root, git_dir, common_dir, .. } = &*self.worktree;
        Locations {
            root: root.as_path().into(),
            git_dir: git_dir.as_path().into(),
            common_dir: common_dir.as_path().into(),
        }
    }

    pub async fn head(&self, call: &Call) -> Result<Head> {
        let worktree = self.worktree.clone();
        call.or_timeout(QUICK_TIMEOUT).reading(move |call| worktree.head(call)).await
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
        snapshot::capture(&self.worktree, &options, self.status(options.status_options(), &call), &call).await
    }

    pub async fn files(&self, options: FilesOptions, call: &Call) -> Result<Vec<Text>> {
        files::files(&self.engine, options, &call.or_timeout(DEFAULT_TIMEOUT)).await
    }

    pub async fn ignore_matcher(&self, options: IgnoreOptions, call: &Call) -> Result<Matcher> {
        let engine = self.engine.clone();
        let read = move |call: &Call| {
            engine.worktree.check_exists()?;
            Matcher::of_repository(&engine.worktree, engine.ignore_rules(call)?, options, call)
        };
        call.or_timeout(DEFAULT_TIMEOUT).reading(read).await
    }

    /// Runs `read`, which changes nothing and may block, and hands `done` the outcome.
    pub fn start_read<T: Send + 'static>(
        self: Arc<Self>,
        call: &Call,
        read: impl FnOnce(&Self, &Call) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let read = move |call: &Call| self.worktree.check_exists().and_then(|()| read(&self, call));
        call.or_timeout(DEFAULT_TIMEOUT).start_reading(read, done);
    }

    /// Runs `write`, which may block, in its turn. The place in the queue is taken at once, as for `git`.
    pub fn write<T: Send + 'static>(
        self: Arc<Self>,
        call: Call,
        write: impl FnOnce(&Self, &Call) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let turn = Turn::take(&self.worktree.common_dir);
        async move {
            call.wait(turn.reached()).await?;
            let worktree = self.worktree.clone();
            call.or_timeout(DEFAULT_TIMEOUT).blocking(move || worktree.check_exists()).await??;
            let write = move |call: &Call| {
                let _turn = turn;
                write(&self, call)
            };
            call.on_thread(write).await
        }
    }

    /// Takes its place in the queue at once, before the future is first polled.
    pub fn git(
        self: Arc<Self>,
        request: GitRequest,
        read_only: bool,
        call: Call,
    ) -> impl Future<Output = Result<Output>> {
        let turn = (!read_only).then(|| Turn::take(&self.worktree.common_dir));
        async move { request.run_in(&self.worktree, turn, &call).await }
    }

    /// Stops its calls and watchers at once. The future resolves when they have wound down.
    pub fn close(self: Arc<Self>) -> impl Future<Output = ()> {
        self.scope.close();
        async move {
            self.scope.finished().await;
            self.release();
        }
    }

    fn release(&self) {
        self.engine.release();
        if let Ok(mut surveyor) = self.surveyor.try_lock() {
            *surveyor = Surveyor::default();
        }
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        self.scope.close();
    }
}
