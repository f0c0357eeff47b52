//! The changes from one state to another. Everything here blocks.

mod config;
mod graph;
mod history;
mod index;
mod objects;
mod siblings;

use std::collections::{BTreeMap, BTreeSet};

use self::history::{History, Journey};
use self::siblings::Siblings;
use super::change::{Change, Edit, Kind, Move};
use super::state::{Repository, State};
use crate::call::Call;
use crate::error::Result;
use crate::git::{Isolated, is_object_id};
use crate::text::Text;

pub fn compare(before: &State, after: &State, git: &Isolated, call: &Call) -> Result<Vec<Change>> {
    let mut pairs: BTreeMap<_, _> =
        before.repositories.iter().map(|known| (&known.name, [Some(known), None])).collect();
    let names: BTreeSet<_> = after.repositories.iter().map(|repository| &repository.name).collect();
    for repository in &after.repositories {
        // A submodule is named by its path while it is checked out and by its name otherwise, so one that is missing
        // from `before` is looked for by its object directory.
        let is_it =
            |known: &&Repository| !names.contains(&known.name) && known.objects.dir == repository.objects.dir;
        let renamed =
            before.repositories.iter().filter(|_| !pairs.contains_key(&repository.name)).find(is_it);
        let name = renamed
            .filter(|known| pairs[&known.name][1].is_none())
            .map_or(&repository.name, |known| &known.name);
        pairs.entry(name).or_default()[1] = Some(repository);
    }
    let nothing = Repository::default();
    let mut all = Vec::new();
    let [top_before, top_after] = [before, after].map(|state| state.repositories.first().unwrap_or(&nothing));
    let siblings_of_top = Siblings { before: top_before, after: top_after };
    let known_hooks: Vec<_> = before.repositories.iter().flat_map(|repository| &repository.hooks).collect();
    for (name, pair) in pairs {
        let [before, after] = pair.map(|repository| repository.unwrap_or(&nothing));
        let history = History::open(&after.objects, git, call)?;
        let mut changes = refs(before, after, &history)?;
        changes.extend(head(before, after));
        changes.extend(index::compare(before, after, &history, call)?);
        changes.extend(objects::compare(before, after, &history)?);
        changes.extend(config::compare(before, after, &known_hooks));
        let others = differences(before.others.iter().cloned(), after.others.iter().cloned());
        changes.extend(others.into_iter().map(|(path, old, new)| Change {
            path: Some(path),
            edit: Edit::between(old.as_ref(), new.as_ref()),
            ..Change::of(Kind::Other)
        }));
        let mut changes = Siblings { before, after }.leave_out(changes, &history)?;
        let current_name = pair[1].map_or(name, |repository| &repository.name);
        changes
            .retain(|change| !siblings_of_top.is_in_their_submodule(current_name, change, pair[1].is_none()));
        all.extend(changes.into_iter().map(|change| Change { repository: name.clone(), ..change }));
    }
    Ok(all)
}

/// Each key whose value differs, with its value before and after, sorted by key.
fn differences<K: Ord, V: PartialEq>(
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

fn refs(before: &Repository, after: &Repository, history: &History<'_>) -> Result<Vec<Change>> {
    let [old, new] =
        [before, after].map(|repository| repository.refs.iter().map(|(name, value)| (name, value)));
    let changed = differences(old, new);
    let moved = changed
        .iter()
        .filter_map(|(_, from, to)| from.zip(*to))
        .filter(|(from, to)| is_object_id(from) && is_object_id(to));
    let journeys = history.journeys(&moved.collect())?;
    let change = |(name, from, to): (&Text, Option<&Text>, Option<&Text>)| {
        let journey = from.zip(to).and_then(|ends| journeys.get(&ends)).cloned();
        let movement = match (from, to) {
            (_, None) => Move::Deleted,
            (_, Some(to)) if to.starts_with(b"unreadable") => Move::Unknown,
            (None, _) => Move::Created,
            _ => Move::Rewritten,
        };
        let Journey { movement, commits, paths } =
            journey.unwrap_or(Journey { movement, commits: None, paths: None });
        Change {
            name: Some(name.clone()),
            movement: Some(movement),
            from: from.cloned(),
            to: to.cloned(),
            commits,
            paths,
            ..Change::of(Kind::Ref)
        }
    };
    Ok(changed.into_iter().map(change).collect())
}

fn head(before: &Repository, after: &Repository) -> Option<Change> {
    let [from, to] = [before, after].map(|repository| {
        let head = repository.head.as_deref().unwrap_or_default();
        Some(Text::from(head.strip_prefix(b"ref: ").unwrap_or(head)))
    });
    (from != to).then(|| Change { from, to, ..Change::of(Kind::Head) })
}
