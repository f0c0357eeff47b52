//! Starts a scan, and keeps the caches that scans share. Everything here blocks.

use std::sync::{Arc, Mutex};

use gix_hash::ObjectId;

use super::cache::{PreviousScan, ScanCache};
use super::compose::Scan;
use super::passes::{compare_changed_paths, compare_everything, complete_scan};
use super::prober::Prober;
use super::request::ScanRequest;
use crate::call::{Call, lock};
use crate::checkpoint::base::BaseCommit;
use crate::checkpoint::staging;
use crate::disk;
use crate::engine::{Coverage, Engine, Observation};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::probe::{HashCache, Probe, Probed};
use crate::repo_path::RepoPathBuf;

const ATTEMPTS: usize = 5;

/// Scans a work tree, and keeps what makes the next scan quicker.
#[derive(Default)]
pub struct Scanner {
    hashes: Option<HashCache>,
    /// The two base commits that were used last, since a checkpoint's and HEAD's are needed together.
    bases: Vec<Arc<BaseCommit>>,
    previous: Option<PreviousScan>,
    cache: ScanCache,
}

impl Scanner {
    pub fn base(&mut self, repo: &Repo, commit: Option<ObjectId>, call: &Call) -> Result<Arc<BaseCommit>> {
        self.base_or(commit, || BaseCommit::load(repo, commit, call))
    }

    fn base_or(
        &mut self,
        commit: Option<ObjectId>,
        load: impl FnOnce() -> Result<BaseCommit>,
    ) -> Result<Arc<BaseCommit>> {
        let base = match self.bases.iter().position(|base| base.commit == commit) {
            Some(at) => self.bases.remove(at),
            None => Arc::new(load()?),
        };
        self.bases.truncate(1);
        self.bases.insert(0, base.clone());
        Ok(base)
    }

    pub fn probe<'a>(&'a mut self, repo: &'a Repo, call: &'a Call) -> Result<Probe<'a>> {
        Probe::new(repo, Some(self.hashes(repo)?), call)
    }

    /// What is at each path. A file of over `max_read_bytes` is not read.
    pub fn look_at(
        &mut self,
        engine: &Engine,
        paths: &[RepoPathBuf],
        max_read_bytes: u64,
        call: &Call,
    ) -> Result<Vec<Probed>> {
        let hashed_files = Mutex::default();
        let hashes = self.hashes(&engine.repo)?;
        let found = Prober { engine, hashes, hashed_files: &hashed_files, max_read_bytes, call }
            .look_at(paths, |path| path);
        hashes.remember(&lock(&hashed_files), false);
        found
    }

    /// As `look_at`, but it reads every file, since a write through `mmap` can leave its stamp as it was.
    pub fn read_anew(&mut self, engine: &Engine, paths: &[RepoPathBuf], call: &Call) -> Result<Vec<Probed>> {
        let hashed_files = Mutex::default();
        let hashes = &HashCache::default();
        let prober = Prober { engine, hashes, hashed_files: &hashed_files, max_read_bytes: u64::MAX, call };
        let found = prober.look_at(paths, |path| path);
        self.hashes(&engine.repo)?.remember(&lock(&hashed_files), false);
        found
    }

    /// Whether the last scan of a plain folder found it to be part of a repository.
    pub fn is_in_repository(&self) -> bool {
        self.cache.enclosing.is_some()
    }

    fn hashes(&mut self, repo: &Repo) -> Result<&mut HashCache> {
        let kind = repo.hash_kind()?;
        Ok(self.hashes.get_or_insert_with(|| HashCache::load(&repo.git_dir, kind)))
    }

    pub fn scan(&mut self, engine: &Engine, request: &ScanRequest<'_>, call: &Call) -> Result<Scan> {
        for _ in 0..ATTEMPTS {
            if let Some(scan) = self.attempt(engine, request, call)? {
                return Ok(scan);
            }
        }
        Err(Error::new(Code::Io, "HEAD kept moving while the work tree was being read. Try again."))
    }

    /// `None` if HEAD moved during the scan, since a file that was committed just then would be in no list.
    fn attempt(&mut self, engine: &Engine, request: &ScanRequest<'_>, call: &Call) -> Result<Option<Scan>> {
        let repo = &engine.repo;
        let options = request.options;
        let selection = options.selection();
        let follows_watcher = selection.is_everything();
        let earlier = self.previous.take_if(|_| follows_watcher);
        let mut observation = if follows_watcher {
            engine.changes_since(earlier.as_ref().map(|earlier| &earlier.token), Coverage::Files, call)?
        } else {
            Observation::of_everything(engine.inputs(call)?)
        };
        observation
            .dirty
            .extend(request.named.paths().filter(|path| !path.is_empty()).map(RepoPathBuf::from));
        let inputs = &observation.inputs;
        if !inputs.has_index() {
            return Err(staging::unreadable_index());
        }
        let reader = engine.reader(inputs, call)?;
        let commit = if repo.has_repository { reader.refs()?.head.commit } else { None };
        let kind = repo.hash_kind()?;
        let known = self.hashes.take();
        let is_new = known.is_none();
        let load_hashes = || known.unwrap_or_else(|| HashCache::load(&repo.git_dir, kind));
        let mut load_base = || {
            self.base_or(commit, || {
                commit.map_or_else(
                    || Ok(BaseCommit::default()),
                    |commit| BaseCommit::of_head(repo, &reader, commit, call),
                )
            })
        };
        let (hashes, base) =
            if is_new { disk::both(load_hashes, load_base) } else { (load_hashes(), load_base()) };
        let hashes = self.hashes.insert(hashes);
        let base = base?;
        let earlier = earlier.filter(|_| {
            !observation.scope().is_everything()
                && !observation.dirty_ignored.contains(&RepoPathBuf::default())
        });
        let is_complete = earlier.is_none() && selection.is_everything();

        let hashed_files = Mutex::default();
        let cache = &mut self.cache;
        let prober = Prober {
            engine,
            hashes,
            hashed_files: &hashed_files,
            max_read_bytes: request.large_file_bytes(),
            call,
        };
        let scan = || -> Result<_> {
            let (comparison, layout) = match earlier {
                Some(earlier) => compare_changed_paths(&prober, &reader, &base, earlier, &observation)?,
                None => compare_everything(&prober, &reader, &base, &selection)?,
            };
            let scan = complete_scan(&prober, &reader, &comparison, &layout, cache, request)?;
            Ok((scan.head.commit == commit).then_some((scan, comparison, layout)))
        };
        let scanned = scan();
        // The hashes are kept after a timeout too, so that a retry gets further.
        hashes.remember(&lock(&hashed_files), is_complete && matches!(scanned, Ok(Some(_))));
        let Some((scan, comparison, layout)) = scanned? else { return Ok(None) };
        if let Some(token) = observation.next_token.clone() {
            self.previous = Some(PreviousScan { token, comparison, layout });
        }
        Ok(Some(scan))
    }
}
