//! Decides how much of the work tree a read must sweep, and keeps the result for the next one. Everything here blocks.

use std::sync::{Arc, Mutex};

use crate::engine::unstaged::changes::{FindOptions, WorktreeChanges};

use super::observation::{ChangeToken, FilesToken, Observation};
use super::path_tree::PathTree;
use crate::call::lock;
use crate::engine::fallback::OrFallback;
use crate::engine::reader::Reader;
use crate::engine::request::StatusRequest;
use crate::engine::sweep::plan::UntrackedFiles;
use crate::error::Result;
use crate::git::StatusQuery;
use crate::repo_path::RepoPathBuf;
use crate::status::{Selection, Untracked};
use crate::trace::{Reason, Source};

/// What a handle keeps from one read for the next.
#[derive(Default)]
pub struct EarlierReads {
    pub baseline: Mutex<Option<Arc<Baseline>>>,
    /// Where `has_changes` last found a change.
    last_change: Mutex<Option<RepoPathBuf>>,
}

/// The changes of the whole tree as of `token`. A later read updates only the paths that have changed since.
pub struct Baseline {
    changes: Arc<WorktreeChanges>,
    pub token: ChangeToken,
}

/// What a watcher, the monitor and earlier reads know, which spares a status from looking at every path.
pub struct PriorKnowledge<'a> {
    pub observation: &'a Observation,
    /// The baseline of `earlier` as it was when the watcher was asked. Another read may have replaced it since.
    pub baseline: Option<&'a Baseline>,
    pub earlier: &'a EarlierReads,
    /// For each index entry, whether git's file monitor shows it to be clean.
    pub known_clean: &'a [bool],
}

impl Reader<'_> {
    /// The work tree's changes. They cover the selection, and may cover more.
    pub(in crate::engine) fn worktree_changes(
        &self,
        request: &StatusRequest,
        query: &StatusQuery,
        selection: &Selection,
        prior: &PriorKnowledge<'_>,
    ) -> OrFallback<Arc<WorktreeChanges>> {
        let PriorKnowledge { observation, baseline, earlier, known_clean } = *prior;
        let mut dirty = observation.scope();
        let everything = FindOptions {
            scope: &PathTree::EVERYTHING,
            untracked_files: UntrackedFiles::All,
            stops_at_first: false,

            written: &observation.dirty,
            known_clean,
        };
        let keep = |changes: Arc<WorktreeChanges>| {
            let baseline = observation
                .next_token
                .clone()
                .map(|token| Arc::new(Baseline { changes: changes.clone(), token }));
            *lock(&earlier.baseline) = baseline;
            changes
        };
        if let Some(Baseline { changes, token }) = baseline {
            if matches!(token.files, FilesToken::Monitor(_)) {
                // The monitor says nothing of the git directory that makes a folder a nested repository.
                changes
                    .untracked
                    .iter()
                    .filter(|path| path.ends_with(b"/"))
                    .for_each(|path| dirty.insert(path));
            }
            self.add_unseen_paths(&mut dirty, changes);
            if dirty.is_nothing() {
                return Ok(keep(changes.clone()));
            }
            if !dirty.is_everything() {
                self.call.trace(|trace| trace.reach(Source::ChangedPaths));
                let found = self.find(&FindOptions { scope: &dirty, ..everything })?;
                return Ok(keep(Arc::new(changes.replacing(&dirty, found))));
            }
        }

        let reason = match (&observation.next_token, baseline) {
            _ if request.fresh => Reason::Fresh,
            (None, _) => Reason::Unwatched,
            (Some(_), None) => Reason::FirstRead,
            (Some(_), Some(_)) => Reason::EverythingChanged,
        };
        let untracked_files = match query.untracked {
            Some(Untracked::No) => UntrackedFiles::None,
            _ if request.stops_at_first => UntrackedFiles::First,
            Some(Untracked::Normal) if selection.is_everything() => UntrackedFiles::OnePerDirectory,
            _ => UntrackedFiles::All,
        };
        let as_asked = FindOptions { untracked_files, stops_at_first: request.stops_at_first, ..everything };
        if let Some(changes) = self.find_last_change_again(earlier, selection, &as_asked)? {
            return Ok(Arc::new(changes));
        }
        self.call.trace(|trace| trace.note(Source::Sweep, reason));
        // With a watcher or monitor the whole tree is swept, whatever was selected, so that the result can be the
        // baseline.
        let scope = PathTree::from(selection);
        let is_whole =
            scope.is_everything() && matches!(untracked_files, UntrackedFiles::All | UntrackedFiles::First);
        let options = if observation.next_token.is_some() && !is_whole {
            everything
        } else {
            FindOptions { scope: &scope, ..as_asked }
        };
        let changes = Arc::new(self.find(&options)?);
        if request.stops_at_first {
            let first = changes.unstaged.first().map(|unstaged| &unstaged.path).or(changes.untracked.first());
            *lock(&earlier.last_change) = first.cloned();
        }
        Ok(if observation.next_token.is_some() && !changes.is_cut_short { keep(changes) } else { changes })
    }

    /// Adds the deferred paths, whose status can change without an event, and each submodule that has a dirty path in
    /// it.
    fn add_unseen_paths(&self, dirty: &mut PathTree, changes: &WorktreeChanges) {
        for deferred in changes.deferred.iter().filter(|deferred| deferred.reason != Reason::Submodule) {
            dirty.insert(&deferred.path);
        }
        for submodule in self.inputs.index.submodules() {
            if dirty.touches(submodule) {
                dirty.insert(submodule);
            }
        }
    }

    /// For `has_changes`: checks the path that was changed last time. It most likely still is, which saves the sweep.
    fn find_last_change_again(
        &self,
        earlier: &EarlierReads,
        selection: &Selection,
        options: &FindOptions<'_>,
    ) -> Result<Option<WorktreeChanges>> {
        let last = lock(&earlier.last_change).clone();
        let Some(path) = last.filter(|path| options.stops_at_first && selection.contains(path)) else {
            return Ok(None);
        };
        let changes = self.find(&FindOptions { scope: &PathTree::of([&*path], false), ..*options })?;
        self.call.trace(|trace| trace.reach(Source::ChangedPaths));
        Ok(changes.is_cut_short.then_some(changes))
    }
}
