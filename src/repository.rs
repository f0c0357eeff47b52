//! The handle that joins the features.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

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
        let worktree = Worktree::discover(dir, options, inherited, &call.or_timeout(DEFAULT_TIMEOUT)).await?;
        Ok(Self::new(worktree, dir.to_owned(), call))
    }

    pub fn new(worktree: Worktree, opened_at: PathBuf, call: &Call) -> Arc<Self> {
        let worktree = Arc::new(worktree);
        let repository = Arc::new(Self {
            opened_at,
            engine: Arc::new(Engine::new(worktree.clone())),
            surveyor: Arc::default(),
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
        self.worktree.head(&call.or_timeout(QUICK_TIMEOUT)).await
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
