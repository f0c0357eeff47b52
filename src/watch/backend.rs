//! The system's file events, through the notify crate.

use std::io;
use std::path::{Path, PathBuf};

use notify::{ErrorKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher};

/// Why events cannot be had, and what to do about it.
pub type Unavailable = String;

pub const OVERFLOWED: &str = "The system's event queue overflowed.";

pub enum BackendEvent {
    Event(notify::Event),
    /// Events were dropped, for this reason.
    Lost(String),
}

/// Dropping it ends its thread and frees its watches.
pub struct Backend(RecommendedWatcher);

impl Backend {
    /// `handle` runs on the backend's own thread.
    pub fn start(
        root: &Path,
        mut handle: impl FnMut(BackendEvent) + Send + 'static,
    ) -> Result<Self, Unavailable> {
        check_is_local(root)?;
        // Opens and reads are left out, or gitkeel's own would be reported. Close-after-write is the only trace of an
        // mmap write.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        let handler = move |event: notify::Result<notify::Event>| {
            handle(match event {
                Ok(event) if event.need_rescan() => BackendEvent::Lost(OVERFLOWED.into()),
                Ok(event) => BackendEvent::Event(event),
                Err(error) => BackendEvent::Lost(format!("Reading file events failed: {error}")),
            });
        };
        RecommendedWatcher::new(handler, config).map(Self).map_err(|error| explain(&error))
    }

    /// Watches each path, not recursively. A path that is gone or unreadable is skipped, since its parent reports when
    /// that changes.
    pub fn watch(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<(), Unavailable> {
        let config = WatchPathConfig::new(RecursiveMode::NonRecursive).with_dereference_symlinks(false);
        self.apply(paths.into_iter().map(|path| PathOp::Watch(path, config.clone())).collect())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn watch_tree(&mut self, root: &Path) -> Result<(), Unavailable> {
        self.apply(vec![PathOp::watch_recursive(root)])
    }

    pub fn unwatch(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        // Removing a watch fails only if the system has removed it already.
        let _ = self.apply(paths.into_iter().map(PathOp::unwatch).collect());
    }

    fn apply(&mut self, mut operations: Vec<PathOp>) -> Result<(), Unavailable> {
        while !operations.is_empty() {
            match self.0.update_paths(operations) {
                Ok(()) => break,
                Err(failed)
                    if matches!(failed.origin, Some(PathOp::Unwatch(_)))
                        || is_out_of_reach(&failed.source) =>
                {
                    operations = failed.remaining;
                }
                Err(failed) => return Err(explain(&failed.source)),
            }
        }
        Ok(())
    }
}

pub fn check_is_local(root: &Path) -> Result<(), Unavailable> {
    crate::disk::remote_file_system(root).map_or(Ok(()), |kind| {
        Err(format!(
            "The repository is on a {kind} file system, which does not report all changes. Move it to a local disk."
        ))
    })
}

fn is_out_of_reach(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::PathNotFound => true,
        ErrorKind::Io(cause) => {
            matches!(
                cause.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory | io::ErrorKind::PermissionDenied
            )
        }
        _ => false,
    }
}

pub fn explain(error: &notify::Error) -> Unavailable {
    match &error.kind {
        ErrorKind::MaxFilesWatch if cfg!(target_os = "macos") => {
            "This process watches as many paths as macOS allows. Close some watchers, or raise `ulimit -n`."
                .into()
        }
        ErrorKind::MaxFilesWatch if cfg!(target_os = "linux") => {
            "No inotify watches are left. Raise the sysctl fs.inotify.max_user_watches.".into()
        }
        #[cfg(target_os = "linux")]
        ErrorKind::Io(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
            "No inotify instances or file descriptors are left. \
             Raise the sysctl fs.inotify.max_user_instances, or `ulimit -n`."
                .into()
        }
        _ => format!("File events are unavailable: {error}"),
    }
}
