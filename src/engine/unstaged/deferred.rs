//! Asks git, in one process, about the paths that the engine could not judge. Everything here blocks.

use std::borrow::Cow;

use super::changes::{DeferredPath, UnstagedChange, WorktreeChanges};
use crate::call::lock;
use crate::disk;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::fallback::{Fallback, OrFallback};
use crate::engine::incremental::path_tree::PathTree;
use crate::engine::reader::Reader;
use crate::git::{Head, StatusQuery};
use crate::repo_path::RepoPath;
use crate::status::{self, Entry, Ignored, Kind, Renames, Selection, StatusCode, Untracked};
use crate::text::{self, Text};
use crate::trace::{Reason, Source};

/// Git compares each path that it is given with every entry. Past this many pairs, a whole status is quicker.
const MAX_PAIRS: usize = 10_000_000;

impl Reader<'_> {
    /// Returns the changes with git's answer for each deferred path that `selection` touches, and git's warnings.
    pub(in crate::engine) fn resolve<'a>(
        &self,
        changes: &'a WorktreeChanges,
        query: &StatusQuery,
        selection: &Selection,
        head: &Head,
        submodule_change: &(impl Fn(&RepoPath) -> OrFallback<Option<UnstagedChange>> + Sync),
    ) -> OrFallback<(Cow<'a, WorktreeChanges>, Vec<Text>)> {
        let deferred: Vec<_> =
            changes.deferred.iter().filter(|deferred| selection.touches(&deferred.path)).collect();
        if deferred.is_empty() {
            return Ok((Cow::Borrowed(changes), Vec::new()));
        }
        let is_collapsing = query.untracked == Some(Untracked::Normal);
        let untracked = if query.untracked == Some(Untracked::No) { Untracked::No } else { Untracked::All };
        let query = StatusQuery {
            paths: None,
            untracked: Some(untracked),
            renames: Some(Renames::Off),
            branch: false,
            ignored: Ignored::No,
            ..*query
        };
        // Git reads HEAD's .gitmodules if the work tree and the index have none.
        let options = text::digest(&(
            &query,
            self.inputs.index.get(RepoPath::new(b".gitmodules")).is_none().then_some(&head.commit),
        ));

        let mut answered = WorktreeChanges::default();
        let mut open = Vec::new();
        for deferred in deferred.iter().copied() {
            match lock(&deferred.answers).iter().find(|(known, _)| *known == options) {
                Some((_, answer)) => answered.unstaged.extend(answer.clone()),
                None => open.push(deferred),
            }
        }
        let submodules: Vec<_> =
            open.extract_if(.., |deferred| deferred.reason == Reason::Submodule).collect();
        let judge = |batch: &[&DeferredPath]| Ok(batch.iter().map(|it| submodule_change(&it.path)).collect());
        for (deferred, outcome) in submodules.iter().zip(disk::in_parallel(&submodules, 1, judge)?) {
            if let Ok(answer) = outcome {
                answered.unstaged.extend(answer.clone());
                lock(&deferred.answers).push((options, answer));
            } else {
                open.push(deferred);
            }
        }
        let warnings =
            if open.is_empty() { Vec::new() } else { self.ask_git(&open, &query, options, &mut answered)? };
        // Git was asked with `-uall`. With `-unormal` it would enter fewer directories, and might not give these
        // warnings.
        if is_collapsing && !warnings.is_empty() {
            return Err(Fallback(Reason::Unreadable));
        }
        let scope = PathTree::of(deferred.iter().map(|deferred| &*deferred.path), false);
        answered.sort();
        // A submodule that was answered from memory may lie in a directory that git was asked about.
        answered.unstaged.dedup_by(|later, earlier| later.path == earlier.path);
        Ok((Cow::Owned(changes.replacing(&scope, answered)), warnings))
    }

    fn ask_git(
        &self,
        open: &[&DeferredPath],
        query: &StatusQuery,
        options: u128,
        answered: &mut WorktreeChanges,
    ) -> OrFallback<Vec<Text>> {
        let repo = self.repo;
        let index = &self.inputs.index;
        let scope = Selection::exactly(open.iter().map(|deferred| deferred.path.clone()));
        let paths = scope.as_arguments().filter(|paths| paths.len() * index.all().len() <= MAX_PAIRS);
        self.call.trace(|trace| {
            trace.reasons.extend(open.iter().map(|deferred| deferred.reason));
            trace.git_paths += paths.as_ref().map_or(0, Vec::len);
            match paths {
                Some(_) => {}
                None if scope.is_everything() => trace.reach(Source::Git),
                None => trace.note(Source::Git, Reason::ManyPaths),
            }
        });
        let status = status::status_of_paths(repo, &StatusQuery { paths, ..*query }, true, self.call)?;
        if index.was_replaced(repo) {
            return Err(Fallback(Reason::Index));
        }

        let mut found = WorktreeChanges::default();
        for entry in status.entries.into_iter().filter(|entry| scope.contains(&entry.path)) {
            match entry.kind {
                Kind::Untracked => found.untracked.push(entry.path),
                _ => found.unstaged.extend(unstaged_half(entry)),
            }
        }
        found.sort();
        if status.warnings.is_empty() && self.inputs.is_current(repo) {
            self.remember(open, &found.unstaged, options);
        }
        answered.unstaged.append(&mut found.unstaged);
        answered.untracked.append(&mut found.untracked);
        Ok(status.warnings)
    }

    fn remember(&self, asked: &[&DeferredPath], found: &[UnstagedChange], options: u128) {
        let mut cursor = AttributesCursor::new(self);
        for DeferredPath { path, reason, content_key, answers } in asked {
            let answer = found.binary_search_by(|unstaged| unstaged.path.cmp(path)).ok().map(|at| &found[at]);
            if *reason == Reason::Submodule {
                lock(answers).push((options, answer.cloned()));
            }
            // Git's answer is cached only if the file and its attributes are still as the sweep saw them.
            if let Some(key) = content_key.filter(|key| self.verdict_key_now(path, &mut cursor) == Some(*key))
            {
                self.caches.comparisons.by_git.insert(key, answer.is_none());
            }
        }
    }
}

fn unstaged_half(entry: Entry) -> Option<UnstagedChange> {
    let tracked = entry.tracked?;
    let code = if entry.kind == Kind::Unmerged { StatusCode::Unmerged } else { tracked.worktree };
    let mode = tracked.details?.mode_on_disk();
    (code != StatusCode::Unchanged).then_some(UnstagedChange {
        path: entry.path,
        code,
        mode,
        submodule: tracked.submodule,
    })
}
