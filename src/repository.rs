//! The handle that joins the features.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use serde::Serialize;

use crate::call::{Call, DEFAULT_TIMEOUT, QUICK_TIMEOUT, Scope, lock};
use crate::checkpoint::Surveyor;
use crate::error::Result;
use crate::files::{self, FilesOptions};
use crate::git::{GitRequest, Head, OpenOptions, Turn, Worktree};
use crate::ignore::{IgnoreOptions, Matcher};
use crate::live::{Live, View};
use crate::process::{Env, Output};
use crate::snapshot::{self, Snapshot, SnapshotOptions};
use crate::status::{self, HasChangesOptions, Query, Scanner, Selection, Status, StatusOptions};
use crate::text::Text;

pub struct Repository {
    pub worktree: Arc<Worktree>,
    pub scope: Scope,
    /// Checkpoint stores take turns with it.
    pub surveyor: Arc<tokio::sync::Mutex<Surveyor>>,
    scanner: Scanner,
    lives: Mutex<Vec<(Weak<Live>, Scope)>>,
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
        let worktree =
            Arc::new(Worktree::discover(dir, options, inherited, &call.or_timeout(DEFAULT_TIMEOUT)).await?);
        let repository = Arc::new(Self {
            scanner: Scanner::new(worktree.clone()),
            surveyor: Arc::default(),
            worktree,
            scope: call.scope().child(),
            lives: Mutex::default(),
        });

        // At the host's exit nothing is dropped, so temporary files go when the scope closes.
        let (weak, scope) = (Arc::downgrade(&repository), repository.scope.clone());
        let release_on_close = async move {
            scope.closed().await;
            scope.close();
            scope.finished().await;
            weak.upgrade().inspect(|repository| repository.release());
            Ok(())
        };
        call.scope().spawn(release_on_close, drop);
        Ok(repository)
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

    pub async fn has_changes(&self, options: HasChangesOptions, call: &Call) -> Result<bool> {
        let (options, call) = (options.into(), &call.or_timeout(QUICK_TIMEOUT));
        match self.plan(&options, call).await? {
            (_, _, Some(live)) => status::verdict(&live),
            (query, selection, None) => self.scanner.has_changes(query, selection, call).await,
        }
    }

    pub async fn status(&self, options: StatusOptions, call: &Call) -> Result<Status> {
        let call = &call.or_timeout(DEFAULT_TIMEOUT);
        let (query, selection, live) = self.plan(&options, call).await?;
        let status = match live {
            Some(status) => status,
            None => self.scanner.status(query.clone(), selection, options.details, call).await?,
        };
        self.scanner.finish(status, &query, &options, call).await
    }

    /// Lets reads use `live` for as long as its watcher is open.
    pub fn attach(&self, live: &Arc<Live>, watcher: &Scope) {
        lock(&self.lives).push((Arc::downgrade(live), watcher.clone()));
    }

    /// The best of the open watchers of the work tree.
    pub fn live(&self) -> Option<Arc<Live>> {
        let mut lives = lock(&self.lives);
        lives.retain(|(_, watcher)| !watcher.is_closed());
        lives.iter().filter_map(|(live, _)| live.upgrade()).min_by_key(|live| live.tree.is_polling())
    }

    /// What the options ask for, with the answer if a watcher can give it.
    async fn plan(&self, options: &StatusOptions, call: &Call) -> Result<(Query, Selection, Option<Status>)> {
        let selection = Selection::of(&self.worktree, options.paths.clone(), call).await?;
        let query = Query::new(options, &selection)?;
        let live = self.live();
        let view = || View::new(&query, &selection, options.details == Some(true));
        let status = match live.filter(|_| options.fresh != Some(true)).and_then(|live| Some((live, view()?)))
        {
            Some((live, view)) => Box::pin(live.status(&self.scanner, view, call)).await?,
            None => None,
        };
        Ok((query, selection, status))
    }

    pub async fn capture_snapshot(&self, options: SnapshotOptions, call: &Call) -> Result<Snapshot> {
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        snapshot::capture(&self.worktree, &options, self.status(options.status_options(), &call), &call).await
    }

    pub async fn files(&self, options: FilesOptions, call: &Call) -> Result<Vec<Text>> {
        files::files(&self.worktree, options, &call.or_timeout(DEFAULT_TIMEOUT)).await
    }

    pub async fn ignore_matcher(&self, options: IgnoreOptions, call: &Call) -> Result<Matcher> {
        Matcher::of_repository(&self.worktree, options, &call.or_timeout(DEFAULT_TIMEOUT)).await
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
        self.scanner.release();
        if let Ok(mut surveyor) = self.surveyor.try_lock() {
            *surveyor = Surveyor::default();
        }
        self.worktree.forget_index();
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        self.scope.close();
    }
}
