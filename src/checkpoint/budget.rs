//! Chooses what to leave out when a store cannot hold everything: the largest first. Pure.

use std::collections::BTreeMap;

use crate::repo_path::RepoPath;
use crate::snapshot::{SkipReason, Skipped};

/// About the bytes that it takes to list a path, besides the path itself.
const BYTES_PER_ENTRY: u64 = 128;
/// Past this many, the files that did not fit are named by their folders.
const MAX_NAMED: usize = 1000;

/// The most that one checkpoint may hold. The last tenth is for the next turn's edits, and for the backup of its undo.
pub fn of_one_checkpoint(store_bytes: u64) -> u64 {
    store_bytes - store_bytes / 10
}

pub fn cost(path: &RepoPath, size: u64) -> u64 {
    size.saturating_add(path.len() as u64 + BYTES_PER_ENTRY)
}

/// Takes the costliest out of `items`, until they come to `excess`. Of equal ones, the last go first.
pub fn take_largest<T>(items: &mut Vec<T>, mut excess: u64, cost: impl Fn(&T) -> u64) -> Vec<T> {
    let mut taken = Vec::new();
    if excess > 0 {
        items.sort_by_cached_key(&cost);
    }
    while excess > 0
        && let Some(largest) = items.pop()
    {
        excess = excess.saturating_sub(cost(&largest));
        taken.push(largest);
    }
    taken
}

/// Sorts `skipped`, and keeps it short. A folder that stands for files which did not fit may hold others that did.
pub fn name_briefly(skipped: &mut Vec<Skipped>) {
    let mut over_budget: Vec<_> = skipped.extract_if(.., |it| it.reason == SkipReason::Budget).collect();
    let depth = |it: &Skipped| it.path.without_slash().ancestors().count();
    while over_budget.len() > MAX_NAMED
        && let Some(deepest @ 2..) = over_budget.iter().map(depth).max()
    {
        let mut sizes = BTreeMap::new();
        for it in over_budget {
            let path =
                if depth(&it) == deepest { it.path.without_slash().parent().as_prefix() } else { it.path };
            *sizes.entry(path).or_default() += it.size.unwrap_or_default();
        }
        over_budget = sizes
            .into_iter()
            .map(|(path, size)| Skipped::new(&path, SkipReason::Budget, Some(size)))
            .collect();
    }
    skipped.append(&mut over_budget);
    skipped.sort_by(|left, right| left.path.cmp(&right.path));
    skipped.dedup_by(|later, earlier| later.path == earlier.path);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_as_many_of_the_largest_go_as_must() {
        for (excess, expected) in [(0, vec![]), (9, vec![9]), (10, vec![9, 5]), (99, vec![9, 5, 1])] {
            assert_eq!(take_largest(&mut vec![5, 9, 1], excess, |size| *size), expected);
        }
    }

    #[test]
    fn very_many_files_are_named_by_their_folder() {
        let file = |path: String| Skipped::new(RepoPath::new(path.as_bytes()), SkipReason::Budget, Some(2));
        let many = (0..=MAX_NAMED).map(|number| format!("data/raw/{number}"));
        let mut skipped: Vec<_> = many.chain(["src/big".into()]).map(file).collect();
        name_briefly(&mut skipped);
        let named: Vec<_> = skipped.iter().map(|it| (it.path.clone(), it.size)).collect();
        assert_eq!(named, [("data/raw/".into(), Some(2002)), ("src/big".into(), Some(2))]);
    }
}
