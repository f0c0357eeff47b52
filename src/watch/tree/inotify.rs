//! The work tree's file events on Linux, read straight from inotify.
//!
//! The kernel queues an event inside the writer's own system call, so reading the queue until it is empty is a barrier:
//! every earlier change has then arrived. The notify crate hides the queue behind a thread, and so is not used.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use smallvec::SmallVec;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::path_events::{PathEvent, PathEvents};
use super::quota::WatchQuota;
use crate::call::lock;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::backend::{self, OVERFLOWED, Unavailable};

/// Opens and reads are left out, or gitkeel's own would be reported. Close-after-write is the only trace of an mmap
/// write.
const EVENTS: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct EventSource {
    root: PathBuf,
    queue: Arc<InotifyQueue>,
    descriptors: HashMap<WatchTarget, i32>,
    quota: WatchQuota,
    /// Empties the kernel's queue as events come, so that it does not overflow between two reads.
    _reader: AbortOnDropHandle<()>,
}

struct InotifyQueue {
    inotify: AsyncFd<OwnedFd>,
    inbox: Mutex<InotifyInbox>,
    wake: Arc<Notify>,
}

#[derive(Default)]
struct InotifyInbox {
    path_events: PathEvents,
    /// The targets of each watch descriptor. A moved directory has two, until its old path is unwatched.
    targets: HashMap<i32, SmallVec<[WatchTarget; 1]>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum WatchTarget {
    Directory(RepoPathBuf),
    /// The git directory of the nested repository at this path. Its events name no path, and only wake the watcher.
    GitDirOf(RepoPathBuf),
}

impl EventSource {
    /// Whether `take` gives every event from before the call.
    pub const IS_BARRIER: bool = true;

    pub fn start(root: &Path, wake: Arc<Notify>) -> Result<Self, Unavailable> {
        backend::check_is_local(root)?;
        let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(explain)?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as it is owned.
        let inotify = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }
            .map_err(|cause| backend::explain(&notify::Error::io(cause.into())))?;
        let queue = Arc::new(InotifyQueue { inotify, inbox: Mutex::default(), wake });
        Ok(Self {
            root: root.to_owned(),
            _reader: AbortOnDropHandle::new(tokio::spawn(read_as_events_come(queue.clone()))),
            queue,
            descriptors: HashMap::default(),
            quota: WatchQuota::new(),
        })
    }

    pub fn take(&self) -> PathEvents {
        let mut inbox = lock(&self.queue.inbox);
        self.queue.read_all(&mut inbox);
        std::mem::take(&mut inbox.path_events)
    }

    pub fn watch(&mut self, directories: &[RepoPathBuf]) -> Result<(), Unavailable> {
        directories.iter().try_for_each(|directory| {
            self.add(WatchTarget::Directory(directory.clone()), &directory.on_disk(&self.root))
        })
    }

    pub fn watch_git_dir(&mut self, directory: &RepoPath, git_dir: &Path) -> Result<(), Unavailable> {
        self.add(WatchTarget::GitDirOf(directory.into()), git_dir)
    }

    pub fn unwatch(&mut self, directories: &[RepoPathBuf]) {
        for directory in directories {
            self.remove(&WatchTarget::GitDirOf(directory.clone()));
            self.remove(&WatchTarget::Directory(directory.clone()));
        }
    }

    /// Adds a watch. A directory that is gone or unreadable is skipped, since its parent reports when that changes.
    fn add(&mut self, target: WatchTarget, on_disk: &Path) -> Result<(), Unavailable> {
        self.remove(&target);
        self.quota.take(1)?;
        // The lock is not held across a call that can wait for the disk. Until the target is known its events are
        // dropped, which loses nothing: the directory is listed after this.
        match inotify::add_watch(self.queue.inotify.get_ref(), on_disk, EVENTS) {
            Ok(descriptor) => {
                lock(&self.queue.inbox).targets.entry(descriptor).or_default().push(target.clone());
                self.descriptors.insert(target, descriptor);
            }
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::NAMETOOLONG) => {
                self.quota.give_back(1);
            }
            Err(error) => return Err(explain(error)),
        }
        Ok(())
    }

    fn remove(&mut self, target: &WatchTarget) {
        let Some(descriptor) = self.descriptors.remove(target) else { return };
        self.quota.give_back(1);
        let mut inbox = lock(&self.queue.inbox);
        let targets = inbox.targets.entry(descriptor).or_default();
        targets.retain(|other| other != target);
        if targets.is_empty() {
            inbox.targets.remove(&descriptor);
            // Removing a watch fails only if the system has removed it already.
            let _ = inotify::remove_watch(self.queue.inotify.get_ref(), descriptor);
        }
    }
}

async fn read_as_events_come(queue: Arc<InotifyQueue>) {
    while let Ok(mut readable) = queue.inotify.readable().await {
        readable.clear_ready();
        queue.read_all(&mut lock(&queue.inbox));
        // A busy writer must not keep the runtime from its other tasks.
        tokio::task::yield_now().await;
    }
}

impl InotifyQueue {
    /// Reads at least the events that were queued at the start, and then stops, so that a constant writer cannot keep
    /// it going.
    fn read_all(&self, inbox: &mut InotifyInbox) {
        /// The fixed part of an event. Its name takes more.
        const EVENT_BYTES: u64 = 16;
        let descriptor = self.inotify.get_ref();
        let most_events =
            rustix::io::ioctl_fionread(descriptor).map_or(u64::MAX, |bytes| bytes / EVENT_BYTES);
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(descriptor, &mut buffer);
        let mut count = 0;
        while count < most_events || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) => inbox.receive(&event),
                Err(Errno::AGAIN) => break,
                Err(error) => {
                    inbox.path_events.lose(format!("Reading file events failed: {error}"));
                    count = most_events;
                }
            }
            count = count.saturating_add(1);
        }
        if count > 0 {
            self.wake.notify_one();
        }
    }
}

impl InotifyInbox {
    fn receive(&mut self, event: &inotify::Event<'_>) {
        let flags = event.events();
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            return self.path_events.lose(OVERFLOWED.into());
        }
        let event_kind = match flags - ReadFlags::ISDIR {
            ReadFlags::IGNORED => return,
            ReadFlags::CLOSE_WRITE => PathEvent::Closed,
            ReadFlags::MODIFY | ReadFlags::ATTRIB => PathEvent::Modified,
            _ => PathEvent::Replaced,
        };
        for target in self.targets.get(&event.wd()).into_iter().flatten() {
            match (target, event.file_name()) {
                (WatchTarget::Directory(directory), Some(name)) => {
                    self.path_events.add(directory.join(name.to_bytes()), event_kind);
                }
                (WatchTarget::Directory(directory), None) => {
                    self.path_events.add(directory.clone(), event_kind);
                }
                (WatchTarget::GitDirOf(_), _) => {}
            }
        }
    }
}

fn explain(error: Errno) -> Unavailable {
    backend::explain(&match error {
        Errno::NOSPC => notify::Error::new(notify::ErrorKind::MaxFilesWatch),
        _ => notify::Error::io(error.into()),
    })
}
