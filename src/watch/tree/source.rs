//! The work tree's file events, and the barrier that shows when all earlier ones have arrived.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use notify::EventKind;
use notify::event::ModifyKind;
use tokio::sync::Notify;

use super::allowance::Allowance;
use crate::call::lock;
use crate::disk::ScratchFile;
use crate::git::Worktree;
use crate::path;
use crate::text::Text;
use crate::watch::backend::{Backend, Notice, Unavailable};

/// inotify watches one directory at a time, and keeps all events of an instance in order.
/// The other systems watch a whole tree, and promise no order.
const IS_INOTIFY: bool = cfg!(target_os = "linux");
/// Past this many waiting paths, looking at everything is the cheaper way.
const MAX_WAITING: usize = 200_000;
const BARRIER_TIMEOUT: Duration = Duration::from_secs(2);

/// The most that happened to a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    /// It was open for writing. Only a write through mmap leaves no other trace.
    Closed,
    Modified,
    /// It came, went, or another took its place.
    Replaced,
}

/// What has arrived and not been looked at.
#[derive(Default)]
pub struct Arrivals {
    pub paths: HashMap<Text, Arrival>,
    pub lost: Option<String>,
}

#[derive(Default)]
struct Inbox {
    /// With the number of the newest cookie seen.
    arrivals: Mutex<(Arrivals, u64)>,
    cookie_or_loss: Condvar,
}

pub struct Source {
    backend: Backend,
    root: PathBuf,
    inbox: Arc<Inbox>,
    allowance: Allowance,
    cookie: Option<Cookie>,
    /// By the directory whose `.git` leads to each.
    git_dirs: HashMap<Text, PathBuf>,
}

/// A file named by a number, in a private directory: one in `.git` would wake the user's editor.
struct Cookie {
    directory: ScratchFile,
    number: u64,
}

impl Source {
    pub fn start(worktree: &Worktree, wake: Arc<Notify>) -> Result<Self, Unavailable> {
        let (root, inbox) = (worktree.root.clone(), Arc::<Inbox>::default());
        let cookie = IS_INOTIFY.then(|| Cookie::create(worktree)).flatten();
        let cookies = cookie.as_ref().map(|cookie| cookie.directory.path().to_owned());
        let handler = {
            let (root, inbox, cookies) = (root.clone(), inbox.clone(), cookies.clone());
            move |notice| inbox.receive(notice, &root, cookies.as_deref(), &wake)
        };
        let mut backend = Backend::start(&root, handler)?;
        backend.watch(cookies)?;
        if !IS_INOTIFY {
            backend.watch_tree(&root)?;
        }
        Ok(Self { backend, root, inbox, allowance: Allowance::new(), cookie, git_dirs: HashMap::default() })
    }

    pub fn has_barrier(&self) -> bool {
        self.cookie.is_some()
    }

    /// Returns once every event from before the call has arrived, or is known to be lost.
    pub fn barrier(&mut self) {
        let Some(cookie) = &mut self.cookie else { return };
        let name = |number: u64| cookie.directory.path().join(number.to_string());
        let renamed = std::fs::rename(name(cookie.number), name(cookie.number + 1));
        cookie.number += 1;
        let is_awaited =
            |(arrivals, seen): &mut (Arrivals, u64)| arrivals.lost.is_none() && *seen < cookie.number;
        let timeout = if renamed.is_ok() { BARRIER_TIMEOUT } else { Duration::ZERO };
        let waited =
            self.inbox.cookie_or_loss.wait_timeout_while(lock(&self.inbox.arrivals), timeout, is_awaited);
        let (mut arrivals, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if is_awaited(&mut arrivals) {
            arrivals.0.lost = Some("The watcher's own test event did not arrive.".into());
        }
    }

    pub fn take(&self) -> Arrivals {
        std::mem::take(&mut lock(&self.inbox.arrivals).0)
    }

    pub fn watch(&mut self, directories: &[Text]) -> Result<(), Unavailable> {
        if IS_INOTIFY {
            self.allowance.take(directories.len())?;
            self.backend.watch(directories.iter().map(|directory| on_disk(&self.root, directory)))?;
        }
        Ok(())
    }

    /// Its events say nothing of any file. They only wake the watcher, to look at the repository.
    pub fn watch_git_dir(&mut self, directory: &[u8], git_dir: PathBuf) -> Result<(), Unavailable> {
        if IS_INOTIFY {
            if self.git_dirs.insert(directory.into(), git_dir.clone()).is_none() {
                self.allowance.take(1)?;
            }
            self.backend.watch([git_dir])?;
        }
        Ok(())
    }

    pub fn unwatch(&mut self, directories: &[Text]) {
        if IS_INOTIFY {
            let mut paths: Vec<_> =
                directories.iter().filter_map(|directory| self.git_dirs.remove(directory)).collect();
            paths.extend(directories.iter().map(|directory| on_disk(&self.root, directory)));
            self.allowance.give_back(paths.len());
            self.backend.unwatch(paths);
        }
    }
}

fn on_disk(root: &Path, directory: &[u8]) -> PathBuf {
    if directory.is_empty() { root.to_owned() } else { path::on_disk(root, directory) }
}

impl Cookie {
    fn create(worktree: &Worktree) -> Option<Self> {
        let directory = worktree.scratch.directory().ok()?;
        std::fs::write(directory.path().join("0"), "").ok()?;
        Some(Self { directory, number: 0 })
    }
}

impl Inbox {
    fn receive(&self, notice: Notice, root: &Path, cookies: Option<&Path>, wake: &Notify) {
        let mut guard = lock(&self.arrivals);
        let (arrivals, seen) = &mut *guard;
        let seen_before = *seen;
        match notice {
            Notice::Lost(reason) => arrivals.lost = Some(reason),
            Notice::Event(event) => {
                let arrival = match event.kind {
                    EventKind::Access(_) => Arrival::Closed,
                    EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)) => Arrival::Modified,
                    _ => Arrival::Replaced,
                };
                for path in &event.paths {
                    if let Some(name) = cookies.and_then(|cookies| path.strip_prefix(cookies).ok()) {
                        *seen = name.to_string_lossy().parse().unwrap_or(0).max(*seen);
                        continue;
                    }
                    if let Some(path) = path.strip_prefix(root).ok().and_then(path::normalize) {
                        arrivals
                            .paths
                            .entry(path)
                            .and_modify(|known| *known = arrival.max(*known))
                            .or_insert(arrival);
                    }
                    wake.notify_one();
                }
                if arrivals.paths.len() > MAX_WAITING {
                    arrivals.lost = Some("Events came faster than they could be handled.".into());
                }
            }
        }
        if arrivals.lost.is_some() {
            arrivals.paths.clear();
            wake.notify_one();
        }
        // One rename is several events. Waking for each, or before unlocking, costs the waiter thread switches.
        if arrivals.lost.is_some() || *seen > seen_before {
            drop(guard);
            self.cookie_or_loss.notify_all();
        }
    }
}
