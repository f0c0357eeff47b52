//! The one path that a status takes, whether it is watched or not. Everything here blocks.

use std::borrow::Cow;
use std::sync::Arc;

use super::content::Recall;
use super::findings::{Findings, Search, Unstaged};
use super::observe::{ChangeToken, Observation};
use super::path_tree::PathTree;
use super::refs::Refs;
use super::staged::Staged;
use super::sweep_plan::UntrackedFiles;
use super::{Attempt, Engine, GiveUp, Reader, entries, settings};
use crate::call::{Call, lock};
use crate::disk;
use crate::error::Result;
use crate::git::StatusQuery;
use crate::git::{Index, IndexEntry, Mode};
use crate::status::{
    self, Entry, IgnoreSubmodules, Ignored, Kind, Renames, Selection, Status, StatusCode, StatusOptions,
    Untracked,
};
use crate::text::Text;
use crate::trace::{Reason, Source};
use crate::wire::Amount;

#[derive(Clone, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "they are the caller's options")]
pub struct Request {
    pub query: StatusQuery,
    pub selection: Selection,
    pub details: bool,
    pub line_counts: bool,
    pub fresh: bool,
    pub limit: usize,
    /// Whether any one entry will do.
    pub stops_at_first: bool,
}

impl Request {
    pub fn new(options: &StatusOptions, selection: Selection) -> Result<Self> {
        Ok(Self {
            query: options.query(&selection)?,
            selection,
            details: options.details == Some(true),
            line_counts: options.line_counts == Some(true),
            fresh: options.fresh == Some(true),
            limit: options.limit.map_or(usize::MAX, Amount::count),
            stops_at_first: false,
        })
    }

    pub fn without_branch(self) -> Self {
        Self { query: StatusQuery { branch: false, ..self.query }, ..self }
    }
}

/// The changes of the whole tree as of `token`. A later read updates only the paths that have changed since.
pub struct Baseline {
    findings: Arc<Findings>,
    moment: ChangeToken,
}

impl Engine {
    pub(super) fn answer(&self, request: &Request, call: &Call) -> Result<Status> {
        self.worktree.check_exists()?;
        let details = request.details || request.line_counts;
        let baseline = lock(&self.baseline).clone().filter(|_| !request.fresh);
        let observed = self.observe_for(request, baseline.as_deref(), call);
        let reader =
            observed.as_ref().ok().and_then(|(observation, _)| self.reader(&observation.inputs, call).ok());
        let attempt = match (&reader, &observed) {
            (Some(reader), Ok((observation, known_clean))) => reader.status(
                request,
                details,
                &Narrowing { observation, baseline: baseline.as_deref(), known_clean },
            ),
            _ => Err(GiveUp(Reason::Error)),
        };
        let (mut status, refs) = match attempt {
            Ok((status, refs)) => (status, Some(refs)),
            // After any fallback or error, `git status` gives the answer, or the error that the caller should see.
            Err(GiveUp(reason)) => {
                call.check()?;
                call.trace(|trace| trace.note(Source::Git, reason));
                (
                    status::status_from_git(
                        &self.worktree,
                        &request.query,
                        &request.selection,
                        details,
                        call,
                    )?,
                    None,
                )
            }
        };
        status.truncated = status.entries.len() > request.limit;
        if request.line_counts {
            let in_process = reader.as_ref().filter(|_| refs.is_some_and(|refs| !refs.replaces_objects));
            self.count_lines(&mut status, request, in_process, call)?;
        }
        status.entries.truncate(request.limit);
        if details && !request.details {
            status
                .entries
                .iter_mut()
                .flat_map(|entry| &mut entry.tracked)
                .for_each(|tracked| tracked.details = None);
        }
        Ok(status)
    }

    fn observe_for(
        &self,
        request: &Request,
        baseline: Option<&Baseline>,
        call: &Call,
    ) -> Result<(Observation, Vec<bool>)> {
        let since = baseline.map(|baseline| &baseline.moment);
        Ok(match self.observe(since, call)? {
            Observation { inputs, now: None, .. } if !request.fresh => self.ask_monitor(inputs, since),
            observation => (observation, Vec::new()),
        })
    }
}

/// What a watcher, the monitor and earlier reads know, which spares a status from looking at every path.
struct Narrowing<'a> {
    observation: &'a Observation,
    baseline: Option<&'a Baseline>,
    known_clean: &'a [bool],
}

impl Reader<'_> {
    fn status(
        &self,
        request: &Request,
        details: bool,
        narrowing: &Narrowing<'_>,
    ) -> Attempt<(Status, Arc<Refs>)> {
        if let Some(reason) =
            self.inputs.doubt.or((request.query.ignored != Ignored::No).then_some(Reason::Options))
        {
            return Err(GiveUp(reason));
        }
        let query =
            &settings::complete_query(&request.query, &self.inputs.config).ok_or(GiveUp(Reason::Config))?;
        let pairs_files = query.renames != Some(Renames::Off);
        // A list of paths too long for git is applied afterwards, so renames are detected in the whole tree, as on
        // git's route.
        let is_cut_afterwards = pairs_files && query.paths.is_none() && !request.selection.is_nothing();
        let selection = &if is_cut_afterwards { Selection::everything() } else { request.selection.clone() };

        let staged_half = || self.staged_half(query, selection);
        let unstaged_half = || self.findings(request, query, selection, narrowing);
        let sweeps = narrowing.observation.dirty.first().is_some_and(|path| path.is_empty());
        let (staged_half, findings) = if request.stops_at_first {
            let staged_half = staged_half()?;
            let is_answered = staged_half.staged.iter().any(|staged| selection.contains(&staged.path));
            (Ok(staged_half), if is_answered { Ok(Arc::default()) } else { unstaged_half() })
        } else if sweeps {
            disk::both(staged_half, unstaged_half)
        } else {
            (staged_half(), unstaged_half())
        };
        let StagedHalf { refs, mut status, staged } = staged_half?;
        let findings = findings?;
        let is_selected = |path: &[u8]| selection.is_everything() || selection.contains(path);
        let (findings, warnings) =
            if request.stops_at_first && findings.has_change(is_selected, query.untracked) {
                (Cow::Borrowed(&*findings), Vec::new())
            } else {
                self.resolve(&findings, query, selection, &refs.head)?
            };

        let unstaged = findings.unstaged.iter().filter(|unstaged| is_selected(&unstaged.path));
        let index = &self.inputs.index;
        // The entries inside a collapsed directory of a sparse index are known only to git.
        if index.is_sparse() && unstaged.clone().any(|unstaged| index.at(&unstaged.path).is_empty()) {
            return Err(GiveUp(Reason::SparseCheckout));
        }
        if pairs_files && may_pair_on_disk(unstaged.clone(), index, query.renames) {
            return Err(GiveUp(Reason::Renames));
        }
        let staged = staged.iter().filter(|staged| is_selected(&staged.path));
        status.entries = entries::tracked(index, staged, unstaged, details);

        // Git omits a nested repository if the selection names a path inside it, even if another path selects it.
        let is_listed = |path: &&Text| match path.strip_suffix(b"/") {
            Some(repository) if query.paths.is_some() => {
                is_selected(path) && !selection.names_path_under(repository)
            }
            _ => is_selected(path),
        };
        let untracked = findings.untracked.iter().filter(is_listed);
        let untracked = match query.untracked {
            Some(Untracked::No) => Vec::new(),
            Some(Untracked::Normal) => entries::collapse(untracked, self.inputs, selection),
            _ if request.stops_at_first => untracked.take(1).cloned().collect(),
            _ => untracked.cloned().collect(),
        };
        status.entries.extend(untracked.into_iter().map(|path| Entry::new(Kind::Untracked, path, None)));
        if is_cut_afterwards && !request.selection.is_everything() {
            status.entries = request.selection.filter(status.entries);
        }
        Ok((Status { warnings, ..status }, refs))
    }

    fn staged_half(&self, query: &StatusQuery, selection: &Selection) -> Attempt<StagedHalf> {
        let refs = self.refs()?;
        let mut staged = self.staged(&refs)?;
        let selected = || staged.iter().filter(|staged| selection.contains(&staged.path));
        let has = |code| selected().any(|staged| staged.code == code);
        let is_submodule =
            |staged: &Staged| staged.head.iter().chain(&staged.index).any(|side| side.mode == Mode::GITLINK);
        // Gits differ in which staged changes to a submodule this option hides.
        if query.ignore_submodules == Some(IgnoreSubmodules::All) && selected().any(is_submodule) {
            return Err(GiveUp(Reason::Options));
        }
        let may_pair = match query.renames {
            Some(Renames::On) => has(StatusCode::Added) && has(StatusCode::Deleted),
            Some(Renames::Copies) => has(StatusCode::Added) && refs.head.commit.is_some(),
            _ => false,
        };
        if let Some(renames) = query.renames.filter(|_| may_pair) {
            staged = self.staged_with_renames(&refs, renames, query.paths.as_deref().unwrap_or_default())?;
        }
        let upstream = if query.branch { refs.upstream(&self.engine.worktree, self.call)? } else { None };
        let status =
            Status { head: (&refs.head).into(), upstream, operation: refs.operation, ..Status::default() };
        Ok(StagedHalf { refs, status, staged })
    }

    /// The work tree's changes. They cover the selection, and may cover more.
    fn findings(
        &self,
        request: &Request,
        query: &StatusQuery,
        selection: &Selection,
        narrowing: &Narrowing<'_>,
    ) -> Attempt<Arc<Findings>> {
        let Narrowing { observation, baseline, known_clean } = *narrowing;
        let mut dirty = observation.scope();
        let everything = Search {
            scope: &PathTree::EVERYTHING,
            listing: UntrackedFiles::All,
            stops_at_first: false,
            recall: if request.fresh { Recall::Own } else { Recall::All },
            written: &observation.dirty,
            known_clean,
        };
        let keep = |findings: Arc<Findings>| {
            let baseline = observation
                .now
                .clone()
                .map(|moment| Arc::new(Baseline { findings: findings.clone(), moment }));
            *lock(&self.engine.baseline) = baseline;
            findings
        };
        if let Some(Baseline { findings, .. }) = baseline {
            self.widen(&mut dirty, findings);
            if dirty.is_nothing() {
                return Ok(keep(findings.clone()));
            }
            if !dirty.is_everything() {
                self.call.trace(|trace| trace.reach(Source::ChangedPaths));
                let found = self.find(&Search { scope: &dirty, ..everything })?;
                return Ok(keep(Arc::new(findings.replacing(&dirty, found))));
            }
        }

        let reason = match (&observation.now, baseline) {
            _ if request.fresh => Reason::Fresh,
            (None, _) => Reason::Unwatched,
            (Some(_), None) => Reason::FirstRead,
            (Some(_), Some(_)) => Reason::EverythingChanged,
        };
        let listing = match query.untracked {
            Some(Untracked::No) => UntrackedFiles::None,
            _ if request.stops_at_first => UntrackedFiles::First,
            Some(Untracked::Normal) if selection.is_everything() => UntrackedFiles::OnePerDirectory,
            _ => UntrackedFiles::All,
        };
        let as_asked = Search { listing, stops_at_first: request.stops_at_first, ..everything };
        if let Some(findings) = self.find_last_change_again(selection, &as_asked)? {
            return Ok(Arc::new(findings));
        }
        self.call.trace(|trace| trace.note(Source::Sweep, reason));
        // With a watcher or monitor the whole tree is swept, whatever was selected, so that the result can be the
        // baseline.
        let scope = PathTree::from(selection);
        let is_whole =
            scope.is_everything() && matches!(listing, UntrackedFiles::All | UntrackedFiles::First);
        let search = if observation.now.is_some() && !is_whole {
            everything
        } else {
            Search { scope: &scope, ..as_asked }
        };
        let findings = Arc::new(self.find(&search)?);
        if request.stops_at_first {
            let first =
                findings.unstaged.first().map(|unstaged| &unstaged.path).or(findings.untracked.first());
            *lock(&self.engine.last_change) = first.cloned();
        }
        Ok(if observation.now.is_some() && !findings.is_cut_short { keep(findings) } else { findings })
    }

    /// Adds the deferred paths, whose status can change without an event, and each submodule that has a dirty path in
    /// it.
    fn widen(&self, dirty: &mut PathTree, findings: &Findings) {
        for deferred in findings.deferred.iter().filter(|deferred| deferred.reason != Reason::Submodule) {
            dirty.insert(&deferred.path);
        }
        for submodule in self.inputs.index.submodules() {
            if dirty.touches(submodule) {
                dirty.insert(submodule);
            }
        }
    }

    /// For `has_changes`: checks the path that was changed last time. It most likely still is, which saves the sweep.
    fn find_last_change_again(&self, selection: &Selection, search: &Search<'_>) -> Result<Option<Findings>> {
        let last = lock(&self.engine.last_change).clone();
        let Some(path) = last.filter(|path| search.stops_at_first && selection.contains(path)) else {
            return Ok(None);
        };
        let findings = self.find(&Search { scope: &PathTree::of([&*path], false), ..*search })?;
        self.call.trace(|trace| trace.reach(Source::ChangedPaths));
        Ok(findings.is_cut_short.then_some(findings))
    }
}

struct StagedHalf {
    refs: Arc<Refs>,
    /// The head, the upstream and the operation. The entries are added later.
    status: Status,
    staged: Arc<[Staged]>,
}

/// Whether git might show an intent-to-add or conflicted file as a rename or a copy of another.
fn may_pair_on_disk<'a>(
    mut changes: impl Iterator<Item = &'a Unstaged> + Clone,
    index: &Index,
    renames: Option<Renames>,
) -> bool {
    let is_target = |change: &Unstaged| {
        change.mode != Mode::NONE && matches!(change.code, StatusCode::Added | StatusCode::Unmerged)
    };
    // Of a conflict, git compares only our side with the work tree.
    let is_compared = |entry: IndexEntry<'_>| matches!(entry.stage(), 0 | 2);
    let is_source = |change: &Unstaged| {
        change.mode == Mode::NONE && index.entries(index.at(&change.path)).any(is_compared)
    };
    changes.clone().any(is_target) && (renames == Some(Renames::Copies) || changes.any(is_source))
}
