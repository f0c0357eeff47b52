//! Compares two maps. Pure.

use std::collections::BTreeMap;

/// Each key whose value differs, with its value before and after, sorted by key.
pub fn differences<K: Ord, V: PartialEq>(
    before: impl IntoIterator<Item = (K, V)>,
    after: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Option<V>, Option<V>)> {
    let mut before = BTreeMap::from_iter(before).into_iter().peekable();
    let mut found = Vec::new();
    let removed = |(key, old)| (key, Some(old), None);
    for (key, new) in BTreeMap::from_iter(after) {
        found.extend(std::iter::from_fn(|| before.next_if(|(earlier, _)| *earlier < key)).map(removed));
        let old = before.next_if(|(same, _)| *same == key).map(|(_, old)| old);
        if old.as_ref() != Some(&new) {
            found.push((key, old, Some(new)));
        }
    }
    found.extend(before.map(removed));
    found
}
