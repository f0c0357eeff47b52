//! How the index differs from HEAD, kept until either changes. Everything here blocks.

use std::sync::Arc;

use super::change::StagedChange;
use super::tree_comparison::TreeComparison;
use crate::call::lock;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::caches::StagedCache;
use crate::engine::counts::versions::{ContentRules, Version};
use crate::engine::fallback::{Fallback, OrFallback};
use crate::engine::reader::Reader;
use crate::engine::refs::RefState;
use crate::engine::settings;
use crate::git::{Blob, RenameDetection};
use crate::repo_path::RepoPathBuf;
use crate::status::{RenameSource, Renames, Selection, StatusCode};
use crate::text;
use crate::trace::Reason;

/// How many results are cached for one index and HEAD. Callers seldom use more sets of options than this.
const KEPT_ANSWERS: usize = 4;
const WITHOUT_RENAMES: u128 = 0;

impl Reader<'_> {
    /// The staged changes, sorted by path, without rename detection.
    pub fn staged(&self, refs: &Arc<RefState>) -> OrFallback<Arc<[StagedChange]>> {
        self.cached(refs, WITHOUT_RENAMES, || {
            let objects = self.repo.local_objects();
            let compare = || TreeComparison::run(&self.inputs.index, refs.head.commit, &objects, self.call);
            match (!refs.replaces_objects).then(compare).flatten() {
                Some(staged) => Ok(staged),
                None => self.staged_from_git(refs, RenameDetection::Off, &[], Reason::Objects),
            }
        })
    }

    /// The staged changes with renames. If `paths` is not empty, only the files among those are paired.
    pub(in crate::engine) fn staged_with_renames(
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

        // Git reads a clean-looking file in place of its blob. Without the ctime check that file may have been edited,
        // so only git can compare contents, and its result cannot be cached.
        let reads_blobs = self.inputs.settings.trust_ctime && self.inputs.settings.check_all_stat;
        let can_compare = reads_blobs && !refs.replaces_objects && self.has_default_binary_rules();

        let selection =
            if paths.is_empty() { Selection::everything() } else { Selection::exactly(paths.to_vec()) };
        let all = self.staged(refs)?;
        let staged: Vec<_> = all.iter().filter(|staged| selection.contains(&staged.path)).collect();
        // A file's `diff` attribute says whether it is binary, which changes how alike git finds it to another.
        let mut cursor = AttributesCursor::new(self);
        let rules: Vec<_> =
            staged.iter().map(|staged| self.content_rules(&staged.path, &mut cursor)).collect();
        let answer = || {
            let rules = rules.iter().map(|rules| rules.filter(|_| can_compare));
            match (renames == Renames::On).then(|| self.paired(&staged, rules, limit)).flatten() {
                Some(paired) => Ok(paired),
                None => self.staged_from_git(refs, detection, paths, Reason::Renames),
            }
        };
        if !reads_blobs || rules.iter().any(Option::is_none) {
            return answer().map(Arc::from);
        }
        self.cached(refs, text::digest(&(renames, paths, &rules, self.inputs.digest)), answer)
    }

    /// `staged`, with each deletion and addition that form a rename as one change. `None` if only git can tell.
    fn paired(
        &self,
        staged: &[&StagedChange],
        rules: impl Iterator<Item = Option<ContentRules>>,
        limit: u32,
    ) -> Option<Vec<StagedChange>> {
        let versions_of = |(staged, rules): (&&StagedChange, _)| {
            let version = |side: Option<Blob>| side.map(|blob| Version::stored(blob.mode, blob.id, rules));
            (staged.path.clone(), [staged.head, staged.index].map(version))
        };
        let renames = self.renames(&staged.iter().zip(rules).map(versions_of).collect(), limit)?;
        let (mut ends, mut all): (Vec<_>, Vec<_>) = staged
            .iter()
            .copied()
            .cloned()
            .partition(|staged| staged.head.is_some() != staged.index.is_some());
        for rename in &*renames {
            let origin =
                RenameSource { original_path: ends[rename.source].path.clone(), score: rename.percent() };
            let head = ends[rename.source].head.take();
            let target = &mut ends[rename.target];
            (target.code, target.head, target.origin) = (StatusCode::Renamed, head, Some(origin));
        }
        all.extend(ends.into_iter().filter(|staged| staged.head.or(staged.index).is_some()));
        all.sort_by(|left, right| left.path.cmp(&right.path));
        Some(all)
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
