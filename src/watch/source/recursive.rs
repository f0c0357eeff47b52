//! The work tree's file events on macOS and Windows, which watch a whole tree at once.

use std::sync::{Arc, Mutex};

use super::contract::{EventSource, Notice, Unavailable, Wake};
use super::cookie::Cookies;
use super::path_events::PathEvents;
use crate::call::lock;
use crate::engine::Coverage;
use crate::git::Repo;
use crate::repo_path;

pub type Receive = Box<dyn Fn(Notice) + Send + Sync>;

pub struct RecursiveSource<F> {
    /// Gives events until it is dropped.
    _feed: F,
    path_events: Arc<Mutex<PathEvents>>,
    /// `None` if the events are only hints.
    cookies: Option<Arc<Cookies>>,
}

#[cfg(not(target_os = "linux"))]
pub fn start_source(repo: &Repo, wake: Wake) -> Result<Box<dyn EventSource>, Unavailable> {
    let feed = |receive| {
        let mut backend = super::backend::Backend::start(&repo.root, receive)?;
        backend.watch_tree(&repo.root).map(|()| backend)
    };
    // FSEvents can report a write after a later cookie, and none while the file is held open.
    Ok(Box::new(RecursiveSource::start(repo, cfg!(windows), wake, feed)?))
}

impl<F> RecursiveSource<F> {
    /// `is_ordered` says that the feed keeps the order of its events, and tells when it drops some.
    pub fn start(
        repo: &Repo,
        is_ordered: bool,
        wake: Wake,
        feed: impl FnOnce(Receive) -> Result<F, Unavailable>,
    ) -> Result<Self, Unavailable> {
        let path_events = Arc::<Mutex<PathEvents>>::default();
        let can_send_cookies = is_ordered && repo.git_dir.starts_with(&repo.root);
        let cookies = can_send_cookies.then(|| Cookies::new(&repo.git_dir)).flatten().map(Arc::new);
        let receive = {
            let (root, path_events, cookies) = (repo.root.clone(), path_events.clone(), cookies.clone());
            move |notice| {
                match notice {
                    Notice::Lost(reason) => lock(&path_events).lose(reason),
                    Notice::Changed(path, _) if cookies.as_ref().is_some_and(|it| it.receive(&path)) => {
                        return;
                    }
                    Notice::Changed(path, kind) => {
                        let Some(path) = path.strip_prefix(&root).ok().and_then(repo_path::normalize) else {
                            return;
                        };
                        lock(&path_events).add(path, kind);
                    }
                }
                wake();
            }
        };
        let feed = feed(Box::new(receive))?;
        Ok(Self { _feed: feed, path_events, cookies: cookies.filter(|cookies| cookies.passes_self_test()) })
    }
}

impl<F: Send> EventSource for RecursiveSource<F> {
    fn coverage(&self) -> Coverage {
        if self.cookies.is_some() { Coverage::Listings } else { Coverage::Hints }
    }

    fn sync(&mut self) -> bool {
        self.cookies.as_ref().is_some_and(|cookies| cookies.round_trip())
    }

    fn take(&mut self) -> PathEvents {
        std::mem::take(&mut lock(&self.path_events))
    }
}
