//! Finds how the work tree differs from the index: by each file's stat, and by content where that leaves it open.
//! Everything here blocks.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::content::{ContentCandidate, ContentVerdict};
use super::judge::{self, StatVerdict};
use crate::disk;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::caches::ContentKey;
use crate::engine::incremental::path_tree::PathTree;
use crate::engine::reader::Reader;
use crate::engine::sweep::plan::{Descent, OnDisk, SweepPlan, UntrackedFiles, Visitor};
use crate::error::Result;
use crate::git::Mode;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{StatusCode, SubmoduleState, Untracked};
use crate::trace::Reason;

const CANDIDATES_PER_BATCH: usize = 64;
/// Reading fewer files than this is quicker than starting a git.
const FILES_WORTH_A_PROBE: usize = 32;

/// The work-tree half of a tracked path's entry in a status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnstagedChange {
    pub path: RepoPathBuf,
    pub code: StatusCode,
    pub mode: Mode,
    pub submodule: Option<SubmoduleState>,
}

/// A file or directory that only git can judge.
#[derive(Clone)]
pub struct DeferredPath {
    pub path: RepoPathBuf,
    pub reason: Reason,
    /// The cache key for git's answer, if the path is a file and the answer can be cached.
    pub content_key: Option<ContentKey>,
    /// The answers for a submodule since it was last swept, so that it is not read again.
    pub answers: Arc<Mutex<Vec<SubmoduleAnswer>>>,
}

/// The digest of the options that git was given, and the change that it found.
type SubmoduleAnswer = (u128, Option<UnstagedChange>);

/// Each list is sorted by path.
#[derive(Clone, Default)]
pub struct WorktreeChanges {
    pub unstaged: Vec<UnstagedChange>,
    pub untracked: Vec<RepoPathBuf>,
    pub deferred: Vec<DeferredPath>,
    /// Whether the search stopped at the first change, so that the lists are incomplete.
    pub is_cut_short: bool,
}

#[derive(Clone, Copy)]
pub struct FindOptions<'a> {
    pub scope: &'a PathTree,
    pub untracked_files: UntrackedFiles,
    pub stops_at_first: bool,

    /// The sorted paths that a watcher reported. They are read again even if their stat is unchanged, as after `mmap`.
    pub written: &'a [RepoPathBuf],
    /// For each index entry, whether git's file monitor shows it to be clean.
    pub known_clean: &'a [bool],
}

enum PathOutcome {
    Unstaged(UnstagedChange),
    Candidate(ContentCandidate),
    /// A candidate only to a git that compares nanoseconds.
    BelowSecond(ContentCandidate),
    Deferred(DeferredPath),
}

impl PathOutcome {
    fn unstaged(path: &RepoPath, code: StatusCode, mode: Mode) -> Self {
        Self::Unstaged(UnstagedChange { path: path.into(), code, mode, submodule: None })
    }

    fn deferred(path: &RepoPath, reason: Reason, content_key: Option<ContentKey>) -> Self {
        Self::Deferred(DeferredPath { path: path.into(), reason, content_key, answers: Arc::default() })
    }
}

struct StatJudge<'a> {
    reader: &'a Reader<'a>,
    options: &'a FindOptions<'a>,
    /// `None` if it is not known yet.
    compares_nanoseconds: Option<bool>,
}

impl Visitor for StatJudge<'_> {
    type Item = PathOutcome;

    fn wants(&self, position: usize) -> bool {
        let inputs = self.reader.inputs;
        self.options.known_clean.get(position) != Some(&true)
            && judge::is_looked_at(inputs.index.entry(position), inputs.settings)
    }

    fn visit(&self, stages: Range<usize>, on_disk: OnDisk) -> Option<PathOutcome> {
        let Reader { inputs, root, .. } = self.reader;
        let position = stages.start;
        let entry = inputs.index.entry(position);
        match judge::judge(inputs.index.entries(stages), &on_disk, inputs.index.written(), inputs.settings) {
            StatVerdict::Clean => None,
            StatVerdict::Changed(code, mode) => Some(PathOutcome::unstaged(entry.path, code, mode)),
            StatVerdict::Ask(reason) => Some(PathOutcome::deferred(entry.path, reason, None)),
            StatVerdict::DiffersBelowSecond if self.compares_nanoseconds == Some(false) => None,
            verdict @ (StatVerdict::CompareContent
            | StatVerdict::CompareContentOrAsk
            | StatVerdict::DiffersBelowSecond) => {
                let OnDisk::Present(stat) = on_disk else { unreachable!("only a file has content") };
                let candidate = ContentCandidate {
                    position,
                    stat,
                    asks_if_different: verdict != StatVerdict::CompareContent,
                };
                let is_open =
                    verdict == StatVerdict::DiffersBelowSecond && self.compares_nanoseconds.is_none();
                Some(if is_open {
                    PathOutcome::BelowSecond(candidate)
                } else {
                    PathOutcome::Candidate(candidate)
                })
            }
            StatVerdict::LookForRepository => {
                let is_plain =
                    matches!(disk::if_present(root.directory.stat(&entry.path.join(b".git"))), Ok(None));
                match (entry.mode(), is_plain) {
                    (Mode::GITLINK, true) => None,
                    (Mode::GITLINK, false) => {
                        Some(PathOutcome::deferred(entry.path, Reason::Submodule, None))
                    }
                    (_, true) => Some(PathOutcome::unstaged(entry.path, StatusCode::Deleted, Mode::NONE)),
                    (_, false) => Some(PathOutcome::deferred(entry.path, Reason::NestedRepository, None)),
                }
            }
        }
    }

    fn is_enough(&self, outcome: &PathOutcome) -> bool {
        self.options.stops_at_first && matches!(outcome, PathOutcome::Unstaged(_))
    }
}

impl Reader<'_> {
    pub(in crate::engine) fn find(&self, options: &FindOptions<'_>) -> Result<WorktreeChanges> {
        let plan = SweepPlan {
            scope: options.scope,
            untracked: options.untracked_files,
            descent: Descent::WhereCertain,
        };
        let compares_nanoseconds = self.repo.compares_nanoseconds();
        let mut swept = self.sweep(plan, &StatJudge { reader: self, options, compares_nanoseconds })?;
        self.drop_those_that_git_trusts(&mut swept.items)?;
        let mut changes = WorktreeChanges {
            untracked: swept.untracked,
            is_cut_short: swept.is_cut_short,
            ..WorktreeChanges::default()
        };
        let doubtful =
            swept.doubtful.into_iter().map(|(path, reason)| PathOutcome::deferred(&path, reason, None));
        let mut candidates = changes.take(swept.items.into_iter().chain(doubtful));
        if !changes.is_cut_short {
            candidates.sort_unstable_by_key(|candidate| candidate.position);
            let compared = self.compare_all(&candidates, options)?;
            changes.take(compared.into_iter());
            changes.is_cut_short = options.stops_at_first && !changes.unstaged.is_empty();
        }
        changes.sort();
        Ok(changes)
    }

    /// If many files differ from their entries only below the second, finds out whether git would read them.
    fn drop_those_that_git_trusts(&self, outcomes: &mut Vec<PathOutcome>) -> Result<()> {
        let mut open = outcomes.iter().filter(|outcome| matches!(outcome, PathOutcome::BelowSecond(_)));
        let Some(PathOutcome::BelowSecond(sample)) = open.nth(FILES_WORTH_A_PROBE) else { return Ok(()) };
        self.call.trace(|trace| trace.reasons.extend([Reason::Timestamps]));
        let index = &self.inputs.index;
        let path = index.entry(sample.position).path;
        if self.repo.probe_nanoseconds(index, path, &sample.stat, self.call)? == Some(false) {
            outcomes.retain(|outcome| !matches!(outcome, PathOutcome::BelowSecond(_)));
        }
        Ok(())
    }

    fn compare_all(
        &self,
        candidates: &[ContentCandidate],
        options: &FindOptions<'_>,
    ) -> Result<Vec<PathOutcome>> {
        let has_enough = std::sync::OnceLock::new();
        disk::in_parallel(candidates, CANDIDATES_PER_BATCH, |batch| {
            let mut cursor = AttributesCursor::new(self);
            let mut changes = Vec::new();
            let mut files_read = 0;
            for candidate in batch.iter().take_while(|_| has_enough.get().is_none()) {
                let entry = self.inputs.index.entry(candidate.position);
                let was_written = options.written.binary_search_by(|path| (**path).cmp(entry.path)).is_ok();

                let (comparison, was_read) = self.compare(candidate, was_written, &mut cursor)?;
                files_read += usize::from(was_read);
                match comparison {
                    ContentVerdict::Same => {}
                    ContentVerdict::Ask(reason, key) => {
                        changes.push(PathOutcome::deferred(entry.path, reason, key));
                    }
                    ContentVerdict::Different => {
                        changes.push(PathOutcome::unstaged(entry.path, StatusCode::Modified, entry.mode()));
                        options.stops_at_first.then(|| has_enough.set(()));
                    }
                }
            }
            self.call.trace(|trace| trace.files_read += files_read);
            Ok(changes)
        })
    }
}

impl WorktreeChanges {
    /// Adds each outcome to its list. Returns the files whose content must still be compared.
    fn take(&mut self, found: impl Iterator<Item = PathOutcome>) -> Vec<ContentCandidate> {
        let mut candidates = Vec::new();
        for outcome in found {
            match outcome {
                PathOutcome::Unstaged(unstaged) => self.unstaged.push(unstaged),
                PathOutcome::Deferred(deferred) => self.deferred.push(deferred),
                PathOutcome::Candidate(candidate) | PathOutcome::BelowSecond(candidate) => {
                    candidates.push(candidate);
                }
            }
        }
        candidates
    }

    /// Uses the stable sort, which merges two sorted runs in linear time.
    pub fn sort(&mut self) {
        self.unstaged.sort_by(|left, right| left.path.cmp(&right.path));
        self.untracked.sort();
        self.deferred.sort_by(|left, right| left.path.cmp(&right.path));
    }

    /// Whether a selected path has certainly changed, so that git need not be asked about the deferred ones.
    pub fn has_change(&self, is_selected: impl Fn(&RepoPath) -> bool, untracked: Option<Untracked>) -> bool {
        let untracked = self.untracked.iter().filter(|_| untracked != Some(Untracked::No));
        let certain = self.unstaged.iter().map(|unstaged| &unstaged.path).chain(untracked);
        // A nested repository is not certain, because git omits it if the selection also names a path inside it.
        certain.filter(|path| !path.ends_with(b"/")).any(|path| is_selected(path))
    }

    /// A copy in which the changes inside `scope` are replaced by `new`.
    pub fn replacing(&self, scope: &PathTree, mut new: Self) -> Self {
        new.unstaged.extend(self.unstaged.iter().filter(|unstaged| !scope.contains(&unstaged.path)).cloned());
        new.untracked.extend(self.untracked.iter().filter(|path| !scope.contains(path)).cloned());
        new.deferred.extend(self.deferred.iter().filter(|deferred| !scope.contains(&deferred.path)).cloned());
        new.sort();
        new
    }
}
