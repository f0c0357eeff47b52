//! What a watcher follows besides the files: a repository's HEAD and refs, or for a plain folder whether it has become one.

use std::sync::Arc;

use super::outbox::Event;
use super::reporter::LastError;
use super::{Folder, Subscription};
use crate::call::{Call, lock};
use crate::error::{Code, Result};
use crate::git::Head;
use crate::repository::Repository;
use crate::watch::{GitWatch, WatchEvent};

pub(super) struct Followed {
    pub repository: Arc<Repository>,
    /// `None` for a plain folder.
    pub git: Option<GitWatch>,
}

impl Subscription {
    pub(super) fn followed(&self) -> Arc<Followed> {
        lock(&self.followed).clone()
    }

    pub(super) async fn follow_git(self: Arc<Self>) -> Result<()> {
        let mut last_error = LastError::default();
        let outcome = loop {
            tokio::select! {
                () = self.scope.closed() => break Ok(()),
                () = self.moved.notified() => {}
                () = self.woken() => {}
            }
            match self.catch_up().await {
                Err(error) if error.code == Code::NotARepository => break Err(error),
                outcome => self.reporter.report_once(&mut last_error, outcome),
            }
        };
        if let Some(git) = &self.followed().git {
            git.stop().await;
        }
        outcome
    }

    async fn woken(&self) {
        if let Some(git) = &self.followed().git {
            git.woken(&self.scope.call()).await;
        } else if let (Some(folder), Some(files)) = (&self.folder, &self.files) {
            let _ = tokio::time::timeout(folder.pause(), files.stirred.notified()).await;
        }
    }

    /// For a folder, it fails with `NotARepository` only once the folder itself has gone.
    pub(super) async fn catch_up(&self) -> Result<()> {
        let call = &self.scope.call();
        let Some(folder) = &self.folder else { return self.catch_up_with_git(call).await };
        let _alone = call.wait(self.moving.lock()).await?;
        loop {
            let looked_at = folder.clone();
            let outcome = if call.looking(move || looked_at.has_changed()).await?? {
                self.follow_anew(folder, call).await
            } else {
                self.catch_up_with_git(call).await
            };
            // What fails while `.git` is being deleted is no fault of the folder's.
            let repo = self.followed().repository.repo.clone();
            match outcome {
                Err(error) if error.code == Code::NotARepository => folder.forget(),
                Err(_) if !call.looking(move || repo.exists().unwrap_or(true)).await? => folder.forget(),
                outcome => return outcome,
            }
        }
    }

    async fn catch_up_with_git(&self, call: &Call) -> Result<()> {
        let report = |change| {
            // The index or the ignore rules may have changed.
            if let (WatchEvent::StatusInput, Some(files)) = (&change, &self.files) {
                files.tree.wake();
            }
            self.reporter.report(change);
        };
        match &self.followed().git {
            Some(git) => git.catch_up(call, &report).await,
            None => Ok(()),
        }
    }

    /// A repository that cannot be followed leaves a plain folder, and its error.
    async fn follow_anew(&self, folder: &Arc<Folder>, call: &Call) -> Result<()> {
        let opening = folder.clone();
        let outcome = match call.reading(move |call| opening.as_repository(call)).await {
            Ok(Some(repository)) => match self.move_to(repository, true, call).await {
                Ok(()) => return Ok(()),
                Err(error) => {
                    folder.forget();
                    Err(error)
                }
            },
            found => found.map(drop),
        };
        if self.followed().git.is_some() {
            self.move_to(folder.as_plain(call), false, call).await?;
        }
        // Git has found no repository after all, and the next change to `.git` brings another try.
        outcome.or_else(|error| if error.code == Code::NotARepository { Ok(()) } else { Err(error) })
    }

    async fn move_to(&self, repository: Arc<Repository>, is_repository: bool, call: &Call) -> Result<()> {
        let start = async {
            let report = |change| self.reporter.report(change);
            let git =
                is_repository.then(|| GitWatch::start(repository.repo.clone(), self.poll, call, &report));
            let started = match git {
                Some(starting) => Some(starting.await?),
                None => None,
            };
            if let Some(files) = &self.files {
                files.tree.move_to(&repository.engine, self.poll.is_none(), call).await?;
            }
            Ok::<_, crate::error::Error>(started.unzip())
        };
        let (git, head): (_, Option<Head>) = start.await.inspect_err(|_| repository.scope.close())?;
        let mut last_status = self.last_status.lock().await;
        *last_status = None;
        let old = std::mem::replace(&mut *lock(&self.followed), Arc::new(Followed { repository, git }));
        if old.git.is_some() != is_repository {
            self.outbox().push(Event::Repository(is_repository));
        }
        for change in [WatchEvent::Head(head.unwrap_or_default()), WatchEvent::Refs, WatchEvent::StatusInput]
        {
            self.reporter.report(change);
        }
        self.moved.notify_one();
        if let Some(git) = &old.git {
            git.stop().await;
        }
        old.repository.scope.close();
        Ok(())
    }
}
