//! The file events that have arrived and not been looked at, merged by path.

use foldhash::HashMap;

use crate::repo_path::RepoPathBuf;

/// Past this many waiting paths, looking at everything is the cheaper way.
const MAX_WAITING: usize = 200_000;

/// What happened to a path. When events merge, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathEvent {
    /// The file was closed after being open for writing, which is the only trace of a write through mmap.
    Closed,
    Modified,
    /// The path was created, removed or replaced.
    Replaced,
    /// The name has left its directory, though it may still open a file that is now spelled in another case.
    Unlisted,
}

#[derive(Default)]
pub struct PathEvents {
    pub paths: HashMap<RepoPathBuf, PathEvent>,
    /// Why some events are missing, if any are.
    pub lost: Option<String>,
}

impl PathEvents {
    pub fn add(&mut self, path: RepoPathBuf, event_kind: PathEvent) {
        if self.lost.is_none() {
            self.paths.entry(path).and_modify(|known| *known = event_kind.max(*known)).or_insert(event_kind);
        }
        if self.paths.len() > MAX_WAITING {
            self.lose("Events came faster than they could be handled.".into());
        }
    }

    /// Adds what notify has reported of the tree at `root`.
    #[cfg(any(not(target_os = "linux"), test))]
    pub fn receive(&mut self, notice: crate::watch::backend::BackendEvent, root: &std::path::Path) {
        use notify::EventKind;
        use notify::event::ModifyKind;

        use crate::watch::backend::BackendEvent;

        let event = match notice {
            BackendEvent::Lost(reason) => return self.lose(reason),
            BackendEvent::Event(event) => event,
        };
        let event_kind = match event.kind {
            EventKind::Access(_) => PathEvent::Closed,
            EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)) => PathEvent::Modified,
            _ => PathEvent::Replaced,
        };
        for path in
            event.paths.iter().filter_map(|path| crate::repo_path::normalize(path.strip_prefix(root).ok()?))
        {
            self.add(path, event_kind);
        }
    }

    pub fn lose(&mut self, reason: String) {
        *self = Self { paths: HashMap::default(), lost: Some(reason) };
    }
}
