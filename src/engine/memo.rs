//! A cache that threads share. It drops the values that recent reads have not used.

use std::hash::Hash;
use std::sync::Mutex;

use foldhash::HashMap;

use crate::call::lock;

const SLACK: usize = 1024;

pub struct Memo<K, V>(Mutex<MemoState<K, V>>);

struct MemoState<K, V> {
    /// Each value, with the number of the read that last used it.
    values: HashMap<K, (V, u64)>,
    reads: u64,
    /// How many values this read has used, and the most that any has.
    used: usize,
    most_used: usize,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::new(MemoState { values: HashMap::default(), reads: 0, used: 0, most_used: 0 }))
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: &K) -> Option<V> {
        let state = &mut *lock(&self.0);
        let (value, read) = state.values.get_mut(key)?;
        state.used += usize::from(std::mem::replace(read, state.reads) != state.reads);
        Some(value.clone())
    }

    pub fn sum(&self, weigh: impl Fn(&V) -> usize) -> usize {
        lock(&self.0).values.values().map(|(value, _)| weigh(value)).sum()
    }

    pub fn insert(&self, key: K, value: V) {
        let state = &mut *lock(&self.0);
        state.used += 1;
        state.values.insert(key, (value, state.reads));
    }
}

/// A `Memo` of any type.
pub trait Cache {
    /// Called at the end of each read. If the cache holds over twice what any read has used, the oldest values are
    /// dropped.
    fn prune(&self);
    fn clear(&self);
}

impl<K: Hash + Eq, V> Cache for Memo<K, V> {
    fn clear(&self) {
        lock(&self.0).values = HashMap::default();
    }

    fn prune(&self) {
        let state = &mut *lock(&self.0);
        state.most_used = state.most_used.max(std::mem::take(&mut state.used));
        state.reads += 1;
        let limit = 2 * state.most_used + SLACK;
        if state.values.len() > limit {
            let mut reads: Vec<_> = state.values.values().map(|(_, read)| *read).collect();
            let oldest_kept = *reads.select_nth_unstable(limit / 2).1;
            state.values.retain(|_, (_, read)| *read >= oldest_kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_used_stays_and_the_rest_does_not_pile_up() {
        let memo = Memo::default();
        memo.insert(0, "kept");
        for key in 1..100 * SLACK {
            memo.insert(key, "passing");
            assert_eq!(memo.get(&0), Some("kept"));
            memo.prune();
        }
        assert!(lock(&memo.0).values.len() < 2 * SLACK);
    }
}
