//! The work tree's file events on macOS and Windows, which watch a whole tree at once and promise no order.

use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::path_events::PathEvents;
use crate::call::lock;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::watch::backend::{Backend, Unavailable};

pub struct EventSource {
    _backend: Backend,
    path_events: Arc<Mutex<PathEvents>>,
}

#[expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "the methods are those that inotify needs")]
impl EventSource {
    /// Whether `take` gives every event from before the call.
    pub const IS_BARRIER: bool = false;

    pub fn start(root: &Path, wake: Arc<Notify>) -> Result<Self, Unavailable> {
        let path_events = Arc::<Mutex<PathEvents>>::default();
        let handler = {
            let root = root.to_owned();
            let path_events = path_events.clone();
            move |notice| {
                lock(&path_events).receive(notice, &root);
                wake.notify_one();
            }
        };
        let mut backend = Backend::start(root, handler)?;
        backend.watch_tree(root)?;
        Ok(Self { _backend: backend, path_events })
    }

    pub fn take(&self) -> PathEvents {
        std::mem::take(&mut lock(&self.path_events))
    }

    pub fn watch(&mut self, _directories: &[RepoPathBuf]) -> Result<(), Unavailable> {
        Ok(())
    }

    pub fn watch_git_dir(&mut self, _directory: &RepoPath, _git_dir: &Path) -> Result<(), Unavailable> {
        Ok(())
    }

    pub fn unwatch(&mut self, _directories: &[RepoPathBuf]) {}
}
