//! Records which paths the engines must look at again.

use std::sync::atomic::{AtomicU64, Ordering};

use super::dirty::DirtyPaths;
use crate::engine::LogPosition;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct ChangeLog {
    pub now: LogPosition,
    dirty: DirtyPaths,
    dirty_ignored: DirtyPaths,
    /// When the status last may have changed.
    pub last_dirtied: u64,
}

impl ChangeLog {
    pub fn new() -> Self {
        static LOGS: AtomicU64 = AtomicU64::new(0);
        Self {
            now: LogPosition { log: LOGS.fetch_add(1, Ordering::Relaxed), time: 0 },
            dirty: DirtyPaths::default(),
            dirty_ignored: DirtyPaths::default(),
            last_dirtied: 0,
        }
    }

    fn tick(&mut self) -> u64 {
        self.now.time += 1;
        self.now.time
    }

    pub fn dirty(&mut self, path: &RepoPath) {
        self.last_dirtied = self.tick();
        self.dirty.add(path, self.last_dirtied);
    }

    /// Has the next read look at every path, although no change is known.
    pub fn doubt_everything(&mut self) {
        let now = self.tick();
        self.dirty.add(RepoPath::ROOT, now);
    }

    /// Records that an ignored path was created or removed.
    pub fn dirty_ignored(&mut self, path: &RepoPath) {
        let now = self.tick();
        self.dirty_ignored.add(path, now);
    }

    /// Records that the status may have changed although no path has, as after a change to the index.
    pub fn note_status_input(&mut self) {
        self.last_dirtied = self.tick();
    }

    /// The paths marked dirty after `position`: first those that matter to git, then the ignored ones.
    pub fn dirty_since(&mut self, position: Option<LogPosition>) -> [Vec<RepoPathBuf>; 2] {
        match position.filter(|position| position.log == self.now.log) {
            Some(LogPosition { time, .. }) => [self.dirty.since(time), self.dirty_ignored.since(time)],
            None => [vec![RepoPathBuf::default()], Vec::new()],
        }
    }
}
