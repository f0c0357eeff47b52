//! The paths that must be looked at again, in bounded memory.

use std::collections::BTreeMap;

use crate::repo_path::{RepoPath, RepoPathBuf};

/// Past this many paths, a sweep of everything is as quick.
const MAX_DIRTY: usize = 4000;

#[derive(Default)]
pub struct DirtyPaths {
    /// When each path was last marked dirty. A directory stands for everything under it.
    times: BTreeMap<RepoPathBuf, u64>,
    latest: u64,
    /// The latest time that a reader has asked from. Paths no newer than this are dropped first when room is needed.
    caught_up: u64,
    /// Paths up to this time may have been dropped, so a reader that asks from earlier gets the whole tree.
    forgotten: u64,
}

impl DirtyPaths {
    pub fn add(&mut self, path: &RepoPath, now: u64) {
        self.latest = now;
        if self.times.len() >= MAX_DIRTY {
            self.forgotten = self.forgotten.max(self.caught_up);
            self.times.retain(|_, dirtied| *dirtied > self.forgotten);
        }
        if self.times.len() >= MAX_DIRTY {
            self.forgotten = now;
            self.times.clear();
        }
        self.times.insert(path.into(), now);
    }

    /// The paths marked dirty after `time`.
    pub fn since(&mut self, time: u64) -> Vec<RepoPathBuf> {
        self.caught_up = self.caught_up.max(time.min(self.latest));
        if time < self.forgotten {
            return vec![RepoPathBuf::default()];
        }
        if time >= self.latest {
            return Vec::new();
        }
        self.times.iter().filter(|(_, dirtied)| **dirtied > time).map(|(path, _)| path.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_keeps_up_gets_paths_and_one_that_lags_gets_the_root() {
        let mut dirty = DirtyPaths::default();
        for time in 0..2 * MAX_DIRTY as u64 {
            let path = RepoPathBuf::from(time.to_string().as_str());
            dirty.add(&path, time + 1);
            assert_eq!(dirty.since(time), [path]);
            assert!(dirty.times.len() <= MAX_DIRTY);
        }
        assert_eq!(dirty.since(1), [RepoPathBuf::default()]);
    }
}
