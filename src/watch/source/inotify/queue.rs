//! The one inotify instance of this process, which all its watchers share. It is closed with the last of them.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use smallvec::SmallVec;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio_util::task::AbortOnDropHandle;

use super::mounts::MountTable;
use crate::call::lock;
use crate::watch::source::contract::Unavailable;
use crate::watch::source::path_events::PathEvent;

/// Opens and reads are left out, or gitkeel's own would be reported. Close-after-write is the only trace of an mmap
/// write.
pub const WRITES: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE));
/// The files that hold the system's limit and that of the user namespace, as in a container.
const LIMITS: [&str; 2] = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];

pub struct Inotify {
    queue: Arc<Queue>,
    /// `None` if the system does not tell of mounts.
    pub mounts: Option<MountTable>,
    /// Empties the kernel's queue as events come, so that it does not overflow between two reads.
    _reader: AbortOnDropHandle<()>,
}

struct Queue {
    descriptor: AsyncFd<OwnedFd>,
    /// Held while events are read and passed on, and never across a call that can wait for a disk.
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
struct Listeners {
    by_watch: HashMap<i32, SmallVec<[Listener; 1]>>,
    added: u64,
    removed_watches: u64,
}

struct Listener {
    id: u64,
    unwanted: ReadFlags,
    hear: Arc<dyn Fn(Heard<'_>) + Send + Sync>,
}

#[derive(Clone, Copy)]
pub enum Heard<'a> {
    /// With no name, it is about the watched file or directory itself.
    Change(Option<&'a [u8]>, PathEvent),
    Overflow,
}

/// One listener's share in a watch.
pub struct InotifyWatch {
    inotify: Arc<Inotify>,
    watch: i32,
    id: u64,
}

impl Inotify {
    pub fn shared() -> Result<Arc<Self>, Unavailable> {
        static SHARED: Mutex<Weak<Inotify>> = Mutex::new(Weak::new());
        let mut shared = lock(&SHARED);
        if let Some(inotify) = shared.upgrade() {
            return Ok(inotify);
        }
        let descriptor = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(explain)?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as it is owned.
        let descriptor = unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }
            .map_err(|cause| format!("File events are unavailable: {cause}"))?;
        let queue = Arc::new(Queue { descriptor, listeners: Mutex::default() });
        let reader = AbortOnDropHandle::new(tokio::spawn(read_as_events_come(queue.clone())));
        let inotify = Arc::new(Self { queue, mounts: MountTable::open(), _reader: reader });
        *shared = Arc::downgrade(&inotify);
        Ok(inotify)
    }

    /// Passes on every event from before the call. Touches no file system.
    pub fn drain(&self) {
        self.queue.read_all();
    }

    pub fn watch_count(&self) -> usize {
        lock(&self.queue.listeners).by_watch.len()
    }

    /// Has `hear` called for the `events` at `path`, where no symlink is followed. It runs under the queue's lock.
    /// Events can be missed until this returns, so the caller looks at `path` afterwards. Blocks.
    pub fn watch(
        self: &Arc<Self>,
        path: &Path,
        events: WatchFlags,
        hear: impl Fn(Heard<'_>) + Send + Sync + 'static,
    ) -> Result<InotifyWatch, Errno> {
        let hear = Arc::new(hear);
        let unwanted = ReadFlags::from_bits_truncate((WatchFlags::ALL_EVENTS - events).bits());
        let mut _doubted = None;
        loop {
            let removed_before = lock(&self.queue.listeners).removed_watches;
            let flags = events | WatchFlags::DONT_FOLLOW | WatchFlags::MASK_ADD;
            let watch = inotify::add_watch(self.queue.descriptor.get_ref(), path, flags)?;
            let mut listeners = lock(&self.queue.listeners);
            // The kernel gives one watch to all who name an inode, and its last listener may have just removed it.
            let is_alive =
                listeners.removed_watches == removed_before || listeners.by_watch.contains_key(&watch);
            listeners.added += 1;
            let id = listeners.added;
            listeners.by_watch.entry(watch).or_default().push(Listener { id, unwanted, hear: hear.clone() });
            drop(listeners);
            let share = InotifyWatch { inotify: self.clone(), watch, id };
            if is_alive {
                return Ok(share);
            }
            // While this share is held, asking again shows whether the watch still exists.
            _doubted = Some(share);
        }
    }
}

impl Drop for InotifyWatch {
    fn drop(&mut self) {
        let queue = &self.inotify.queue;
        let mut listeners = lock(&queue.listeners);
        let sharing = listeners.by_watch.entry(self.watch).or_default();
        sharing.retain(|listener| listener.id != self.id);
        if sharing.is_empty() {
            listeners.by_watch.remove(&self.watch);
            listeners.removed_watches += 1;
            // Removing a watch fails only if the system has removed it already.
            let _ = inotify::remove_watch(queue.descriptor.get_ref(), self.watch);
        }
    }
}

async fn read_as_events_come(queue: Arc<Queue>) {
    while let Ok(mut readable) = queue.descriptor.readable().await {
        readable.clear_ready();
        queue.read_all();
        // A busy writer must not keep the runtime from its other tasks.
        tokio::task::yield_now().await;
    }
}

impl Queue {
    /// Reads at least the events that were queued at the start, and then stops, so that a constant writer cannot keep
    /// it going.
    fn read_all(&self) {
        const EVENT_BYTES: u64 = 16;
        let listeners = lock(&self.listeners);
        let descriptor = self.descriptor.get_ref();
        let mut left = rustix::io::ioctl_fionread(descriptor).unwrap_or(u64::MAX);
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(descriptor, &mut buffer);
        while left > 0 || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) => listeners.pass_on(&event),
                Err(Errno::AGAIN) => break,
                Err(_) => return listeners.report_overflow(),
            }
            left = left.saturating_sub(EVENT_BYTES);
        }
    }
}

impl Listeners {
    fn pass_on(&self, event: &inotify::Event<'_>) {
        let flags = event.events() - ReadFlags::ISDIR;
        let kind = match flags {
            ReadFlags::QUEUE_OVERFLOW => return self.report_overflow(),
            ReadFlags::IGNORED => return,
            ReadFlags::CLOSE_WRITE => PathEvent::Closed,
            ReadFlags::MODIFY | ReadFlags::ATTRIB => PathEvent::Modified,
            _ => PathEvent::Replaced,
        };
        let heard = Heard::Change(event.file_name().map(std::ffi::CStr::to_bytes), kind);
        for listener in self.by_watch.get(&event.wd()).into_iter().flatten() {
            if !listener.unwanted.contains(flags) {
                (listener.hear)(heard);
            }
        }
    }

    fn report_overflow(&self) {
        self.by_watch.values().flatten().for_each(|listener| (listener.hear)(Heard::Overflow));
    }
}

/// How many watches the user may have. Blocks.
pub fn watch_limit() -> usize {
    let limits = LIMITS.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.min().unwrap_or(usize::MAX)
}

pub fn explain(error: Errno) -> Unavailable {
    match error {
        Errno::NOSPC => "No inotify watches are left. Raise the sysctl fs.inotify.max_user_watches.".into(),
        Errno::MFILE => "No inotify instances or file descriptors are left. \
            Raise the sysctl fs.inotify.max_user_instances, or `ulimit -n`."
            .into(),
        _ => format!("File events are unavailable: {error}"),
    }
}
