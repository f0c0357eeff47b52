//! The one path that a status takes, whether it is watched or not. Everything here blocks.

use std::borrow::Cow;
use std::sync::Arc;

use super::fallback::{Fallback, OrFallback};
use super::handle::Engine;
use super::incremental::baseline::{Baseline, PriorKnowledge};
use super::incremental::monitor::ask_monitor;
use super::incremental::observation::{Coverage, Observation};
use super::incremental::standing::Quiet;
use super::reader::Reader;
use super::refs::RefState;
use super::request::StatusRequest;
use super::staged::change::StagedChange;
use super::{entries, settings};
use crate::call::{Call, lock};
use crate::disk;
use crate::error::Result;
use crate::git::{Mode, Operation, Repo, StatusQuery, layout_files};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{
    self, Entry, IgnoreSubmodules, Ignored, Kind, Renames, Selection, Status, StatusCode, StatusOptions,
    Untracked,
};
use crate::trace::{Reason, Source};

impl Engine {
    /// What `start_status` gives, for a caller that is on a blocking thread already. The answer is not shared.
    pub fn status(&self, mut options: StatusOptions, call: &Call) -> Result<Status> {
        let selection = Selection::within(&self.repo.root, options.paths.take().as_deref())?;
        self.answer(&StatusRequest::new(&options, selection)?, call)
    }

    /// As `entries_in`, for the whole tree.
    pub fn entries(&self, options: &StatusOptions, call: &Call) -> Result<Status> {
        self.entries_in(Selection::everything(), options, call)
    }

    /// A status without the upstream, which can cost a git, for a caller that needs only the entries and the warnings.
    pub fn entries_in(&self, selection: Selection, options: &StatusOptions, call: &Call) -> Result<Status> {
        self.answer(&StatusRequest::new(options, selection)?.without_branch(), call)
    }

    /// Answers in process, or else by `git status`. What must hold for both, such as `limit`, is applied here.
    pub(super) fn answer(&self, request: &StatusRequest, call: &Call) -> Result<Status> {
        let quiet = self.standing.quiet();
        self.repo.check_usable(call)?;
        if request.fresh {
            self.forget_files();
        }
        let gits_before = call.git_processes();
        let details = request.details || request.line_counts;
        let baseline = lock(&self.earlier.baseline).clone().filter(|_| !request.fresh);
        let observed = self.observe_for(request, baseline.as_deref(), call);
        let reader =
            observed.as_ref().ok().and_then(|(observation, _)| self.reader(&observation.inputs, call).ok());
        let attempt = match (&reader, &observed) {
            (Some(reader), Ok((observation, known_clean))) => {
                let baseline = baseline.as_deref();
                let prior = PriorKnowledge { observation, baseline, earlier: &self.earlier, known_clean };
                reader.status(self, request, details, &prior)
            }
            _ => Err(Fallback(Reason::Error)),
        };
        let (mut status, basis) = match attempt {
            Ok((status, basis)) => (status, Some(basis)),
            // After any fallback or error, `git status` gives the answer, or the error that the caller should see.
            Err(Fallback(reason)) => {
                call.check()?;
                call.trace(|trace| trace.note(Source::Git, reason));
                (
                    status::status_from_git(&self.repo, &request.query, &request.selection, details, call)?,
                    None,
                )
            }
        };
        if status.operation == Some(Operation::Rebase) && status.head.branch.is_none() {
            status.rebasing = self.repo.branch_being_rebased()?;
        }
        status.truncated = status.entries.len() > request.limit;
        if request.line_counts {
            let in_process =
                reader.as_ref().filter(|_| basis.as_ref().is_some_and(|it| !it.refs.replaces_objects));
            self.count_lines(&mut status, request, in_process, call)?;
        }
        if let Some(reader) = &reader {
            reader.warn_of_withheld_filters(&mut status, request.line_counts);
        }
        status.entries.truncate(request.limit);
        if details && !request.details {
            status
                .entries
                .iter_mut()
                .flat_map(|entry| &mut entry.tracked)
                .for_each(|tracked| tracked.details = None);
        }
        if request.fresh {
            self.watches().iter().for_each(|watch| watch.distrust());
        } else if let (Some(basis), Ok((observation, _))) = (basis, &observed)
            && basis.follows_events
            && call.git_processes() == gits_before
        {
            self.let_stand(request, &status, observation, &basis.refs, quiet.as_ref());
        }
        Ok(status)
    }

    /// Keeps the answer for the next call, if a sentry has covered all that it came from since before the read.
    fn let_stand(
        &self,
        request: &StatusRequest,
        status: &Status,
        observation: &Observation,
        refs: &RefState,
        before: Option<&Quiet>,
    ) {
        let (Some((watch, inner_files)), Some(ref_files)) = (&observation.covered_by, refs.files()) else {
            return;
        };
        if status.is_large() {
            return;
        }
        let Repo { root, git_dir, common_dir, .. } = &*self.repo;
        let read = observation.inputs.files(&self.repo).chain(inner_files).cloned();
        let files: Vec<_> = read.chain(ref_files).chain(layout_files(root, git_dir, common_dir)).collect();
        let is_kept = before.is_some_and(|before| self.standing.keep(request, status, &files, before));
        // Posting a sentry takes as long as a read, and pays only if the repository stays quiet.
        if !is_kept && observation.dirty.is_empty() {
            self.standing.guard(&**watch, &self.repo, files);
        }
    }

    fn observe_for(
        &self,
        request: &StatusRequest,
        baseline: Option<&Baseline>,
        call: &Call,
    ) -> Result<(Observation, Vec<bool>)> {
        let since = baseline.map(|baseline| &baseline.token);
        let needs = if request.follows_hints { Coverage::Hints } else { Coverage::Listings };
        Ok(match self.changes_since(since, needs, call)? {
            Observation { inputs, next_token: None, .. } if !request.fresh => {
                ask_monitor(&self.repo, inputs, since)
            }
            observation => (observation, Vec::new()),
        })
    }
}

impl Reader<'_> {
    fn status(
        &self,
        engine: &Engine,
        request: &StatusRequest,
        details: bool,
        prior: &PriorKnowledge<'_>,
    ) -> OrFallback<(Status, Basis)> {
        if let Some(reason) = self.inputs.fallback_reason {
            return Err(Fallback(reason));
        }
        // Which ignored directories git lists for a pathspec differs between its versions.
        let lists_ignored = request.query.ignored != Ignored::No;
        if lists_ignored && !request.selection.is_everything() {
            return Err(Fallback(Reason::Options));
        }
        let query =
            &settings::complete_query(&request.query, &self.inputs.config).ok_or(Fallback(Reason::Config))?;
        let pairs_files = query.renames != Some(Renames::Off);
        // `query.paths` is also `None` for a list that is too long for git's command line. Renames are then detected
        // in the whole tree and the entries filtered afterwards, as they are when `git status` answers.
        let is_filtered_afterwards = pairs_files && query.paths.is_none() && !request.selection.is_nothing();
        let selection =
            &if is_filtered_afterwards { Selection::everything() } else { request.selection.clone() };

        let staged_half = || self.staged_half(query, selection);
        let unstaged_half = || self.worktree_changes(request, query, selection, prior);
        let (staged_half, changes) = if request.stops_at_first {
            let staged_half = staged_half()?;
            let is_answered = staged_half.staged.iter().any(|staged| selection.contains(&staged.path));
            (Ok(staged_half), if is_answered { Ok(Arc::default()) } else { unstaged_half() })
        } else if prior.observation.is_everything_dirty() {
            disk::both(staged_half, unstaged_half)
        } else {
            (staged_half(), unstaged_half())
        };
        let StagedHalf { refs, mut status, staged } = staged_half?;
        let changes = changes?;
        let follows_events =
            !lists_ignored && changes.deferred.iter().all(|it| it.reason == Reason::Submodule);
        let is_selected = |path: &RepoPath| selection.is_everything() || selection.contains(path);
        let (changes, warnings) =
            if request.stops_at_first && changes.has_change(is_selected, query.untracked) {
                (Cow::Borrowed(&*changes), Vec::new())
            } else {
                let submodule = |path: &RepoPath| engine.submodule_change(self, path, request, query);
                self.resolve(&changes, query, selection, &refs.head, &submodule)?
            };

        let unstaged = changes.unstaged.iter().filter(|unstaged| is_selected(&unstaged.path));
        let index = &self.inputs.index;
        // The entries inside a collapsed directory of a sparse index are known only to git.
        if index.is_sparse() && unstaged.clone().any(|unstaged| index.at(&unstaged.path).is_empty()) {
            return Err(Fallback(Reason::SparseCheckout));
        }
        if pairs_files && self.may_pair_on_disk(unstaged.clone(), query.renames, &refs) {
            return Err(Fallback(Reason::Renames));
        }
        let staged = staged.iter().filter(|staged| is_selected(&staged.path));
        status.entries = entries::tracked(index, staged, unstaged, details);

        // Git omits a nested repository if the selection names a path inside it, even if another path selects it.
        let is_listed = |path: &&RepoPathBuf| match path.strip_slash() {
            Some(repository) if query.paths.is_some() => {
                is_selected(path) && !selection.names_path_under(repository)
            }
            _ => is_selected(path),
        };
        let untracked = changes.untracked.iter().filter(is_listed);
        let is_in_collapsed = |path: &RepoPathBuf| path.ancestors().any(|it| index.is_collapsed(it));
        let untracked = match query.untracked {
            Some(Untracked::No) => Vec::new(),
            Some(Untracked::Normal) if index.is_sparse() && untracked.clone().any(is_in_collapsed) => {
                return Err(Fallback(Reason::SparseCheckout));
            }

            Some(Untracked::Normal) => entries::collapse(untracked, self.inputs, selection),
            _ if request.stops_at_first => untracked.take(1).cloned().collect(),
            _ => untracked.cloned().collect(),
        };
        status.entries.extend(untracked.into_iter().map(|path| Entry::new(Kind::Untracked, path, None)));
        let ignored = self.ignored(query)?.into_iter();
        status.entries.extend(ignored.map(|path| Entry::new(Kind::Ignored, path, None)));
        if is_filtered_afterwards && !request.selection.is_everything() {
            status.entries = request.selection.filter(status.entries);
        }
        Ok((Status { warnings, ..status }, Basis { refs, follows_events }))
    }

    fn staged_half(&self, query: &StatusQuery, selection: &Selection) -> OrFallback<StagedHalf> {
        let refs = self.refs()?;
        let mut staged = self.staged(&refs)?;
        let selected = || staged.iter().filter(|staged| selection.contains(&staged.path));
        let has = |code| selected().any(|staged| staged.code == code);
        let is_submodule = |staged: &StagedChange| {
            staged.head.iter().chain(&staged.index).any(|side| side.mode == Mode::GITLINK)
        };
        // Gits differ in which staged changes to a submodule this option hides.
        if query.ignore_submodules == Some(IgnoreSubmodules::All) && selected().any(is_submodule) {
            return Err(Fallback(Reason::Options));
        }
        let may_pair = match query.renames {
            Some(Renames::On) => has(StatusCode::Added) && has(StatusCode::Deleted),
            Some(Renames::Copies) => has(StatusCode::Added) && refs.head.commit.is_some(),
            _ => false,
        };
        if let Some(renames) = query.renames.filter(|_| may_pair) {
            staged = self.staged_with_renames(&refs, renames, query.paths.as_deref().unwrap_or_default())?;
        }
        let upstream = if query.branch { refs.upstream(self.repo, self.call)? } else { None };
        let status =
            Status { head: refs.head.clone(), upstream, operation: refs.operation, ..Status::default() };
        Ok(StagedHalf { refs, status, staged })
    }
}

/// What an answer that was made in process rests on.
struct Basis {
    refs: Arc<RefState>,
    /// Whether it can change only with a path that a watcher covers, or with the refs or the inputs.
    follows_events: bool,
}

struct StagedHalf {
    refs: Arc<RefState>,
    /// The head, the upstream and the operation. The entries are added later.
    status: Status,
    staged: Arc<[StagedChange]>,
}
