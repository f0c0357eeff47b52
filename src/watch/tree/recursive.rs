//! The work tree's file events on macOS and Windows, which watch a whole tree at once and promise no order.

use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::arrivals::Arrivals;
use crate::call::lock;
use crate::text::Text;
use crate::watch::backend::{Backend, Unavailable};

pub struct Source {
    _backend: Backend,
    arrivals: Arc<Mutex<Arrivals>>,
}

#[expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "the methods are those that inotify needs")]
impl Source {
    /// Whether `take` gives every event from before the call.
    pub const IS_BARRIER: bool = false;

    pub fn start(root: &Path, wake: Arc<Notify>) -> Result<Self, Unavailable> {
        let arrivals = Arc::<Mutex<Arrivals>>::default();
        let handler = {
            let root = root.to_owned();
            let arrivals = arrivals.clone();
            move |notice| {
                lock(&arrivals).receive(notice, &root);
                wake.notify_one();
            }
        };
        let mut backend = Backend::start(root, handler)?;
        backend.watch_tree(root)?;
        Ok(Self { _backend: backend, arrivals })
    }

    pub fn take(&self) -> Arrivals {
        std::mem::take(&mut lock(&self.arrivals))
    }

    pub fn watch(&mut self, _directories: &[Text]) -> Result<(), Unavailable> {
        Ok(())
    }

    pub fn watch_git_dir(&mut self, _directory: &[u8], _git_dir: &Path) -> Result<(), Unavailable> {
        Ok(())
    }

    pub fn unwatch(&mut self, _directories: &[Text]) {}
}
