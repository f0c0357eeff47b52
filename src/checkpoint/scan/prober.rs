//! Probes many paths at once, on all cores. Everything here blocks.

use std::sync::Mutex;

use crate::call::{Call, lock};
use crate::disk;
use crate::engine::Engine;
use crate::error::Result;
use crate::probe::{HashCache, HashedFile, Probe, Probed};
use crate::repo_path::RepoPath;

const PATHS_PER_BATCH: usize = 256;

#[derive(Clone, Copy)]
pub struct Prober<'a> {
    pub engine: &'a Engine,
    pub hashes: &'a HashCache,
    /// Collects the ids for the cache, which cannot change while the threads read it.
    pub hashed_files: &'a Mutex<Vec<HashedFile>>,
    /// A larger file is only measured, unless the cache knows it.
    pub max_read_bytes: u64,
    pub call: &'a Call,
}

impl Prober<'_> {
    pub fn look_at<T: Sync>(
        &self,
        items: &[T],
        path: impl Fn(&T) -> &RepoPath + Sync,
    ) -> Result<Vec<Probed>> {
        disk::in_parallel(items, PATHS_PER_BATCH, |batch| {
            self.call.check()?;
            let mut probe = Probe::new(&self.engine.repo, Some(self.hashes), self.call)?;
            let found = batch.iter().map(|item| probe.look(path(item), self.max_read_bytes)).collect();
            self.call.trace(|trace| trace.files_read += probe.files_read);
            lock(self.hashed_files).append(&mut probe.hashed_files);
            found
        })
    }

    /// What is at each path under `root`. It reads no file.
    pub fn measure(&self, root: &RepoPath, paths: &[impl AsRef<RepoPath> + Sync]) -> Result<Vec<Probed>> {
        let prober = Prober { max_read_bytes: 0, ..*self };
        if root.is_empty() {
            return prober.look_at(paths, AsRef::as_ref);
        }
        let from_top: Vec<_> = paths.iter().map(|path| root.join(path.as_ref())).collect();
        prober.look_at(&from_top, |path| path)
    }
}
