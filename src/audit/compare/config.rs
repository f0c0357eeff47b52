//! The changes to config and to hooks. Pure.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use super::differences::differences;
use super::other_tasks::{OtherTasks, split_worktree};
use crate::audit::change::{AuditChange, ChangeKind, Edit};
use crate::audit::digest::{Digest, setting_digest};
use crate::audit::state::{ConfigEntry, Hook, RepositoryState};
use crate::text::Text;

/// `known_hooks` are all that the earlier state has, in any repository.
pub fn compare(before: &RepositoryState, after: &RepositoryState, known_hooks: &[&Hook]) -> Vec<AuditChange> {
    let [old, new] = [before, after].map(|repository| {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        repository.config.iter().for_each(|setting| by_key.entry(&setting.key).or_default().push(setting));
        by_key
    });
    let mut changes = Vec::new();
    let mut hooks = changed_hook_files([&before.hooks, &after.hooks], before, after, known_hooks);
    if let (Some(old), Some(new)) = (&before.managed_hooks, &after.managed_hooks) {
        hooks.extend(changed_hook_files([old, new], before, after, known_hooks));
    }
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
        // If no file's values changed, the order of the files did, and with it the value that wins.
        let last = new_settings.and_then(|settings| settings.last()).filter(|_| edits.is_empty());
        edits.extend(last.map(|setting| (&setting.file, Some(Edit::Changed))));
        let tracking = only_tracks(key, new_settings.map_or(&[], Vec::as_slice), after).then_some(true);
        let change = |(file, edit): (&Text, _)| AuditChange {
            key: Some((*key).clone()),
            file: Some(file.clone()),
            edit,
            tracking,
            ..AuditChange::of(ChangeKind::Config)
        };
        changes.extend(edits.into_iter().map(change));
    }
    let hooks = hooks.into_iter().map(|(name, edit)| AuditChange {
        name: Some(name),
        edit: Some(edit),
        ..AuditChange::of(ChangeKind::Hook)
    });
    changes.into_iter().chain(hooks).collect()
}

/// Whether the key only sets a branch's upstream, to values that can run nothing. A URL or a path as the remote could.
fn only_tracks(key: &[u8], settings: &[&ConfigEntry], repository: &RepositoryState) -> bool {
    let values: Vec<&[u8]> = match key.strip_prefix(b"branch.").and_then(|rest| rest.rsplit_once_str(".")) {
        Some((_, b"merge")) => return true,
        Some((_, b"rebase")) => vec![b"true", b"false"],
        Some((_, b"remote" | b"pushremote")) => {
            let own = repository.config.iter().filter(|setting| *setting.file == *b".git/config");
            let remotes =
                own.filter_map(|setting| setting.key.strip_prefix(b"remote.")?.strip_suffix(b".url"));
            remotes.chain([&b"."[..]]).collect()
        }
        _ => return false,
    };
    settings
        .iter()
        .all(|setting| values.iter().any(|value| setting_digest(key, Some(value)) == setting.digest))
}

fn changed_hook_files(
    files: [&[Hook]; 2],
    before: &RepositoryState,
    after: &RepositoryState,
    known_hooks: &[&Hook],
) -> BTreeSet<(Text, Edit)> {
    let [old, new] = files.map(|hooks| {
        let mut by_place = BTreeMap::<_, BTreeSet<&Digest>>::new();
        for hook in hooks {
            by_place.entry((&hook.name, &hook.directory)).or_default().insert(&hook.digest);
        }
        by_place
    });
    let mut changed = BTreeSet::new();
    for ((name, directory), old, new) in differences(old, new) {
        let is_known =
            |digest: &&Digest| known_hooks.iter().any(|hook| hook.name == *name && hook.digest == **digest);
        let is_copy = new.as_ref().is_some_and(|digests| digests.iter().all(is_known));
        let worktree = split_worktree(directory).map(|(worktree, _)| worktree);
        let is_a_tasks = worktree.is_some_and(|worktree| OtherTasks { before, after }.is_task(worktree));
        let is_elsewhere = worktree.is_some()
            || directory.starts_with(b"main-worktree/")
            || split_worktree(&after.name).is_some();
        let has_left = || {
            worktree.is_some_and(|it| {
                !after.refs.iter().any(|(name, _)| split_worktree(name) == Some((it, b"HEAD")))
            })
        };
        let edit = Edit::between(old.as_ref(), new.as_ref()).filter(|edit| match edit {
            // A copy of a known hook is not reported: a new worktree copies the tracked hooks, and a clone the
            // template's.
            Edit::Added => !(is_copy && is_elsewhere),
            Edit::Changed => !(is_copy && is_a_tasks),
            Edit::Removed => !(is_a_tasks || has_left()),
        });
        changed.extend(edit.map(|edit| (name.clone(), edit)));
    }
    changed
}

/// The name in `hook.<name>.<variable>`.
fn hook_of(key: &[u8]) -> Option<&[u8]> {
    Some(key.strip_prefix(b"hook.")?.rsplit_once_str(".")?.0)
}
