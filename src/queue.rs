//! Makes the calls that need one repository or one lock take turns, in the order they were made. Waiting holds no thread.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::call::lock;

/// Keyed by a work tree, a common directory or a lock file, so that every handle and worker shares one queue.
static QUEUES: Mutex<BTreeMap<PathBuf, BTreeMap<u64, Arc<Notify>>>> = Mutex::new(BTreeMap::new());
static TICKETS: AtomicU64 = AtomicU64::new(0);

/// A place in the queue, given up on drop.
pub struct QueueTurn {
    resource: PathBuf,
    ticket: u64,
    reached: Arc<Notify>,
}

impl QueueTurn {
    /// Not async: tasks start in any order, so the place is taken before one is spawned.
    pub fn take(resource: &Path) -> Self {
        let mut queues = lock(&QUEUES);
        let queue = queues.entry(resource.to_owned()).or_default();
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        let reached = Arc::new(Notify::new());
        if queue.is_empty() {
            reached.notify_one();
        }
        queue.insert(ticket, reached.clone());
        Self { resource: resource.to_owned(), ticket, reached }
    }

    pub async fn reached(&self) {
        self.reached.notified().await;
    }
}

impl Drop for QueueTurn {
    fn drop(&mut self) {
        let mut queues = lock(&QUEUES);
        let Some(queue) = queues.get_mut(&self.resource) else { return };
        queue.remove(&self.ticket);
        match queue.first_key_value() {
            Some((_, first)) => first.notify_one(),
            None => drop(queues.remove(&self.resource)),
        }
    }
}
