//! Follows HEAD, the index and the refs. An event only says when to look: what changed is always read from disk.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::event::WatchEvent;
use super::git_files::GitFiles;
use super::overview::Overview;
use super::source::{DirectoryWatches, Notice, Unavailable};
use crate::call::{Call, lock};
use crate::disk::{Stamp, Stamps};
use crate::error::{Code, Error, Result};
use crate::git::{Head, IndexStamp, RefName, Repo};

/// The polling interval when file events are unavailable.
pub const FALLBACK_POLL: Duration = Duration::from_millis(500);
/// How often the root's inode is checked. No event reports the move of a directory above the watched ones.
const INODE_CHECK: Duration = Duration::from_secs(1);
/// The pauses, in milliseconds, in which a git that is halfway through a change may finish it.
const SETTLING_PAUSES: [u64; 4] = [5, 20, 75, 150];

pub struct GitWatch {
    repo: Arc<Repo>,
    inbox: Arc<GitInbox>,
    state: tokio::sync::Mutex<GitWatchState>,
}

/// The state shared with whichever thread reads the events. It does not grow with the number of events.
#[derive(Default)]
struct GitInbox {
    pending: Mutex<PendingWork>,
    files: Mutex<GitFiles>,
    poll: Mutex<Option<Duration>>,
    /// The inodes that the root and the git directory had when the watches were set.
    inodes: Mutex<Option<Inodes>>,
    wake: Notify,
}

type Inodes = [Option<u64>; 2];

#[derive(Default)]
struct PendingWork {
    touched: bool,
    /// A watched directory came, went or was replaced.
    rewatch: bool,
    lost: Option<String>,
}

#[derive(Default)]
struct GitWatchState {
    backend: Option<DirectoryWatches>,
    head: Head,
    index: Option<IndexStamp>,
    refs: Vec<RefName>,
    stamps: Arc<AllStamps>,
    overview: Arc<Overview>,
    /// Whether the last refresh succeeded. If not, the next one sets all watches and reads everything again.
    is_refreshed: bool,
}

#[derive(Default)]
struct AllStamps {
    files: Stamps,
    config: Stamps,
}

/// Everything that a refresh reads from disk, taken in one blocking call because thread switches are most of the
/// latency.
struct DiskSample {
    stamps: AllStamps,
    any_changed: bool,
    config_changed: bool,
    /// `None` if git must be asked.
    head: Option<Head>,
    index: Option<IndexStamp>,
}

impl GitInbox {
    /// Reports lost events if the root or the git directory was replaced: a watch follows the old directory, not its
    /// path. Blocks.
    fn check_inodes(&self, repo: &Repo) {
        let now = [&repo.root, &repo.git_dir].map(|dir| Stamp::of(dir).map(|stamp| stamp.inode()));
        if lock(&self.inodes).replace(now).is_some_and(|then| then != now) {
            self.receive(Notice::Lost("The work tree's directory was moved or replaced.".into()));
        }
    }

    fn receive(&self, notice: Notice) {
        let mut pending = lock(&self.pending);
        match notice {
            Notice::Lost(reason) => {
                *pending = PendingWork { touched: true, rewatch: true, lost: Some(reason) }
            }
            Notice::Changed(path, _) => {
                let list = lock(&self.files);
                let rewatch = list.watched.contains(&path);
                let is_status_input = rewatch || list.files.contains(&path);
                if !is_status_input && !list.is_in_overview(&path) {
                    return;
                }
                pending.touched |= is_status_input;
                pending.rewatch |= rewatch;
            }
        }
        self.wake.notify_one();
    }
}

impl GitWatch {
    /// Resolves, with the head, once no later change can be missed.
    pub async fn start(
        repo: Arc<Repo>,
        poll: Option<Duration>,
        call: &Call,
        report: &(impl Fn(WatchEvent) + Sync),
    ) -> Result<(Self, Head)> {
        let inbox = Arc::new(GitInbox { poll: Mutex::new(poll), ..GitInbox::default() });
        let watch = Self { repo, inbox, state: tokio::sync::Mutex::default() };
        let mut state = watch.state.lock().await;
        if poll.is_none() {
            let inbox = watch.inbox.clone();
            let repo = watch.repo.clone();
            let started = call
                .looking(move || DirectoryWatches::start(&repo.git_dir, move |notice| inbox.receive(notice)));
            state.backend = started.await?.map_err(|reason| watch.degrade(reason, report)).ok();
        }
        // The first refresh only finds the starting state, so it reports nothing but a fall back to polling.
        let only_notices = |change| {
            if matches!(change, WatchEvent::Degraded(_)) {
                report(change);
            }
        };
        watch.refresh(&mut state, call, &only_notices).await?;
        watch.refresh_overview(&mut state, call, &only_notices).await?;
        let head = state.head.clone();
        drop(state);
        Ok((watch, head))
    }

    pub fn is_polling(&self) -> bool {
        lock(&self.inbox.poll).is_some()
    }

    /// Resolves when there may be something to report.
    pub async fn woken(&self, call: &Call) {
        let poll = *lock(&self.inbox.poll);
        match poll {
            Some(interval) => tokio::time::sleep(interval).await,
            None => {
                while tokio::time::timeout(INODE_CHECK, self.inbox.wake.notified()).await.is_err() {
                    let inbox = self.inbox.clone();
                    let repo = self.repo.clone();
                    let _ = call.looking(move || inbox.check_inodes(&repo)).await;
                }
            }
        }
    }

    /// Reports every change made before the call.
    pub async fn catch_up(&self, call: &Call, report: &(impl Fn(WatchEvent) + Sync)) -> Result<()> {
        let mut state = call.wait(self.state.lock()).await?;
        let Err(error) = self.refresh_outdated(&mut state, call, report).await else { return Ok(()) };
        if state.backend.is_none() && !self.is_polling() && error.code == Code::Timeout {
            self.degrade("Adding watches timed out.".into(), report);
        }
        let repo = self.repo.clone();
        call.looking(move || repo.check_exists()).await??;
        // The repository exists, so this error comes from a garbled HEAD. That can be repaired, and must not end the
        // watcher.
        Err(if error.code == Code::NotARepository { Error { code: Code::GitFailed, ..error } } else { error })
    }

    /// Frees the watches now, even if others still hold this value.
    pub async fn stop(&self) {
        self.state.lock().await.backend = None;
    }

    /// HEAD comes first, since reading every ref can take long.
    async fn refresh_outdated(
        &self,
        state: &mut GitWatchState,
        call: &Call,
        report: &(impl Fn(WatchEvent) + Sync),
    ) -> Result<()> {
        let (stamps, overview, repo) = (state.stamps.clone(), state.overview.clone(), self.repo.clone());
        let is_quiet = state.is_refreshed && !lock(&self.inbox.pending).touched;
        let look =
            move || (stamps.files.are_current() && repo.exists().unwrap_or(false), overview.is_current());
        let (is_head_current, is_overview_current) =
            if is_quiet { call.looking(look).await? } else { (false, false) };
        if !is_head_current {
            self.refresh(state, call, report).await?;
        }
        if is_overview_current { Ok(()) } else { self.refresh_overview(state, call, report).await }
    }

    async fn refresh_overview(
        &self,
        state: &mut GitWatchState,
        call: &Call,
        report: &(impl Fn(WatchEvent) + Sync),
    ) -> Result<()> {
        loop {
            let (known, repo, inbox) = (state.overview.clone(), self.repo.clone(), self.inbox.clone());
            let read = move |call: &Call| {
                if known.is_current() {
                    return Ok(Some(known));
                }
                let watched = lock(&inbox.files).overview.clone();
                Ok(Overview::read(&repo, &watched, call)?.map(Arc::new))
            };
            if let Some(overview) = call.reading(read).await? {
                if std::mem::replace(&mut state.overview, overview).digest != state.overview.digest {
                    report(WatchEvent::Refs);
                }
                return Ok(());
            }
            self.rewatch(state, call, report).await?;
        }
    }

    async fn refresh(
        &self,
        state: &mut GitWatchState,
        call: &Call,
        report: &(impl Fn(WatchEvent) + Sync),
    ) -> Result<()> {
        let PendingWork { touched, rewatch, lost } = std::mem::take(&mut *lock(&self.inbox.pending));
        let from_scratch = !std::mem::take(&mut state.is_refreshed);
        let mut status_input_changed = touched || from_scratch;
        let mut rewatch = rewatch || from_scratch;
        // Watches are set before reading, so that no change is missed. A new branch needs other watches, hence the
        // loop.
        loop {
            if rewatch {
                self.rewatch(state, call, report).await?;
            }
            let DiskSample { stamps, any_changed, config_changed, head, index } =
                self.sample(state, call).await?;
            state.stamps = Arc::new(stamps);
            status_input_changed |= any_changed;
            let head = match head {
                Some(head) => head,
                None => self.settled_head(&state.head, call).await?,
            };

            // An unborn branch has no upstream to ask for, so its first commit counts as a new branch.
            let same_branch =
                head.branch == state.head.branch && head.commit.is_some() == state.head.commit.is_some();
            if head != state.head {
                state.head = head.clone();
                status_input_changed = true;
                report(WatchEvent::Head(head));
            }
            if index != state.index {
                state.index = index;
                report(WatchEvent::Index);
            }
            if same_branch && !config_changed && !from_scratch {
                break;
            }
            let repo = self.repo.clone();
            let refs = match state.head.branch.clone() {
                Some(branch) => call.reading(move |call| repo.branch_refs(&branch, call)).await?,
                None => Vec::new(),
            };
            if refs == state.refs {
                break;
            }
            state.refs = refs;
            rewatch = true;
        }
        state.is_refreshed = true;
        if let Some(reason) = lost {
            report(WatchEvent::Rescan(reason));
        }
        if status_input_changed {
            report(WatchEvent::StatusInput);
        }
        Ok(())
    }

    async fn sample(&self, state: &GitWatchState, call: &Call) -> Result<DiskSample> {
        let old = state.stamps.clone();
        let files = lock(&self.inbox.files).files.clone();
        let repo = self.repo.clone();
        call.looking(move || DiskSample {
            stamps: AllStamps { files: Stamps::take(files), config: Stamps::take(repo.own_config_files()) },
            any_changed: old.files.differ(),
            config_changed: old.config.differ(),
            // A branch that looks unborn may only be halfway through a rename.
            head: repo
                .head_from_files()
                .filter(|head| head.commit.is_some() && repo.exists().unwrap_or(false)),
            index: repo.index_stamp(),
        })
        .await
    }

    async fn rewatch(
        &self,
        state: &mut GitWatchState,
        call: &Call,
        report: &(impl Fn(WatchEvent) + Sync),
    ) -> Result<()> {
        let backend = state.backend.take();
        let inbox = self.inbox.clone();
        let repo = self.repo.clone();
        let refs = state.refs.clone();
        let update = move || {
            inbox.check_inodes(&repo);
            let list = GitFiles::new(&repo, &refs);
            let old = std::mem::replace(&mut *lock(&inbox.files), list.clone());
            let update = |mut backend: DirectoryWatches| {
                backend.unwatch(old.watched.difference(&list.watched).cloned());
                backend.watch(list.watched).map(|()| backend)
            };
            backend.map(update).transpose()
        };
        state.backend =
            call.looking(update).await?.map_err(|reason| self.degrade(reason, report)).ok().flatten();
        Ok(())
    }

    fn degrade(&self, reason: Unavailable, report: &impl Fn(WatchEvent)) {
        *lock(&self.inbox.poll) = Some(FALLBACK_POLL);
        self.inbox.wake.notify_one();
        report(WatchEvent::Degraded(reason));
    }

    async fn read_head(&self, call: &Call) -> Result<Head> {
        let repo = self.repo.clone();
        call.reading(move |call| repo.head(call)).await
    }

    /// Reads HEAD, retrying briefly: a branch that is being renamed looks unborn, and a HEAD being rewritten looks like
    /// no repository.
    async fn settled_head(&self, previous: &Head, call: &Call) -> Result<Head> {
        let mut head = self.read_head(call).await;
        for pause in SETTLING_PAUSES {
            let settled = match &head {
                Ok(head) => {
                    head.commit.is_some() || previous.commit.is_none() || head.branch != previous.branch
                }
                Err(error) => error.is_stop(),
            };
            if settled {
                break;
            }
            call.wait(tokio::time::sleep(Duration::from_millis(pause))).await?;
            head = self.read_head(call).await;
        }
        let repo = self.repo.clone();
        call.looking(move || repo.check_exists()).await?.and(head)
    }
}
