//! How the index differs from HEAD, kept until either changes. Everything here blocks.

use std::sync::Arc;

use super::attributes_cursor::AttributesCursor;
use super::caches::StagedCache;
use super::fallback::{Fallback, OrFallback};
use super::reader::Reader;
use super::refs::RefState;
use super::settings;
use super::staged_change::StagedChange;
use super::tree_comparison::TreeComparison;
use crate::call::lock;
use crate::git::RenameDetection;
use crate::repo_path::RepoPathBuf;
use crate::status::Renames;
use crate::text;
use crate::trace::Reason;

/// How many results are cached for one index and HEAD. Callers seldom use more sets of options than this.
const KEPT_ANSWERS: usize = 4;

impl Reader<'_> {
    /// The staged changes, sorted by path, without rename detection.
    pub fn staged(&self, refs: &Arc<RefState>) -> OrFallback<Arc<[StagedChange]>> {
        self.cached(refs, 0, || {
            let objects = self.repo.local_objects();
            let compare = || TreeComparison::run(&self.inputs.index, refs.head.commit, &objects, self.call);
            match (!refs.replaces_objects).then(compare).flatten() {
                Some(staged) => Ok(staged),
                None => self.staged_from_git(refs, RenameDetection::Off, &[], Reason::Objects),
            }
        })
    }

    /// The staged changes with renames, which git detects. If `paths` is not empty, git looks only at those.
    pub(super) fn staged_with_renames(
        &self,
        refs: &Arc<RefState>,
        renames: Renames,
        paths: &[RepoPathBuf],
    ) -> OrFallback<Arc<[StagedChange]>> {
        let limit = settings::rename_limit(&self.inputs.config).ok_or(Fallback(Reason::Config))?;
        let detection = if renames == Renames::Copies {
            RenameDetection::Copies { limit }
        } else {
            RenameDetection::Renames { limit }
        };
        let ask = || self.staged_from_git(refs, detection, paths, Reason::Renames);
        // Git reads a clean-looking file in place of its blob. Without the ctime check that file may have been edited,
        // so the result cannot be cached.
        if !(self.inputs.settings.trust_ctime && self.inputs.settings.check_all_stat) {
            return ask().map(Arc::from);
        }
        // A file's `diff` attribute says whether it is binary, which changes how alike git finds it to another.
        let mut cursor = AttributesCursor::new(self);
        let diff_attribute = |staged: &StagedChange| Some(cursor.of(&staged.path)?.get("diff").clone());
        match self.staged(refs)?.iter().map(diff_attribute).collect::<Option<Vec<_>>>() {
            Some(attributes) => {
                self.cached(refs, text::digest(&(renames, paths, attributes, self.inputs.digest)), ask)
            }
            None => ask().map(Arc::from),
        }
    }

    fn cached(
        &self,
        refs: &Arc<RefState>,
        question: u128,
        answer: impl FnOnce() -> OrFallback<Vec<StagedChange>>,
    ) -> OrFallback<Arc<[StagedChange]>> {
        let serial = self.inputs.index.serial();
        let applies = |known: &StagedCache| {
            known.of.as_ref().is_some_and(|of| of.0 == serial && Arc::ptr_eq(&of.1, refs))
        };
        let known = lock(&self.caches.staged);
        if let Some((_, staged)) =
            known.answers.iter().find(|(asked, _)| *asked == question && applies(&known))
        {
            return Ok(staged.clone());
        }
        drop(known);
        let staged: Arc<[_]> = answer()?.into();
        let mut known = lock(&self.caches.staged);
        if !applies(&known) || known.answers.len() >= KEPT_ANSWERS {
            *known = StagedCache { of: Some((serial, refs.clone())), answers: Vec::new() };
        }
        known.answers.push((question, staged.clone()));
        Ok(staged)
    }

    fn staged_from_git(
        &self,
        refs: &RefState,
        renames: RenameDetection,
        paths: &[RepoPathBuf],
        reason: Reason,
    ) -> OrFallback<Vec<StagedChange>> {
        self.call.check()?;
        self.call.trace(|trace| trace.reasons.extend([reason]));
        let repo = self.repo;
        let changes = repo.diff_index(refs.head.commit, renames, paths, self.call)?;
        if self.inputs.index.was_replaced(repo) {
            return Err(Fallback(Reason::Index));
        }
        let staged = changes.into_iter().map(StagedChange::of);
        let mut staged: Vec<_> = staged.collect::<Option<_>>().ok_or(Fallback(reason))?;
        staged.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(staged)
    }
}
