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

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.lost.is_none()
    }

    pub fn lose(&mut self, reason: String) {
        *self = Self { paths: HashMap::default(), lost: Some(reason) };
    }
}
