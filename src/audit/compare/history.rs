//! Works out how refs have moved, from the repository's objects. Blocks.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use gix_hash::ObjectId;

use super::graph::Graph;
use crate::audit::change::RefMove;
use crate::audit::objects::ObjectInventory;
use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::{Divergence, Isolated, ObjectType, StandIn};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// A move over more commits than this is reported as unknown.
const MAX_COMMITS: usize = 100_000;
/// One git lists the newest commits for all moved refs. A ref whose move reaches past them gets a git of its own.
const LISTED_PER_TIP: usize = 500;
const MAX_LISTED: usize = 250_000;

/// A ref's object before and after a move.
pub type FromTo = (ObjectId, ObjectId);

/// `None` unless both values are object ids. A ref can also be absent, symbolic or unreadable.
pub fn object_ids(from: Option<&Text>, to: Option<&Text>) -> Option<FromTo> {
    Some((ObjectId::from_hex(from?).ok()?, ObjectId::from_hex(to?).ok()?))
}

#[derive(Clone)]
pub struct MoveSummary {
    pub movement: RefMove,
    pub commits: Option<usize>,
    pub paths: Option<Vec<RepoPathBuf>>,
}

pub struct History<'a> {
    /// `None` if git might hang on the objects.
    stand_in: Option<StandIn>,
    is_shallow: bool,
    call: &'a Call,
}

impl<'a> History<'a> {
    pub fn open(objects: &ObjectInventory, git: &Isolated, call: &'a Call) -> Result<Self> {
        let stand_in = objects
            .is_readable
            .then(|| git.stand_in(&objects.dir.to_path_buf(), objects.kind(), false))
            .transpose()?;
        let is_shallow = !objects.shallow.is_empty();
        if let Some(stand_in) = stand_in.as_ref().filter(|_| is_shallow) {
            stand_in.set_shallow(&objects.shallow)?;
        }
        Ok(Self { stand_in, is_shallow, call })
    }

    /// Puts a question to git. If git must not be run, the answer is the empty one that a failed git gives.
    pub fn ask<T: Default>(&self, question: impl FnOnce(&StandIn, &Call) -> Result<T>) -> Result<T> {
        self.stand_in.as_ref().map_or_else(|| Ok(T::default()), |git| question(git, self.call))
    }

    /// The type of each object. Empty if git could not answer.
    pub fn types(&self, ids: impl Iterator<Item = ObjectId>) -> Result<HashMap<ObjectId, ObjectType>> {
        let ids = sorted_and_distinct(ids);
        let types = self.ask(|git, call| git.object_types(&ids, call))?;
        Ok(ids.into_iter().zip(types).collect())
    }

    /// What the commit has at each of the paths where it has anything, as far as git can say.
    pub fn ids_at<'p>(
        &self,
        commit: Option<&Text>,
        paths: impl Iterator<Item = &'p RepoPathBuf>,
    ) -> Result<HashMap<&'p RepoPathBuf, ObjectId>> {
        let Some(commit) = commit else { return Ok(HashMap::default()) };
        let paths: Vec<_> = paths.filter(|path| !path.contains(&b'\n')).collect();
        let ids = self.ask(|git, call| git.ids_at(commit, &paths, call))?;
        Ok(paths.into_iter().zip(ids).filter_map(|(path, id)| Some((path, id?))).collect())
    }

    /// How each ref got from one id to the other.
    pub fn summaries(&self, moves: &BTreeSet<FromTo>) -> Result<BTreeMap<FromTo, MoveSummary>> {
        self.summarize(moves, true)
    }

    pub fn fast_forwards(&self, moves: &BTreeSet<FromTo>) -> Result<BTreeSet<FromTo>> {
        let summaries = self.summarize(moves, false)?.into_iter();
        Ok(summaries
            .filter(|(_, summary)| summary.movement == RefMove::FastForward)
            .map(|(ends, _)| ends)
            .collect())
    }

    fn summarize(&self, moves: &BTreeSet<FromTo>, with_paths: bool) -> Result<BTreeMap<FromTo, MoveSummary>> {
        use ObjectType::{Commit, Missing};
        let types = self.types(moves.iter().copied().flat_map(<[_; 2]>::from))?;
        let types_of = |(from, to): &FromTo| (types.get(from).copied(), types.get(to).copied());
        let between_commits: Vec<_> =
            moves.iter().copied().filter(|ends| types_of(ends) == (Some(Commit), Some(Commit))).collect();

        let tips = sorted_and_distinct(between_commits.iter().copied().flat_map(<[_; 2]>::from));
        let limit = MAX_LISTED.min(tips.len() * LISTED_PER_TIP).max(2 * tips.len());
        let graph = Graph::new(self.ask(|git, call| git.newest_commits(&tips, limit, call))?);

        let from_pruned = moves.iter().filter(|ends| types_of(ends) == (Some(Missing), Some(Commit)));
        let are_all_whole = self.is_whole(&from_pruned.map(|(_, to)| *to).collect::<Vec<_>>())?;

        let moves: Vec<_> = moves.iter().copied().collect();
        let found = disk::in_parallel(&moves, 8, |batch| {
            self.call.check()?;
            let judge = |&(from, to): &FromTo| match types_of(&(from, to)) {
                (Some(Commit), Some(Commit)) => Ok(movement(match graph.divergence(&from, &to) {
                    None => self.ask(|git, call| git.divergence(from, to, MAX_COMMITS + 1, call))?,
                    known => known,
                })),
                // The old commit has been pruned. If the new history is whole without it, that was a rewrite.
                (Some(Missing), Some(Commit)) if !(are_all_whole || self.is_whole(&[to])?) => {
                    Ok((RefMove::Unknown, None))
                }
                (_, Some(Missing) | None) => Ok((RefMove::Unknown, None)),
                _ => Ok((RefMove::Rewritten, None)),
            };
            batch.iter().map(judge).collect()
        })?;
        let mut paths = self.paths(if with_paths { &between_commits } else { &[] })?;
        let summary = |(ends, (movement, commits))| {
            (ends, MoveSummary { movement, commits, paths: paths.remove(&ends) })
        };
        Ok(moves.into_iter().zip(found).map(summary).collect())
    }

    /// Whether every commit that the tips lead to is present.
    fn is_whole(&self, tips: &[ObjectId]) -> Result<bool> {
        if self.is_shallow {
            return Ok(false);
        }
        let count = self.ask(|git, call| git.count_commits(tips, MAX_COMMITS + 1, call))?;
        Ok(count.is_some_and(|count| count <= MAX_COMMITS))
    }

    /// The paths that each move changes. Empty if git could not answer.
    fn paths(&self, moves: &[FromTo]) -> Result<BTreeMap<FromTo, Vec<RepoPathBuf>>> {
        let lists = self.ask(|git, call| git.changed_paths(moves, call))?;
        Ok(moves.iter().copied().zip(lists.unwrap_or_default()).collect())
    }
}

fn sorted_and_distinct(ids: impl Iterator<Item = ObjectId>) -> Vec<ObjectId> {
    ids.collect::<BTreeSet<_>>().into_iter().collect()
}

fn movement(divergence: Option<Divergence>) -> (RefMove, Option<usize>) {
    match divergence.filter(|found| found.dropped + found.added <= MAX_COMMITS) {
        Some(Divergence { dropped: 0, added }) => (RefMove::FastForward, Some(added)),
        Some(Divergence { added, .. }) => (RefMove::Rewritten, Some(added)),
        None => (RefMove::Unknown, None),
    }
}
