//! The changes from one state to another. Everything here blocks.

mod config;
mod differences;
mod graph;
mod history;
mod index;
mod noted_moves;
mod objects;
mod other_tasks;
mod refs;
mod staged_work;

use std::collections::{BTreeMap, BTreeSet};

use self::differences::differences;
use self::history::History;
use self::other_tasks::OtherTasks;
use super::change::{AuditChange, ChangeKind, Edit};
use super::state::{AuditState, RepositoryState};
use crate::call::Call;
use crate::error::Result;
use crate::git::Isolated;

pub fn compare(
    before: &AuditState,
    after: &AuditState,
    git: &Isolated,
    call: &Call,
) -> Result<Vec<AuditChange>> {
    let mut pairs: BTreeMap<_, _> =
        before.repositories.iter().map(|known| (&known.name, [Some(known), None])).collect();
    let names: BTreeSet<_> = after.repositories.iter().map(|repository| &repository.name).collect();
    for repository in &after.repositories {
        // A submodule is named by its path while it is checked out and by its name otherwise, so one that is missing
        // from `before` is looked for by its object directory.
        let is_it = |known: &&RepositoryState| {
            !names.contains(&known.name) && known.objects.dir == repository.objects.dir
        };
        let renamed =
            before.repositories.iter().filter(|_| !pairs.contains_key(&repository.name)).find(is_it);
        let name = renamed
            .filter(|known| pairs[&known.name][1].is_none())
            .map_or(&repository.name, |known| &known.name);
        pairs.entry(name).or_default()[1] = Some(repository);
    }
    let nothing = RepositoryState::default();
    let mut all = Vec::new();
    let [top_before, top_after] = [before, after].map(|state| state.repositories.first().unwrap_or(&nothing));
    let other_tasks_of_top = OtherTasks { before: top_before, after: top_after };
    let known_hooks: Vec<_> = before
        .repositories
        .iter()
        .flat_map(|repository| repository.hooks.iter().chain(repository.managed_hooks.iter().flatten()))
        .collect();
    for (name, pair) in pairs {
        let [before, after] = pair.map(|repository| repository.unwrap_or(&nothing));
        let history = History::open(&after.objects, git, call)?;
        let mut changes = refs::compare(before, after, &history)?;
        changes.extend(refs::compare_head(before, after));
        changes.extend(index::compare(before, after, &history, call)?);
        changes.extend(objects::compare(before, after, &history)?);
        changes.extend(config::compare(before, after, &known_hooks));
        let others = differences(before.others.iter().cloned(), after.others.iter().cloned());
        changes.extend(others.into_iter().map(|(path, old, new)| AuditChange {
            path: Some(path),
            edit: Edit::between(old.as_ref(), new.as_ref()),
            ..AuditChange::of(ChangeKind::Other)
        }));
        let mut changes = OtherTasks { before, after }.leave_out(changes, &history)?;
        let current_name = pair[1].map_or(name, |repository| &repository.name);
        changes.retain(|change| {
            !other_tasks_of_top.is_in_their_submodule(current_name, change, pair[1].is_none())
        });
        all.extend(changes.into_iter().map(|change| AuditChange { repository: name.clone(), ..change }));
    }
    Ok(all)
}
