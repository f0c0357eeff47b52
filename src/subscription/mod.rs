//! A watcher as JavaScript sees it: it joins what `watch` notices to what `status` computes.

mod files;
mod folder;
mod followed;
mod outbox;
mod reporter;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use self::files::FileEvents;
pub use self::folder::Folder;
use self::followed::Followed;
use self::outbox::Event;
pub use self::outbox::Outbox;
use self::reporter::{LastError, Reporter};
use crate::call::{Call, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Head;
use crate::ignore::{IgnoreOptions, Matcher, OptionRules};
use crate::repository::Repository;
use crate::status::StatusOptions;
use crate::watch::{ChangedSince, GitWatch, TreeListener};
use crate::wire::Amount;

pub const SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait before computing a status. Git writes the index and then HEAD, and one status should cover both.
const STATUS_DELAY: Duration = Duration::from_millis(10);
/// A `.git` that is being deleted looks damaged until it has gone, so a folder's failed status is tried again after this.
const DELETION_TIME: Duration = Duration::from_millis(250);

/// The least pause between two sweeps behind hints, and how many times as long as the last sweep it is at least.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const SWEEP_REST: u32 = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchOptions {
    worktree: Option<bool>,
    ignore: Option<IgnoreOptions>,
    poll_ms: Option<Amount>,
    line_counts: Option<bool>,
}

pub struct Subscription {
    scope: Scope,
    followed: std::sync::Mutex<Arc<Followed>>,
    /// `None` for a repository's watcher, which ends with its repository.
    folder: Option<Arc<Folder>>,
    /// Held while a folder is looked at, so that one caller at a time replaces `followed`.
    moving: Mutex<()>,
    moved: Notify,
    poll: Option<Duration>,
    /// `None` unless the work tree is watched.
    files: Option<Arc<FileEvents>>,
    reporter: Arc<Reporter>,
    /// Held while a status is computed, so that they are published in order.
    last_status: Mutex<Option<Arc<Vec<u8>>>>,
    status_wanted: AtomicBool,
    status_options: StatusOptions,
}

impl Subscription {
    pub async fn of_repository(
        repository: Arc<Repository>,
        options: WatchOptions,
        outbox: Outbox,
        call: &Call,
    ) -> Result<(Arc<Self>, Head)> {
        let scope = repository.scope.child();
        Self::start((repository, None), scope.clone(), options, outbox, call)
            .await
            .inspect_err(|_| scope.close())
    }

    /// The scope of `call` becomes the watcher's.
    pub async fn of_folder(
        open: impl FnOnce(&Call) -> Result<Folder> + Send + 'static,
        options: WatchOptions,
        outbox: Outbox,
        call: &Call,
    ) -> Result<(Arc<Self>, Head)> {
        let open = |call: &Call| {
            let folder = open(call)?;
            Ok((folder.as_repository(call)?.unwrap_or_else(|| folder.as_plain(call)), Some(Arc::new(folder))))
        };
        let options = WatchOptions { worktree: Some(true), ..options };
        let start = async {
            let opened = call.or_timeout(SETUP_TIMEOUT).reading(open).await?;
            Self::start(opened, call.scope().clone(), options, outbox, call).await
        };
        start.await.inspect_err(|_| call.scope().close())
    }

    async fn start(
        (repository, folder): (Arc<Repository>, Option<Arc<Folder>>),
        scope: Scope,
        options: WatchOptions,
        outbox: Outbox,
        call: &Call,
    ) -> Result<(Arc<Self>, Head)> {
        let call = call.or_timeout(SETUP_TIMEOUT);
        let poll = options.poll_ms.map(Amount::millis);
        if poll.is_some_and(|interval| interval < Duration::from_millis(1)) {
            return Err(Error::invalid("Invalid `pollMs`: it must be 1 or more."));
        }
        let muted = Matcher::new(OptionRules::in_repository(options.ignore.unwrap_or_default(), false)?);
        let repo = &repository.repo;
        let reporter = Arc::new(Reporter::new(outbox, scope.clone()));
        let report = |change| reporter.report(change);
        let tree = async {
            if options.worktree != Some(true) {
                return Ok::<_, Error>(None);
            }
            TreeListener::start(&repository.engine, muted, poll.is_none(), &call).await.map(Some)
        };
        // The tree comes first: Wine leaves a directory that is watched already out of a recursive watch.
        let tree = tree.await;
        let git = if repo.has_repository {
            Some(GitWatch::start(repo.clone(), poll, &call, &report).await?)
        } else {
            None
        };
        let ((git, head), tree) = (git.unzip(), tree?);
        let head = head.unwrap_or_default();
        reporter.outbox.start_from(head.clone());

        let files = tree.map(|tree| Arc::new(FileEvents::new(tree, reporter.clone(), scope.clone())));
        let subscription = Arc::new(Self {
            scope,
            followed: Arc::new(Followed { repository, git }).into(),
            folder,
            moving: Mutex::default(),
            moved: Notify::new(),
            poll,
            files,
            reporter,
            last_status: Mutex::default(),
            status_wanted: false.into(),
            status_options: StatusOptions { line_counts: options.line_counts, ..StatusOptions::default() },
        });
        subscription.in_background(subscription.clone().follow_git());
        subscription.in_background(subscription.clone().follow_status());
        if let Some(files) = &subscription.files {
            subscription.in_background(files.clone().follow(poll));
            subscription.in_background(subscription.clone().sweep_behind_hints(files.clone()));
        }
        Ok((subscription, head))
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn outbox(&self) -> &Outbox {
        &self.reporter.outbox
    }

    pub fn is_polling(&self) -> bool {
        self.followed().git.as_ref().is_some_and(GitWatch::is_polling)
            || self.files.as_ref().is_some_and(|files| files.tree.is_polling())
    }

    pub fn want_status(&self, wanted: bool) {
        self.status_wanted.store(wanted, Ordering::SeqCst);
    }

    /// Puts every change made before the call into the outbox.
    pub async fn flush(&self) -> Result<()> {
        self.catch_up().await?;
        if let Some(files) = &self.files {
            files.flush().await?;
            // Some inputs of a status give no event, such as the global config, and a watched status costs almost
            // nothing.
            if !self.is_polling() && self.last_status.lock().await.is_some() {
                self.reporter.status_due.store(true, Ordering::SeqCst);
            }
        }
        self.publish_status(false).await
    }

    pub async fn mark(&self) -> Result<String> {
        self.require_tree()?.mark(&self.scope.call()).await
    }

    pub async fn changed_since(&self, mark: String) -> Result<ChangedSince> {
        self.require_tree()?.changed_since(mark, &self.scope.call()).await
    }

    fn require_tree(&self) -> Result<&TreeListener> {
        self.scope.call().check()?;
        let missing = || {
            Error::new(Code::Unsupported, "Marks need the work tree watched. Call watch({ worktree: true }).")
        };
        self.files.as_ref().map(|files| &files.tree).ok_or_else(missing)
    }

    /// Work in the background ends when the scope closes, or with an error that closes it.
    fn in_background(self: &Arc<Self>, work: impl Future<Output = Result<()>> + Send + 'static) {
        let subscription = self.clone();
        self.scope.spawn(work, move |outcome| {
            subscription.reporter.report_failure(outcome);
            subscription.scope.close();
            subscription.outbox().push(Event::Ended);
        });
    }

    async fn follow_status(self: Arc<Self>) -> Result<()> {
        let mut last_error = LastError::default();
        let mut next_allowed = Instant::now();
        loop {
            let due = async {
                self.reporter.status_wake.notified().await;
                tokio::time::sleep_until(next_allowed.max(Instant::now() + STATUS_DELAY)).await;
            };
            tokio::select! {
                () = self.scope.closed() => return Ok(()),
                () = due => {}
            }
            let started = Instant::now();
            let mut outcome = self.publish_status(true).await;
            // Under constant change, scanning takes at most half the time.
            next_allowed = Instant::now() + started.elapsed();
            if outcome.is_err() && self.folder.is_some() {
                let _ = tokio::time::timeout(DELETION_TIME, self.scope.closed()).await;
                outcome = self.catch_up().await.and(self.publish_status(true).await);
            }
            self.reporter.report_once(&mut last_error, outcome);
        }
    }

    /// Looks at every file now and then, where the status follows events that the system may drop.
    async fn sweep_behind_hints(self: Arc<Self>, files: Arc<FileEvents>) -> Result<()> {
        let mut last_error = LastError::default();
        let mut pause = SWEEP_INTERVAL;
        loop {
            tokio::select! {
                () = self.scope.closed() => return Ok(()),
                () = tokio::time::sleep(pause) => {}
            }
            if files.tree.has_only_hints() && self.status_wanted.load(Ordering::SeqCst) {
                let started = Instant::now();
                self.reporter.report_once(&mut last_error, self.flush().await);
                pause = SWEEP_INTERVAL.max(started.elapsed() * SWEEP_REST);
            }
        }
    }

    async fn publish_status(&self, follows_hints: bool) -> Result<()> {
        let mut last = self.last_status.lock().await;
        if !self.reporter.status_due.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        let followed = self.followed();
        if !self.status_wanted.load(Ordering::SeqCst) || followed.git.is_none() {
            *last = None;
            return Ok(());
        }
        let call = self.scope.call();
        let status = followed
            .repository
            .status(StatusOptions { follows_hints, ..self.status_options.clone() }, &call)
            .await;
        // After a failure the status stays due, so the next change or flush tries again.
        let status = status.inspect_err(|_| self.reporter.status_due.store(true, Ordering::SeqCst))?;
        let encoded = Arc::new(call.blocking(move || status.reply().into_bytes()).await?);
        if last.as_ref() != Some(&encoded) {
            self.outbox().push(Event::Status(last.insert(encoded).clone()));
        }
        Ok(())
    }
}
