//! A watcher as JavaScript sees it: it joins what `watch` notices to what `status` computes.

mod files;
mod outbox;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use outbox::Outbox;
use serde::Deserialize;
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use self::outbox::Event;
use crate::call::{Call, Scope};
use crate::error::{Code, Error, Result};
use crate::git::Head;
use crate::ignore::{IgnoreOptions, Matcher, OptionRules};
use crate::repository::Repository;
use crate::status::StatusOptions;
use crate::watch::{Change, GitWatch, TreeWatch};
use crate::wire::Amount;

pub const SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait before computing a status. Git writes the index and then HEAD, and one status should cover both.
const STATUS_DELAY: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchOptions {
    worktree: Option<bool>,
    ignore: Option<IgnoreOptions>,
    poll_ms: Option<Amount>,
    line_counts: Option<bool>,
}

pub struct Subscription {
    repository: Arc<Repository>,
    scope: Scope,
    watch: GitWatch,
    tree: Option<Arc<TreeWatch>>,
    last_dirtied: Mutex<u64>,
    feed: Feed,
    /// Held while a status is computed, so that they are published in order.
    last_status: Mutex<Option<Arc<Vec<u8>>>>,
    status_wanted: AtomicBool,
    status_options: StatusOptions,
}

/// The message of a background task's last error. Polling meets a lasting fault on every round, but reports it once.
#[derive(Default)]
struct Trouble(Option<String>);

struct Feed {
    outbox: Outbox,
    status_due: AtomicBool,
    status_wake: Notify,
    /// Whether `degraded` was emitted. The git watch and the tree watch can both fail for one reason, which is reported
    /// once.
    degraded: AtomicBool,
}

impl Feed {
    fn report(&self, change: Change) {
        self.outbox.push(match change {
            Change::Head(head) => Event::Head(head),
            Change::Index => Event::Index,
            Change::Rescan(reason) => Event::Rescan(reason),
            Change::Degraded(_) if self.degraded.swap(true, Ordering::SeqCst) => return,
            Change::Degraded(reason) => Event::Degraded(reason),
            Change::StatusInput => {
                self.status_due.store(true, Ordering::SeqCst);
                return self.status_wake.notify_one();
            }
        });
    }
}

impl Subscription {
    pub async fn start(
        repository: Arc<Repository>,
        options: WatchOptions,
        outbox: Outbox,
        call: &Call,
    ) -> Result<(Arc<Self>, Head)> {
        let call = call.or_timeout(SETUP_TIMEOUT);
        let poll = options.poll_ms.map(Amount::millis);
        if poll.is_some_and(|interval| interval < Duration::from_millis(1)) {
            return Err(Error::invalid("Invalid `pollMs`: it must be 1 or more."));
        }
        let quiet = Matcher::new(OptionRules::in_repository(options.ignore.unwrap_or_default(), false)?);
        let feed =
            Feed { outbox, status_due: false.into(), status_wake: Notify::new(), degraded: false.into() };
        let worktree = &repository.worktree;
        let scope = repository.scope.child();
        let report = |change| feed.report(change);
        let tree = async {
            if options.worktree != Some(true) {
                return Ok::<_, Error>(None);
            }
            let tree = TreeWatch::start(worktree.clone(), quiet, poll.is_none(), &scope, &call).await?;
            Ok(Some(Arc::new(tree)))
        };
        let (git, tree) = tokio::join!(GitWatch::start(worktree.clone(), poll, &call, &report), tree);
        // Closing the scope ends a walk that is still under way.
        let ((watch, head), tree) = git.and_then(|git| Ok((git, tree?))).inspect_err(|_| scope.close())?;
        feed.outbox.start_from(head.clone());

        let last_dirtied = Mutex::default();
        let last_status = Mutex::default();
        let subscription = Arc::new(Self {
            repository,
            scope,
            watch,
            tree,
            last_dirtied,
            feed,
            last_status,
            status_wanted: false.into(),
            status_options: StatusOptions { line_counts: options.line_counts, ..StatusOptions::default() },
        });
        subscription.in_background(subscription.clone().follow_git());
        subscription.in_background(subscription.clone().follow_status());
        if let Some(tree) = &subscription.tree {
            subscription.repository.engine.attach(Arc::<TreeWatch>::downgrade(tree), &subscription.scope);
            subscription.in_background(subscription.clone().follow_files(tree.clone(), poll));
        }
        Ok((subscription, head))
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn outbox(&self) -> &Outbox {
        &self.feed.outbox
    }

    pub fn is_polling(&self) -> bool {
        self.watch.is_polling() || self.tree.as_ref().is_some_and(|tree| tree.is_polling())
    }

    pub fn want_status(&self, wanted: bool) {
        self.status_wanted.store(wanted, Ordering::SeqCst);
    }

    /// Puts every change made before the call into the outbox.
    pub async fn flush(&self) -> Result<()> {
        self.catch_up().await?;
        if let Some(tree) = &self.tree {
            self.flush_files(tree).await?;
            // Some inputs of a status give no event, such as the global config, and a watched status costs almost
            // nothing.
            if !self.is_polling() && self.last_status.lock().await.is_some() {
                self.feed.status_due.store(true, Ordering::SeqCst);
            }
        }
        self.publish_status().await
    }

    /// Work in the background ends when the scope closes, or with an error that closes it.
    fn in_background(self: &Arc<Self>, work: impl Future<Output = Result<()>> + Send + 'static) {
        let subscription = self.clone();
        self.scope.spawn(work, move |outcome| {
            subscription.report_failure(outcome);
            subscription.scope.close();
            subscription.outbox().push(Event::Ended);
        });
    }

    async fn follow_git(self: Arc<Self>) -> Result<()> {
        let mut trouble = Trouble::default();
        let outcome = loop {
            tokio::select! {
                () = self.scope.closed() => break Ok(()),
                () = self.watch.woken() => {}
            }
            match self.catch_up().await {
                Err(error) if error.code == Code::NotARepository => break Err(error),
                outcome => self.report_once(&mut trouble, outcome),
            }
        };
        self.watch.stop().await;
        outcome
    }

    async fn follow_status(self: Arc<Self>) -> Result<()> {
        let mut trouble = Trouble::default();
        let mut next_allowed = Instant::now();
        loop {
            let due = async {
                self.feed.status_wake.notified().await;
                tokio::time::sleep_until(next_allowed.max(Instant::now() + STATUS_DELAY)).await;
            };
            tokio::select! {
                () = self.scope.closed() => return Ok(()),
                () = due => {}
            }
            let started = Instant::now();
            self.report_once(&mut trouble, self.publish_status().await);
            // Under constant change, scanning takes at most half the time.
            next_allowed = Instant::now() + started.elapsed();
        }
    }

    fn report_once(&self, trouble: &mut Trouble, outcome: Result<()>) {
        let last =
            std::mem::replace(&mut trouble.0, outcome.as_ref().err().map(|error| error.message.clone()));
        // A deleted repository is for `follow_git` to report, as the watcher's end.
        if last != trouble.0 && !outcome.as_ref().is_err_and(|error| error.code == Code::NotARepository) {
            self.report_failure(outcome);
        }
    }

    fn report_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome
            && !self.scope.is_closed()
        {
            self.outbox().push(Event::Error(error));
        }
    }

    async fn catch_up(&self) -> Result<()> {
        let report = |change| {
            // The index or the ignore rules may have changed.
            if let (Change::StatusInput, Some(tree)) = (&change, &self.tree) {
                tree.wake();
            }
            self.feed.report(change);
        };
        self.watch.catch_up(&self.scope.call(), &report).await
    }

    async fn publish_status(&self) -> Result<()> {
        let mut last = self.last_status.lock().await;
        if !self.feed.status_due.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        if !self.status_wanted.load(Ordering::SeqCst) {
            *last = None;
            return Ok(());
        }
        let call = self.scope.call();
        let status = self.repository.status(self.status_options.clone(), &call).await;
        // After a failure the status stays due, so the next change or flush tries again.
        let status = status.inspect_err(|_| self.feed.status_due.store(true, Ordering::SeqCst))?;
        let encoded = Arc::new(call.blocking(move || status.reply().into_bytes()).await?);
        if last.as_ref() != Some(&encoded) {
            self.outbox().push(Event::Status(last.insert(encoded).clone()));
        }
        Ok(())
    }
}
