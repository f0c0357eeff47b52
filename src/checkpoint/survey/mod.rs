//! Takes a picture of the work tree as it is now. It stores nothing. Everything here blocks.

mod comparison;
mod compose;
mod hashes;
mod layout;
mod probe;
mod tracked;

use std::sync::{Arc, Mutex};

use self::comparison::Comparison;
pub use self::compose::Survey;
use self::hashes::{Hashes, Lesson};
use self::layout::Layout;
pub use self::probe::{Found, Probe};
use self::tracked::KnownIds;
use super::base::Base;
use crate::call::{Call, lock};
use crate::disk;
use crate::engine::{Enter, Listing, Moment, Observation, PathTree, Plan, Reader};
use crate::error::{Code, Error, Result};
use crate::git::Worktree;
use crate::repository::Repository;
use crate::snapshot::{self, Snapshot, SnapshotOptions};
use crate::status::{Entry, Kind, Selection, Status};
use crate::text::Text;
use crate::trace::Source;

const PATHS_PER_BATCH: usize = 256;
const ATTEMPTS: usize = 5;

/// What one survey leaves for the next.
#[derive(Default)]
pub struct Surveyor {
    hashes: Option<Hashes>,
    /// The two that were used last, since a checkpoint's and HEAD's are needed together.
    bases: Vec<Arc<Base>>,
    watched: Option<Watched>,
}

/// Good for as long as the watcher can name all that has changed since.
struct Watched {
    moment: Moment,
    comparison: Comparison,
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
        self.base_or(commit, || Base::load(worktree, commit, call))
    }

    fn base_or(&mut self, commit: Option<&Text>, load: impl FnOnce() -> Result<Base>) -> Result<Arc<Base>> {
        let base = match self.bases.iter().position(|base| base.commit.as_ref() == commit) {
            Some(at) => self.bases.remove(at),
            None => Arc::new(load()?),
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
        let Repository { worktree, engine, .. } = repository;
        let options = request.options;
        let selection = options.paths.clone().map_or_else(Selection::everything, Selection::exactly);
        let follows_watcher = request.trusts_watcher && selection.is_everything();
        let earlier = self.watched.take_if(|_| follows_watcher);
        let observation = if follows_watcher {
            engine.observe(earlier.as_ref().map(|earlier| &earlier.moment), call)?
        } else {
            Observation::of_everything(engine.inputs(call)?, None)
        };
        let inputs = &observation.inputs;
        if !inputs.has_index() {
            let message =
                "The index is corrupt, unreadable or over 1 GiB, so the work tree cannot be captured.";
            return Err(Error::new(Code::GitFailed, message));
        }
        let reader = engine.reader(inputs, call)?;
        let commit = reader.refs()?.head.commit.clone();
        let kind = worktree.hash_kind()?;
        let known = self.hashes.take();
        let is_new = known.is_none();
        let load_hashes = || known.unwrap_or_else(|| Hashes::load(&worktree.git_dir, kind));
        let mut load_base =
            || self.base_or(commit.as_ref(), || Base::of_head(worktree, &reader, commit.as_ref(), call));
        let (hashes, base) =
            if is_new { disk::both(load_hashes, load_base) } else { (load_hashes(), load_base()) };
        self.hashes = Some(hashes);
        let base = base?;
        let earlier = earlier.filter(|Watched { comparison, .. }| {
            comparison.index.serial() == inputs.index.serial()
                && comparison.base.commit == commit
                && !observation.scope().is_everything()
        });
        let is_complete = earlier.is_none() && selection.is_everything();

        let lessons = Mutex::default();
        let hashes = self.hashes(worktree)?;
        let looker =
            Looker { repository, hashes, lessons: &lessons, most_bytes: options.large_file_bytes(), call };
        let survey = || -> Result<_> {
            let (comparison, layout) = match earlier {
                Some(earlier) => looker.look_again(&reader, earlier, &observation.dirty)?,
                None => looker.look_at_all(&reader, &base, &selection)?,
            };
            let snapshot = snapshot(repository, options, layout.untracked(), call)?;
            if snapshot.head.commit != commit {
                return Ok(None);
            }
            let is_sparse = inputs.settings.sparse_checkout;
            Ok(Some((
                Survey::compose(snapshot, &comparison, &layout, is_sparse, request, &looker)?,
                comparison,
                layout,
            )))
        };
        let surveyed = survey();
        // After a timeout too, so that asking again gets further.
        self.hashes(worktree)?.learn(&lock(&lessons), is_complete && matches!(surveyed, Ok(Some(_))));
        let Some((survey, comparison, layout)) = surveyed? else { return Ok(None) };
        if let Some(moment) = observation.now.clone() {
            self.watched = Some(Watched { moment, comparison, layout });
        }
        Ok(Some(survey))
    }
}

/// With the sweep's own `untracked`, no status need look at every file again.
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
    fn look_at_all(
        &self,
        reader: &Reader<'_>,
        base: &Arc<Base>,
        selection: &Selection,
    ) -> Result<(Comparison, Layout)> {
        self.call.trace(|trace| trace.reach(Source::Sweep));
        let mut layout = Layout::new(reader.inputs.rules.clone());
        let known = self.sweep(reader, &PathTree::from(selection), &mut layout)?;
        Ok((Comparison::new(base, reader.inputs.index.clone(), selection, &known, self)?, layout))
    }

    fn look_again(
        &self,
        reader: &Reader<'_>,
        earlier: Watched,
        dirty: &[Text],
    ) -> Result<(Comparison, Layout)> {
        let Watched { mut comparison, mut layout, .. } = earlier;
        let dirty = [dirty, &layout.doubtful].concat();
        self.call
            .trace(|trace| trace.reach(if dirty.is_empty() { Source::Memory } else { Source::ChangedPaths }));
        let scope = PathTree::of(dirty.iter().map(|path| &**path), reader.inputs.settings.ignore_case);
        let known = self.sweep(reader, &scope, &mut layout)?;
        comparison.update(&dirty, &scope, &known, self)?;
        Ok((comparison, layout))
    }

    /// Brings the layout up to date within `scope`, and returns what is known to be at positions of the index.
    fn sweep(
        &self,
        reader: &Reader<'_>,
        scope: &PathTree,
        layout: &mut Layout,
    ) -> Result<Vec<(usize, Found)>> {
        let plan = Plan { scope, listing: Listing::All, enter: Enter::Doubtful };
        let mut swept = reader.sweep(plan, &KnownIds { index: &reader.inputs.index, looker: self })?;
        let seen = std::mem::take(&mut swept.items);
        layout.update(&self.repository.worktree, scope, swept);
        self.settle(reader, seen)
    }

    fn look_at<T: Sync>(&self, items: &[T], path: impl Fn(&T) -> &[u8] + Sync) -> Result<Vec<Found>> {
        disk::in_parallel(items, PATHS_PER_BATCH, |batch| {
            self.call.check()?;
            let mut probe = Probe::new(&self.repository.worktree, Some(self.hashes), self.call)?;
            let found = batch.iter().map(|item| probe.look(path(item), self.most_bytes)).collect();
            self.call.trace(|trace| trace.files_read += probe.files_read);
            lock(self.lessons).append(&mut probe.lessons);
            found
        })
    }
}
