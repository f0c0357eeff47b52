//! Keeps the smallest items that fit a limit together, in whatever order they come. Pure.

use std::collections::BTreeMap;

use foldhash::HashMap;

/// An item's size, then its position.
type Rank = (usize, usize);

pub struct Budget<T> {
    limit: usize,
    total: usize,
    kept: BTreeMap<Rank, T>,
    smallest_refused: Option<Rank>,
}

impl<T> Budget<T> {
    pub fn new(limit: usize) -> Self {
        Self { limit, total: 0, kept: BTreeMap::new(), smallest_refused: None }
    }

    pub fn offer(&mut self, position: usize, size: usize, item: T) {
        if self.smallest_refused.is_some_and(|refused| refused < (size, position)) {
            return;
        }
        self.kept.insert((size, position), item);
        self.total += size;
        while self.total > self.limit
            && let Some((largest, _)) = self.kept.pop_last()
        {
            self.total -= largest.0;
            self.smallest_refused = Some(largest);
        }
    }

    /// The items that were kept, by position.
    pub fn take(&mut self) -> HashMap<usize, T> {
        std::mem::take(&mut self.kept).into_iter().map(|((_, position), item)| (position, item)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_keeps_what_sorting_first_would(sizes in prop::collection::vec(0..20_usize, 0..12), limit in 0..60_usize) {
            let mut budget = Budget::new(limit);
            sizes.iter().enumerate().for_each(|(position, size)| budget.offer(position, *size, ()));
            let kept = budget.take();
            let mut sorted: Vec<_> = sizes.into_iter().zip(0..).collect();
            sorted.sort_unstable();
            let mut total = 0;
            for (size, position) in sorted {
                total += size;
                prop_assert_eq!(kept.contains_key(&position), total <= limit);
            }
        }
    }
}
