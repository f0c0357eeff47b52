//! Keeps all of this process's watchers together within half of the user's inotify watches.
//! The rest are for their editor and their build.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::watch::backend::Unavailable;

/// The files that hold the system's limit and that of the user namespace, as in a container.
const LIMITS: [&str; 2] = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];
/// The watches that a watcher is assumed to need outside the work tree, for the git directories.
const OVERHEAD: usize = 16;

static TAKEN: AtomicUsize = AtomicUsize::new(0);

pub struct WatchQuota {
    limit: usize,
    taken: usize,
}

impl WatchQuota {
    pub fn new() -> Self {
        let limits = LIMITS.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
        TAKEN.fetch_add(OVERHEAD, Ordering::Relaxed);
        Self { limit: limits.min().unwrap_or(usize::MAX), taken: OVERHEAD }
    }

    pub fn take(&mut self, count: usize) -> Result<(), Unavailable> {
        let fits = |taken: usize| Some(taken + count).filter(|total| *total <= self.limit / 2);
        TAKEN.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).map_err(|_| {
            format!(
                "The work tree needs more than half of the {} inotify watches allowed. \
                 Raise the sysctl fs.inotify.max_user_watches, or add large directories to .gitignore.",
                self.limit
            )
        })?;
        self.taken += count;
        Ok(())
    }

    pub fn give_back(&mut self, count: usize) {
        let count = count.min(self.taken);
        self.taken -= count;
        TAKEN.fetch_sub(count, Ordering::Relaxed);
    }
}

impl Drop for WatchQuota {
    fn drop(&mut self) {
        self.give_back(self.taken);
    }
}
