//! The one walk that compares the histories of two commits in this process. Blocks.
//!
//! Each tip has a mark, which passes from child to parent. Dates only choose what to visit next, so a wrong clock can
//! make a walk longer but not its answer wrong.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;
use smallvec::SmallVec;

use super::local::History;
use crate::git::refs::IfCertain;

/// How many commits a walk visits before it gives up. With a commit-graph git need not read the commits, and soon
/// makes up for the time that it takes to start.
const BUDGET_BESIDE_COMMIT_GRAPH: usize = 1000;
const BUDGET: usize = 50_000;

type Marks = u128;
const FIRST: Marks = 1;
const SECOND: Marks = 2;
const COMMON: Marks = FIRST | SECOND;
/// The commit is an ancestor of a common one, and so is no merge base.
const BELOW_COMMON: Marks = 4;

impl History<'_> {
    pub fn contains(&self, [commit, ancestor]: [ObjectId; 2]) -> IfCertain<bool> {
        let mut walk = Walk::start(self, [commit, ancestor], Skew::Harmless)?;
        walk.spread_until(COMMON)?;
        Some(walk.nodes[walk.positions[&ancestor]].marks & FIRST != 0)
    }

    /// The choice among several merge bases is left to git.
    pub fn merge_base(&self, tips: [ObjectId; 2]) -> IfCertain<Option<ObjectId>> {
        let mut walk = Walk::start(self, tips, Skew::Harmless)?;
        walk.spread_until(COMMON | BELOW_COMMON)?;
        let mut bases = walk.nodes.iter().filter(|node| node.marks == COMMON).map(|node| node.id);
        let base = bases.next();
        bases.next().is_none().then_some(base)
    }

    /// How many commits each tip has that the other lacks.
    pub fn ahead_and_behind(&self, tips: [ObjectId; 2]) -> IfCertain<[u64; 2]> {
        let walk = Walk::separate(self, tips, &[FIRST, SECOND])?;
        Some([FIRST, SECOND].map(|side| walk.only_on(side).count() as u64))
    }

    /// The commits that `to` has and `from` lacks.
    pub fn range(&self, from: ObjectId, to: ObjectId) -> IfCertain<HashSet<ObjectId>> {
        Some(Walk::separate(self, [from, to], &[SECOND])?.only_on(SECOND).map(|node| node.id).collect())
    }

    fn has_commit_graph(&self) -> bool {
        // An alternate may have the graph.
        let files = ["commit-graph", "commit-graphs/commit-graph-chain", "alternates"];
        files.iter().any(|name| self.repo.common_dir.join("objects/info").join(name).exists())
    }
}

/// What it means if a commit is older than its parent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Skew {
    Harmless,
    /// Git trusts dates to end the walk of a range, so its answer may then differ from the exact one.
    LeftToGit,
}

struct Node {
    id: ObjectId,
    parents: SmallVec<[ObjectId; 2]>,
    time: u64,
    marks: Marks,
    is_queued: bool,
}

struct Walk<'a> {
    history: &'a History<'a>,
    skew: Skew,
    nodes: Vec<Node>,
    positions: HashMap<ObjectId, usize>,
    /// The nodes whose parents may lack some of their marks, newest first.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    visits: usize,
}

impl<'a> Walk<'a> {
    fn start(history: &'a History<'a>, [first, second]: [ObjectId; 2], skew: Skew) -> IfCertain<Self> {
        let (nodes, positions, queue) = Default::default();
        let mut walk = Self { history, skew, nodes, positions, queue, visits: 0 };
        walk.mark(first, FIRST)?;
        walk.mark(second, SECOND)?;
        Some(walk)
    }

    /// Walks until it is proven which commits are on only one of `sides`.
    ///
    /// The lowest of those commits each get a mark of their own. Once every queued commit has all of these, it is their
    /// ancestor, and so cannot lead back to one of them.
    fn separate(history: &'a History<'a>, tips: [ObjectId; 2], sides: &[Marks]) -> IfCertain<Self> {
        let mut walk = Self::start(history, tips, Skew::LeftToGit)?;
        walk.spread_until(COMMON)?;
        let is_common = |id| walk.nodes[walk.positions[id]].marks & COMMON == COMMON;
        let lowest = sides
            .iter()
            .flat_map(|side| walk.only_on(*side))
            .filter(|node| node.parents.iter().all(is_common));
        let (mut goal, mut mark) = (COMMON, BELOW_COMMON);
        for id in lowest.map(|node| node.id).collect::<Vec<_>>() {
            mark = mark.checked_mul(2)?;
            goal |= mark;
            walk.mark(id, mark)?;
        }
        if goal != COMMON {
            walk.spread_until(goal)?;
        }
        Some(walk)
    }

    fn only_on(&self, side: Marks) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.marks & COMMON == side)
    }

    /// Passes marks on to parents until every queued commit has all of `goal`.
    fn spread_until(&mut self, goal: Marks) -> IfCertain<()> {
        while self.queue.iter().any(|(_, Reverse(position))| self.nodes[*position].marks & goal != goal) {
            self.visits += 1;
            if self.visits == BUDGET
                || (self.visits == BUDGET_BESIDE_COMMIT_GRAPH && self.history.has_commit_graph())
            {
                return None;
            }
            let (time, Reverse(position)) = self.queue.pop()?;
            let node = &mut self.nodes[position];
            node.is_queued = false;
            let marks = if node.marks & COMMON == COMMON { node.marks | BELOW_COMMON } else { node.marks };
            for parent in node.parents.clone() {
                if self.mark(parent, marks)?.time > time && self.skew == Skew::LeftToGit {
                    return None;
                }
            }
        }
        Some(())
    }

    fn mark(&mut self, id: ObjectId, marks: Marks) -> IfCertain<&Node> {
        let position = *self.positions.entry(id).or_insert(self.nodes.len());
        if position == self.nodes.len() {
            let commit = self.history.commit(&id)?;
            self.nodes.push(Node {
                id,
                parents: commit.parents,
                time: commit.time,
                marks: 0,
                is_queued: false,
            });
        }
        let node = &mut self.nodes[position];
        if node.marks & marks != marks && !node.is_queued {
            node.is_queued = true;
            self.queue.push((node.time, Reverse(position)));
        }
        node.marks |= marks;
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;
    use crate::testing::TestRepository;

    #[test]
    fn a_commit_contains_just_its_ancestors_whatever_the_dates() {
        let repository = TestRepository::with_files(&["a"]);
        let tree = repository.git("rev-parse HEAD:").trim().to_str_lossy().into_owned();
        // Each row has a commit's time, and the rows of its parents.
        let rows: [(u32, &[usize]); 9] = [
            (5, &[]),
            (9, &[0]),
            (1, &[1]),
            (1, &[2]),
            (7, &[1]),
            (7, &[3, 4]),
            (2, &[4, 3]),
            (8, &[]),
            (3, &[7, 6]),
        ];
        let mut ids: Vec<ObjectId> = Vec::new();
        for (time, parents) in rows {
            let parents: Vec<_> = parents.iter().map(|row| format!("parent {}\n", ids[*row])).collect();
            let person = format!("t <t@example.invalid> {time} +0000");
            let header = format!("tree {tree}\n{}author {person}\ncommitter {person}\n\n", parents.concat());
            repository.write("commit", &header);
            ids.push(ObjectId::from_hex(repository.git("hash-object -wt commit commit").trim()).unwrap());
        }
        let (repo, call) = (repository.repo(), repository.scope.call());
        let history = repo.history(&call).unwrap();
        for commit in &ids {
            let ancestors = repository.git(&format!("rev-list {commit}"));
            for other in &ids {
                let expected = ancestors.contains_str(other.to_string());
                assert_eq!(history.contains([*commit, *other]), Some(expected), "{commit} {other}");
            }
        }
        repository.scope.close();
        assert_eq!(history.contains([ids[8], ids[0]]), None);
    }
}
