//! The watchers that JavaScript has opened on one watched tree. Each has its own record of the files that changed.

use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use super::file_log::FileLog;
use crate::call::lock;
use crate::ignore::Matcher;
use crate::repo_path::RepoPath;
use crate::watch::event::WatchEvent;

pub struct Listener {
    pub wake: Notify,
    /// The caller's `ignore` option. Its paths still count for the status, but give no file events.
    muted: Matcher,
    pub files: Mutex<FileLog>,
    pub notices: Mutex<Vec<WatchEvent>>,
}

#[derive(Default)]
pub struct Listeners(Mutex<Vec<Weak<Listener>>>);

impl Listener {
    pub fn new(muted: Matcher) -> Arc<Self> {
        Arc::new(Self { wake: Notify::new(), muted, files: FileLog::new().into(), notices: Mutex::default() })
    }
}

impl Listeners {
    /// The listener hears of changes for as long as the caller keeps it.
    pub fn add(&self, listener: &Arc<Listener>) {
        let mut all = lock(&self.0);
        all.retain(|listener| listener.strong_count() > 0);
        all.push(Arc::downgrade(listener));
    }

    pub fn remove(&self, listener: &Arc<Listener>) {
        lock(&self.0).retain(|other| other.as_ptr() != Arc::as_ptr(listener));
    }

    fn all(&self) -> Vec<Arc<Listener>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn wake(&self) {
        for listener in self.all() {
            listener.wake.notify_one();
        }
    }

    pub fn record(&self, path: &RepoPath, existed: bool, exists: bool) {
        for listener in self.all().iter().filter(|listener| !listener.muted.ignores(path).unwrap_or(false)) {
            lock(&listener.files).record(path, existed, exists);
        }
    }

    /// Passes on a notice after which some changes may be missing from each record.
    pub fn report_loss(&self, notice: &WatchEvent) {
        for listener in self.all() {
            lock(&listener.files).note_loss();
            lock(&listener.notices).push(notice.clone());
            listener.wake.notify_one();
        }
    }
}
