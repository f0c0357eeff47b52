//! One survey's work, from the sweep to the finished picture. Everything here blocks.

use std::sync::{Arc, Mutex};

use super::comparison::Comparison;
use super::compose::Survey;
use super::layout::Layout;
use super::select::{TrackedFiles, Zone};
use super::tracked::KnownIds;
use super::{Memory, Request, Watched};
use crate::call::{Call, QUICK_TIMEOUT, lock};
use crate::checkpoint::base::Base;
use crate::checkpoint::staging;
use crate::engine::{Descent, Observation, PathTree, Reader, SweepPlan, UntrackedFiles};
use crate::error::Result;
use crate::git::{Head, LfsStore};
use crate::probe::{HashCache, HashedFile, Probe, Probed};
use crate::repository::Repository;
use crate::status::Selection;
use crate::text::Text;
use crate::trace::Source;
use crate::{disk, path, snapshot};

const PATHS_PER_BATCH: usize = 256;

/// Probes many paths at once.
#[derive(Clone, Copy)]
pub struct Looker<'a> {
    pub repository: &'a Repository,
    pub hashes: &'a HashCache,
    pub hashed_files: &'a Mutex<Vec<HashedFile>>,
    pub max_read_bytes: u64,
    pub call: &'a Call,
}

impl Looker<'_> {
    /// Adds all that the base lacks to its comparison with the disk.
    pub(super) fn complete(
        &self,
        reader: &Reader<'_>,
        comparison: &Comparison,
        layout: &Layout,
        memory: &mut Memory,
        request: &Request<'_>,
    ) -> Result<Survey> {
        let Self { repository, call, .. } = *self;
        let worktree = &repository.worktree;
        let inputs = reader.inputs;
        let commit = comparison.base.commit;
        let asks_git = worktree.has_repository && !layout.doubtful.is_empty();
        let status = asks_git.then(|| repository.engine.status(request.options.status_options(), call));
        let status = status.transpose()?.unwrap_or_default();
        let (tracked_paths, listed) = snapshot::split_status(status.entries, &status.warnings);

        let (defaults, enclosing) = if worktree.has_repository {
            (request.defaults(commit.is_none() && inputs.index.all().is_empty()), None)
        } else {
            (request.defaults_of_folder(), memory.enclosing_index(worktree, call)?)
        };
        let (index, prefix) = enclosing.unwrap_or_else(|| (inputs.index.clone(), Text::default()));
        let tracked = TrackedFiles::new(&index, &prefix, Some(comparison));
        let zone = Zone { root: b"", reader, layout, limits: request.options.limits(defaults)?, tracked };
        let mut selected = self.select(&zone, asks_git.then_some(listed), request)?;
        if !request.follows_version_1 {
            self.enter_repositories(&mut selected, &mut memory.nested, request)?;
        }
        let selection = request.options.selection();
        let is_there = |path: &&Text| {
            let path = path::without_slash(path);
            selection.contains(path) && !comparison.differing.get(path).is_some_and(|found| found.is_absent())
        };
        selected.unlisted.extend(
            memory.excluded_from(&comparison.base, request.exclusions)?.iter().filter(is_there).cloned(),
        );

        let mut findings = self.find_all(&mut selected, tracked_paths, comparison, request)?;
        if let Some(store) = LfsStore::find(&worktree.common_dir, &inputs.config) {
            self.find_lfs_files(&mut findings, comparison, &store, &mut memory.pointers)?;
        }
        let is_sparse = inputs.settings.sparse_checkout;
        let mut survey = Survey::compose(findings, selected, comparison, is_sparse, request, self)?;
        survey.warnings = status.warnings;
        if request.is_saved && worktree.has_repository {
            let mut staging = staging::capture(worktree, reader, commit, call)?;
            staging.retain(|path, _| selection.contains(path) && path::is_safe(path));
            survey.staging = Some(staging);
        }
        survey.head = if worktree.has_repository {
            worktree.head(&call.or_timeout(QUICK_TIMEOUT))?
        } else {
            Head::default()
        };
        Ok(survey)
    }

    pub(super) fn look_at_all(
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

    pub(super) fn look_again(
        &self,
        reader: &Reader<'_>,
        earlier: Watched,
        observation: &Observation,
    ) -> Result<(Comparison, Layout)> {
        let Watched { mut comparison, mut layout, .. } = earlier;
        let doubtful = layout.doubtful.iter().map(|(directory, _)| directory);
        let dirty = observation.dirty.iter().chain(&observation.dirty_ignored).chain(doubtful);
        let dirty: Vec<_> = dirty.cloned().collect();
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
    ) -> Result<Vec<(usize, Probed)>> {
        let plan =
            SweepPlan { scope, untracked: UntrackedFiles::AllAndUnlisted, descent: Descent::IntoDoubtful };
        let mut swept = reader.sweep(plan, &KnownIds { index: &reader.inputs.index, looker: self })?;
        let seen = std::mem::take(&mut swept.items);
        layout.update(&self.repository.worktree, scope, swept);
        self.settle(reader, seen)
    }

    pub(super) fn look_at<T: Sync>(
        &self,
        items: &[T],
        path: impl Fn(&T) -> &[u8] + Sync,
    ) -> Result<Vec<Probed>> {
        disk::in_parallel(items, PATHS_PER_BATCH, |batch| {
            self.call.check()?;
            let mut probe = Probe::new(&self.repository.worktree, Some(self.hashes), self.call)?;
            let found = batch.iter().map(|item| probe.look(path(item), self.max_read_bytes)).collect();
            self.call.trace(|trace| trace.files_read += probe.files_read);
            lock(self.hashed_files).append(&mut probe.hashed_files);
            found
        })
    }
}
