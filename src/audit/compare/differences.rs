//! Compares two maps. Pure.

use std::collections::BTreeMap;

/// Each key whose value differs, with its value before and after, sorted by key.
pub fn differences<K: Ord, V: PartialEq>(
    before: impl IntoIterator<Item = (K, V)>,
    after: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Option<V>, Option<V>)> {
    let mut before: BTreeMap<_, _> = before.into_iter().collect();
    let paired = after
        .into_iter()
        .collect::<BTreeMap<_, _>>()
        .into_iter()
        .map(|(key, new)| (before.remove(&key), key, new));
    let mut found: Vec<_> = paired
        .filter(|(old, _, new)| old.as_ref() != Some(new))
        .map(|(old, key, new)| (key, old, Some(new)))
        .collect();
    found.extend(before.into_iter().map(|(key, old)| (key, Some(old), None)));
    found.sort_by(|left, right| left.0.cmp(&right.0));
    found
}
