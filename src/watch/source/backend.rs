//! The file events of macOS and Windows, through the notify crate.

use std::io;
use std::path::{Path, PathBuf};

use notify::event::ModifyKind;
use notify::{
    ErrorKind, EventKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher,
};

use super::contract::{Notice, OVERFLOWED, Unavailable, check_is_local};
use super::path_events::PathEvent;

/// Dropping it ends its thread and frees its watches.
pub struct Backend(RecommendedWatcher);

impl Backend {
    /// `handle` runs on the backend's own thread.
    pub fn start(root: &Path, handle: impl Fn(Notice) + Send + Sync + 'static) -> Result<Self, Unavailable> {
        check_is_local(root)?;
        // Opens and reads are left out, or gitkeel's own would be reported. Close-after-write is the only trace of an
        // mmap write.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        let handler = move |event| notices(event).into_iter().for_each(&handle);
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

    #[cfg(not(target_os = "linux"))]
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

pub fn notices(event: notify::Result<notify::Event>) -> Vec<Notice> {
    let event = match event {
        Ok(event) if event.need_rescan() => return vec![Notice::Lost(OVERFLOWED.into())],
        Ok(event) => event,
        Err(error) => return vec![Notice::Lost(format!("Reading file events failed: {error}"))],
    };
    let kind = match event.kind {
        EventKind::Access(_) => PathEvent::Closed,
        EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)) => PathEvent::Modified,
        _ => PathEvent::Replaced,
    };
    event.paths.into_iter().map(|path| Notice::Changed(path, kind)).collect()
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

fn explain(error: &notify::Error) -> Unavailable {
    match &error.kind {
        ErrorKind::MaxFilesWatch => {
            "This process watches as many paths as the system allows. Close some watchers, or raise `ulimit -n`.".into()
        }
        _ => format!("File events are unavailable: {error}"),
    }
}
