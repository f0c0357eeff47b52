//! Watches on a few directories, such as those in which git keeps HEAD and the refs. Everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use rustix::io::Errno;

use super::queue::{Heard, Inotify, InotifyWatch, WRITES, explain};
use crate::path;
use crate::watch::source::contract::{Notice, OVERFLOWED, Unavailable, check_is_local};

pub struct DirectoryWatches {
    inotify: Arc<Inotify>,
    handle: Arc<dyn Fn(Notice) + Send + Sync>,
    watches: HashMap<PathBuf, InotifyWatch>,
}

impl DirectoryWatches {
    /// `handle` runs on any thread, and must not block.
    pub fn start(root: &Path, handle: impl Fn(Notice) + Send + Sync + 'static) -> Result<Self, Unavailable> {
        check_is_local(root)?;
        Ok(Self { inotify: Inotify::shared()?, handle: Arc::new(handle), watches: HashMap::default() })
    }

    /// Watches each path, not recursively. A path that is gone or unreadable is skipped, since its parent reports when
    /// that changes.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<(), Unavailable> {
        for watched in paths {
            let (handle, directory) = (self.handle.clone(), watched.clone());
            let hear = move |heard: Heard<'_>| {
                handle(match heard {
                    Heard::Change(None, kind) => Notice::Changed(directory.clone(), kind),
                    Heard::Change(Some(name), kind) => Notice::Changed(path::join(&directory, name), kind),
                    Heard::Overflow => Notice::Lost(OVERFLOWED.into()),
                });
            };
            match self.inotify.watch(&watched, WRITES, hear) {
                Ok(watch) => self.watches.insert(watched, watch),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => self.watches.remove(&watched),
                Err(error) => return Err(explain(error)),
            };
        }
        Ok(())
    }

    pub fn unwatch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            self.watches.remove(&path);
        }
    }
}
