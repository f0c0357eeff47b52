//! The changes from one state to another. Everything here blocks.

mod graph;
mod history;
mod index;
mod objects;

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use self::history::{History, Journey};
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
        // A submodule goes by its path while it is checked out, and by its name otherwise.
        let is_it =
            |known: &&Repository| !names.contains(&known.name) && known.objects.dir == repository.objects.dir;
        let renamed =
            before.repositories.iter().filter(|_| !pairs.contains_key(&repository.name)).find(is_it);
        let name = renamed
            .filter(|known| pairs[&known.name][1].is_none())
            .map_or(&repository.name, |known| &known.name);
        pairs.entry(name).or_default()[1] = Some(repository);
    }
    let (nothing, mut all) = (Repository::default(), Vec::new());
    for (name, pair) in pairs {
        let [before, after] = pair.map(|repository| repository.unwrap_or(&nothing));
        let history = History::open(&after.objects, git, call)?;
        let mut changes = refs(before, after, &history)?;
        changes.extend(head(before, after));
        changes.extend(index::compare(before, after, call)?);
        changes.extend(objects::compare(before, after, &history)?);
        changes.extend(config_and_hooks(before, after));
        let others = differences(before.others.iter().cloned(), after.others.iter().cloned());
        changes.extend(others.into_iter().map(|(path, old, new)| Change {
            path: Some(path),
            edit: Edit::between(old.as_ref(), new.as_ref()),
            ..Change::of(Kind::Other)
        }));
        all.extend(changes.into_iter().map(|change| Change { repository: name.clone(), ..change }));
    }
    Ok(all)
}

/// The keys whose values differ, sorted.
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

fn config_and_hooks(before: &Repository, after: &Repository) -> Vec<Change> {
    let [old, new] = [before, after].map(|repository| {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        repository.config.iter().for_each(|setting| by_key.entry(&setting.key).or_default().push(setting));
        by_key
    });
    let (mut changes, mut hooks) = (Vec::new(), BTreeSet::new());
    for (key, old_settings, new_settings) in differences(old.iter(), new.iter()) {
        if let Some(name) = hook_of(key) {
            let is_defined = |config: &BTreeMap<&Text, _>| {
                config.contains_key(&Text::from([b"hook.", name, b".command"].concat()))
            };
            let edit = Edit::between(is_defined(&old).then_some(&0), is_defined(&new).then_some(&1));
            hooks.insert((Text::from(name), edit.unwrap_or(Edit::Changed)));
            continue;
        }
        let [old_files, new_files] = [old_settings, new_settings].map(|settings| {
            let mut by_file = BTreeMap::<_, Vec<_>>::new();
            settings
                .into_iter()
                .flatten()
                .for_each(|setting| by_file.entry(&setting.file).or_default().push(&setting.digest));
            by_file
        });
        let edits = differences(old_files, new_files)
            .into_iter()
            .map(|(file, old, new)| (file, Edit::between(old.as_ref(), new.as_ref())));
        let mut edits: Vec<_> = edits.collect();
        // Only the order of the files has changed, and with it the value that wins.
        let last = new_settings.and_then(|settings| settings.last()).filter(|_| edits.is_empty());
        edits.extend(last.map(|setting| (&setting.file, Some(Edit::Changed))));
        let change = |(file, edit): (&Text, _)| Change {
            key: Some((*key).clone()),
            file: Some(file.clone()),
            edit,
            ..Change::of(Kind::Config)
        };
        changes.extend(edits.into_iter().map(change));
    }

    let [old, new] = [before, after]
        .map(|repository| repository.hooks.iter().map(|hook| ((&hook.name, &hook.directory), &hook.digest)));
    for ((name, _), old, new) in differences(old, new) {
        hooks.extend(Edit::between(old, new).map(|edit| (name.clone(), edit)));
    }
    changes.extend(hooks.into_iter().map(|(name, edit)| Change {
        name: Some(name),
        edit: Some(edit),
        ..Change::of(Kind::Hook)
    }));
    changes
}

/// The name in `hook.<name>.<variable>`.
fn hook_of(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(b"hook.")?.rsplit_once_str(".")?.0)
}
