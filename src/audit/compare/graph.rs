//! The newest part of a repository's history in memory, so that one git command serves every moved ref. Pure.

use std::collections::BinaryHeap;
use std::hash::Hash;

use foldhash::HashMap;

use crate::git::Divergence;

const FROM: u8 = 1;
const TO: u8 = 2;
const BOTH: u8 = FROM | TO;

pub struct Graph<Id> {
    positions: HashMap<Id, usize>,
    /// `None` for a commit that the listing stops short of.
    parents: Vec<Option<Vec<usize>>>,
    /// Greater than that of each parent.
    generations: Vec<usize>,
}

impl<Id: Hash + Eq> Graph<Id> {
    /// Takes each listed commit with its parents.
    pub fn new(commits: Vec<(Id, Vec<Id>)>) -> Self {
        let mut graph = Self { positions: HashMap::default(), parents: Vec::new(), generations: Vec::new() };
        for (commit, parents) in commits {
            let commit = graph.position(commit);
            graph.parents[commit] = Some(parents.into_iter().map(|parent| graph.position(parent)).collect());
        }
        graph.number_generations();
        graph
    }

    fn position(&mut self, id: Id) -> usize {
        *self.positions.entry(id).or_insert_with(|| {
            self.parents.push(None);
            self.parents.len() - 1
        })
    }

    fn number_generations(&mut self) {
        let mut children = vec![Vec::new(); self.parents.len()];
        let mut waiting: Vec<_> =
            self.parents.iter().map(|parents| parents.as_ref().map_or(0, Vec::len)).collect();
        for (commit, parents) in self.parents.iter().enumerate() {
            parents.iter().flatten().for_each(|parent| children[*parent].push(commit));
        }
        self.generations = vec![0; self.parents.len()];
        let mut ready: Vec<_> = (0..waiting.len()).filter(|commit| waiting[*commit] == 0).collect();
        while let Some(commit) = ready.pop() {
            for &child in &children[commit] {
                self.generations[child] = self.generations[child].max(self.generations[commit] + 1);
                waiting[child] -= 1;
                ready.extend((waiting[child] == 0).then_some(child));
            }
        }
    }

    /// `None` if the two meet only beyond the listing.
    pub fn divergence(&self, from: &Id, to: &Id) -> Option<Divergence> {
        let mut walk = DivergenceWalk::default();
        for (tip, side) in [(from, FROM), (to, TO)] {
            walk.reach(self, *self.positions.get(tip)?, side);
        }
        let mut divergence = Divergence { dropped: 0, added: 0 };
        while walk.one_sided > 0 {
            let (_, commit) = walk.queue.pop()?;
            let sides = walk.sides[&commit];
            let parents = self.parents[commit].as_ref();
            if sides != BOTH {
                parents?;
                walk.one_sided -= 1;
                *if sides == FROM { &mut divergence.dropped } else { &mut divergence.added } += 1;
            }
            parents.into_iter().flatten().for_each(|parent| walk.reach(self, *parent, sides));
        }
        Some(divergence)
    }
}

/// Children leave the queue before their parents, so a commit's sides are final by then.
#[derive(Default)]
struct DivergenceWalk {
    queue: BinaryHeap<(usize, usize)>,
    sides: HashMap<usize, u8>,
    /// The commits in the queue that only one tip has reached.
    one_sided: usize,
}

impl DivergenceWalk {
    fn reach<Id>(&mut self, graph: &Graph<Id>, commit: usize, sides: u8) {
        let known = self.sides.entry(commit).or_default();
        if *known == 0 {
            self.queue.push((graph.generations[commit], commit));
        }
        self.one_sided -= usize::from(matches!(*known, FROM | TO));
        *known |= sides;
        self.one_sided += usize::from(*known != BOTH);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_counts_its_own_commits_unless_the_listing_stops_short() {
        let commits = [
            ("m", vec!["c", "x"]),
            ("c", vec!["b"]),
            ("x", vec!["a"]),
            ("b", vec!["a"]),
            ("a", vec!["root"]),
            ("other", vec!["older"]),
        ];
        let between = |is_cut, from, to| {
            let listed = if is_cut { &commits[..4] } else { &commits[..] };
            let found = Graph::new(listed.to_vec()).divergence(&from, &to);
            found.map(|found| (found.dropped, found.added))
        };
        assert_eq!(between(true, "a", "m"), Some((0, 4)));
        assert_eq!(between(true, "c", "x"), Some((2, 1)));
        assert_eq!(between(true, "m", "b"), Some((3, 0)));
        assert_eq!(between(false, "root", "b"), Some((0, 2)));
        assert_eq!([between(true, "root", "b"), between(false, "other", "b")], [None, None]);
    }
}
