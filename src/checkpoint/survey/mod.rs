//! Takes a picture of the work tree as it is now. It stores nothing. Everything here blocks.

mod compose;
mod hashes;
mod layout;
mod listings;
mod probe;
mod sweep;

use std::sync::{Arc, Mutex};

pub use self::compose::Survey;
use self::hashes::{Hashes, Lesson};
use self::layout::Layout;
use self::listings::Listings;
pub use self::probe::{Found, Probe};
use self::sweep::Sweep;
use super::base::Base;
use crate::call::{Call, lock};
use crate::disk;
use crate::error::{Code, Error, Result};
use crate::git::{Index, Worktree};
use crate::repository::Repository;
use crate::snapshot::{self, Snapshot, SnapshotOptions};
use crate::status::{Entry, Kind, Selection, Status};
use crate::text::Text;
use crate::watch::Sighting;

const PATHS_PER_BATCH: usize = 256;
const ATTEMPTS: usize = 5;

/// What one survey leaves for the next.
#[derive(Default)]
pub struct Surveyor {
    hashes: Option<Hashes>,
    /// The two that were used last, since a checkpoint's and HEAD's are needed together.
    bases: Vec<Arc<Base>>,
    listings: Listings,
    watched: Option<Watched>,
}

/// Good for as long as the watcher can name all that has changed since.
struct Watched {
    epoch: u64,
    time: u64,
    sweep: Sweep,
    layout: Layout,
}

pub struct Request<'a> {
    /// With paths that are relative and normal.
    pub options: &'a SnapshotOptions,
    /// A changed file of more bytes is an error, before it is read.
    pub most_bytes: u64,
    /// Whether to go by the watcher, which misses a few kinds of write.
    pub trusts_watcher: bool,
}

impl Surveyor {
    pub fn base(&mut self, worktree: &Worktree, commit: Option<&Text>, call: &Call) -> Result<Arc<Base>> {
        let base = match self.bases.iter().position(|base| base.commit.as_ref() == commit) {
            Some(at) => self.bases.remove(at),
            None => Arc::new(Base::load(worktree, commit, call)?),
        };
        self.bases.truncate(1);
        self.bases.insert(0, base.clone());
        Ok(base)
    }

    pub fn probe<'a>(&'a mut self, worktree: &'a Worktree, call: &'a Call) -> Result<Probe<'a>> {
        Probe::new(worktree, Some(self.hashes(worktree)?), call)
    }

    pub fn learn_from(&mut self, probe: &Probe<'_>) {
        if let Some(hashes) = &mut self.hashes {
            hashes.learn(&probe.lessons, false);
        }
    }

    fn hashes(&mut self, worktree: &Worktree) -> Result<&mut Hashes> {
        let kind = worktree.hash_kind()?;
        Ok(self.hashes.get_or_insert_with(|| Hashes::load(&worktree.git_dir, kind)))
    }

    pub fn survey(&mut self, repository: &Repository, request: &Request<'_>, call: &Call) -> Result<Survey> {
        for _ in 0..ATTEMPTS {
            if let Some(survey) = self.attempt(repository, request, call)? {
                return Ok(survey);
            }
        }
        Err(Error::new(Code::Io, "HEAD kept moving while the work tree was being read. Try again."))
    }

    /// `None` if HEAD has moved meanwhile: a file that was committed just then would be in no list.
    fn attempt(
        &mut self,
        repository: &Repository,
        request: &Request<'_>,
        call: &Call,
    ) -> Result<Option<Survey>> {
        let (worktree, options) = (&repository.worktree, request.options);
        let selection = options.paths.clone().map_or_else(Selection::everything, Selection::exactly);
        let follows_watcher = request.trusts_watcher && selection.is_everything();
        let earlier = self.watched.take_if(|_| follows_watcher);
        let sighting = if follows_watcher { sight(repository, earlier.as_ref(), call)? } else { None };
        let commit = call.block_on(worktree.head(call))?.commit;
        let earlier = earlier
            .zip(sighting.as_ref())
            .filter(|(earlier, now)| earlier.epoch == now.epoch && earlier.sweep.base.commit == commit);
        let is_complete = earlier.is_none() && selection.is_everything();

        let lessons = Mutex::default();
        let base = self.base(worktree, commit.as_ref(), call)?;
        let mut listings = std::mem::take(&mut self.listings);
        let hashes = self.hashes(worktree)?;
        let looker =
            Looker { repository, hashes, lessons: &lessons, most_bytes: options.large_file_bytes(), call };
        let survey = || -> Result<_> {
            let mut read_layout =
                |index: &Index| Layout::read(worktree, index, &selection, &mut listings, call);
            let (sweep, mut layout) = if let Some((Watched { mut sweep, layout, .. }, now)) = earlier {
                sweep.update(&now.dirty, &looker)?;
                let layout =
                    if layout.holds(worktree, &now.dirty) { layout } else { read_layout(&sweep.index)? };
                (sweep, layout)
            } else {
                let index = index(worktree)?;
                let (layout, sweep) = disk::both(
                    || read_layout(&index),
                    || Sweep::new(&base, index.clone(), &selection, &looker),
                );
                (sweep?, layout?)
            };
            let snapshot = snapshot(repository, options, layout.untracked.take(), call)?;
            if snapshot.head.commit != commit {
                return Ok(None);
            }
            Ok(Some((Survey::compose(snapshot, &sweep, &layout, request, &looker)?, sweep, layout)))
        };
        let surveyed = survey();
        self.listings = listings;
        // After a timeout too, so that asking again gets further.
        self.hashes(worktree)?.learn(&lock(&lessons), is_complete && matches!(surveyed, Ok(Some(_))));
        let Some((survey, sweep, layout)) = surveyed? else { return Ok(None) };
        if let Some(Sighting { epoch, time, .. }) = sighting {
            self.watched = Some(Watched { epoch, time, sweep, layout });
        }
        Ok(Some(survey))
    }
}

/// With the walk's `untracked`, git need not look at every file that the sweep has just looked at.
fn snapshot(
    repository: &Repository,
    options: &SnapshotOptions,
    untracked: Option<Vec<Text>>,
    call: &Call,
) -> Result<Snapshot> {
    let Some(untracked) = untracked else {
        return call.block_on(repository.capture_snapshot(options.clone(), call));
    };
    let status = async {
        let entries = untracked.into_iter().map(|path| Entry::new(Kind::Untracked, path, None)).collect();
        Ok(Status { head: repository.head(call).await?, entries, ..Status::default() })
    };
    call.block_on(snapshot::capture(&repository.worktree, options, status, call))
}

fn index(worktree: &Worktree) -> Result<Arc<Index>> {
    worktree.index_or_empty().ok_or_else(|| {
        Error::new(
            Code::GitFailed,
            "The index is corrupt, unreadable or over 1 GiB, so the work tree cannot be captured.",
        )
    })
}

/// `None` unless a watcher vouches for every path that matters.
fn sight(repository: &Repository, earlier: Option<&Watched>, call: &Call) -> Result<Option<Sighting>> {
    let Some(live) = repository.live() else { return Ok(None) };
    match call.block_on(live.tree.sight(earlier.map_or(u64::MAX, |earlier| earlier.time), call, || ())) {
        Ok(sighted) => Ok(sighted.map(|(sighting, ())| sighting).filter(|sighting| sighting.index.is_some())),
        // The watcher may have closed, and not the handle.
        Err(_) => call.check().map(|()| None),
    }
}

/// Probes many paths at once.
#[derive(Clone, Copy)]
pub struct Looker<'a> {
    repository: &'a Repository,
    hashes: &'a Hashes,
    lessons: &'a Mutex<Vec<Lesson>>,
    most_bytes: u64,
    call: &'a Call,
}

impl Looker<'_> {
    fn look_at<T: Sync>(&self, items: &[T], path: impl Fn(&T) -> &[u8] + Sync) -> Result<Vec<Found>> {
        disk::in_parallel(items, PATHS_PER_BATCH, |batch| {
            self.call.check()?;
            let mut probe = Probe::new(&self.repository.worktree, Some(self.hashes), self.call)?;
            let found = batch.iter().map(|item| probe.look(path(item), self.most_bytes)).collect();
            lock(self.lessons).append(&mut probe.lessons);
            found
        })
    }
}
