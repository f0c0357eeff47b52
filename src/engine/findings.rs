//! Finds how the work tree differs from the index: by each file's stat, and by content where that leaves it open.
//! Everything here blocks.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Reader;
use super::content::{AttributesCursor, Candidate, Comparison, ContentKey, Recall};
use super::judge::{self, Verdict};
use super::path_tree::PathTree;
use super::sweep_plan::{Descent, OnDisk, SweepPlan, UntrackedFiles, Visitor};
use crate::disk;
use crate::error::Result;
use crate::git::Mode;
use crate::path;
use crate::status::{StatusCode, Submodule, Untracked};
use crate::text::Text;
use crate::trace::Reason;

const CANDIDATES_PER_BATCH: usize = 64;

/// The work-tree half of a tracked path's entry in a status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unstaged {
    pub path: Text,
    pub code: StatusCode,
    pub mode: Mode,
    pub submodule: Option<Submodule>,
}

/// A file or directory that only git can judge.
#[derive(Clone)]
pub struct Deferred {
    pub path: Text,
    pub reason: Reason,
    /// The cache key for git's answer, if the path is a file and the answer can be cached.
    pub content_key: Option<ContentKey>,
    /// Git's answers for a submodule since it was last swept, so that it is not asked again.
    pub answers: Arc<Mutex<Vec<Answer>>>,
}

/// The digest of the options that git was given, and the change that it found.
type Answer = (u128, Option<Unstaged>);

/// Each list is sorted by path.
#[derive(Clone, Default)]
pub struct Findings {
    pub unstaged: Vec<Unstaged>,
    pub untracked: Vec<Text>,
    pub deferred: Vec<Deferred>,
    /// Whether the search ended at its first finding.
    pub is_cut_short: bool,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub scope: &'a PathTree,
    pub listing: UntrackedFiles,
    pub stops_at_first: bool,
    pub recall: Recall,
    /// The sorted paths that a watcher reported. They are read again even if their stat is unchanged, as after `mmap`.
    pub written: &'a [Text],
    /// For each index entry, whether git's file monitor shows it to be clean.
    pub known_clean: &'a [bool],
}

enum Finding {
    Unstaged(Unstaged),
    Candidate(Candidate),
    Deferred(Deferred),
}

impl Finding {
    fn unstaged(path: &[u8], code: StatusCode, mode: Mode) -> Self {
        Self::Unstaged(Unstaged { path: path.into(), code, mode, submodule: None })
    }

    fn deferred(path: &[u8], reason: Reason, content_key: Option<ContentKey>) -> Self {
        Self::Deferred(Deferred { path: path.into(), reason, content_key, answers: Arc::default() })
    }
}

struct Judge<'a> {
    reader: &'a Reader<'a>,
    search: &'a Search<'a>,
}

impl Visitor for Judge<'_> {
    type Item = Finding;

    fn wants(&self, position: usize) -> bool {
        let inputs = self.reader.inputs;
        self.search.known_clean.get(position) != Some(&true)
            && judge::is_looked_at(inputs.index.entry(position), inputs.settings)
    }

    fn visit(&self, stages: Range<usize>, on_disk: OnDisk) -> Option<Finding> {
        let Reader { inputs, root, .. } = self.reader;
        let position = stages.start;
        let entry = inputs.index.entry(position);
        match judge::judge(inputs.index.entries(stages), &on_disk, inputs.index.written(), inputs.settings) {
            Verdict::Clean => None,
            Verdict::Changed(code, mode) => Some(Finding::unstaged(entry.path, code, mode)),
            Verdict::Ask(reason) => Some(Finding::deferred(entry.path, reason, None)),
            verdict @ (Verdict::CompareContent | Verdict::CompareContentOrAsk) => {
                let OnDisk::Present(stat) = on_disk else { unreachable!("only a file has content") };
                let asks_if_different = verdict == Verdict::CompareContentOrAsk;
                Some(Finding::Candidate(Candidate { position, stat, asks_if_different }))
            }
            Verdict::LookForRepository => {
                let is_plain = matches!(
                    disk::if_present(root.directory.stat(&path::join(entry.path, b".git"))),
                    Ok(None)
                );
                match (entry.mode(), is_plain) {
                    (Mode::GITLINK, true) => None,
                    (Mode::GITLINK, false) => Some(Finding::deferred(entry.path, Reason::Submodule, None)),
                    (_, true) => Some(Finding::unstaged(entry.path, StatusCode::Deleted, Mode::NONE)),
                    (_, false) => Some(Finding::deferred(entry.path, Reason::NestedRepository, None)),
                }
            }
        }
    }

    fn is_enough(&self, finding: &Finding) -> bool {
        self.search.stops_at_first && matches!(finding, Finding::Unstaged(_))
    }
}

impl Reader<'_> {
    pub(super) fn find(&self, search: &Search<'_>) -> Result<Findings> {
        let plan =
            SweepPlan { scope: search.scope, untracked: search.listing, descent: Descent::WhereCertain };
        let swept = self.sweep(plan, &Judge { reader: self, search })?;
        let mut findings =
            Findings { untracked: swept.untracked, is_cut_short: swept.is_cut_short, ..Findings::default() };
        let doubtful =
            swept.doubtful.into_iter().map(|(path, reason)| Finding::deferred(&path, reason, None));
        let mut candidates = findings.take(swept.items.into_iter().chain(doubtful));
        if !findings.is_cut_short {
            candidates.sort_unstable_by_key(|candidate| candidate.position);
            let compared = self.compare_all(&candidates, search)?;
            findings.take(compared.into_iter());
            findings.is_cut_short = search.stops_at_first && !findings.unstaged.is_empty();
        }
        findings.sort();
        Ok(findings)
    }

    fn compare_all(&self, candidates: &[Candidate], search: &Search<'_>) -> Result<Vec<Finding>> {
        let has_enough = std::sync::OnceLock::new();
        disk::in_parallel(candidates, CANDIDATES_PER_BATCH, |batch| {
            let mut cursor = AttributesCursor::new(self);
            let mut findings = Vec::new();
            let mut files_read = 0;
            for candidate in batch.iter().take_while(|_| has_enough.get().is_none()) {
                let entry = self.inputs.index.entry(candidate.position);
                let was_written = search.written.binary_search_by(|path| (**path).cmp(entry.path)).is_ok();
                let recall = if was_written { Recall::Nothing } else { search.recall };
                let (comparison, was_read) = self.compare(candidate, recall, &mut cursor)?;
                files_read += usize::from(was_read);
                match comparison {
                    Comparison::Same => {}
                    Comparison::Ask(reason, key) => findings.push(Finding::deferred(entry.path, reason, key)),
                    Comparison::Different => {
                        findings.push(Finding::unstaged(entry.path, StatusCode::Modified, entry.mode()));
                        search.stops_at_first.then(|| has_enough.set(()));
                    }
                }
            }
            self.call.trace(|trace| trace.files_read += files_read);
            Ok(findings)
        })
    }
}

impl Findings {
    /// Adds each outcome to its list. Returns the files whose content must still be compared.
    fn take(&mut self, found: impl Iterator<Item = Finding>) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for finding in found {
            match finding {
                Finding::Unstaged(unstaged) => self.unstaged.push(unstaged),
                Finding::Deferred(deferred) => self.deferred.push(deferred),
                Finding::Candidate(candidate) => candidates.push(candidate),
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
    pub fn has_change(&self, is_selected: impl Fn(&[u8]) -> bool, untracked: Option<Untracked>) -> bool {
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
