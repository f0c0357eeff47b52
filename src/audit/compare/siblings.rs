//! Leaves out what gitkeel has done for other tasks of the repository, so that an audit is about its own agent. Blocks.
//!
//! Only a step that is in the ledger, or that can run nothing, is left out.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::history::{Ends, History};
use crate::audit::change::{Change, Edit, Kind, Move};
use crate::audit::policy::could_run_code;
use crate::audit::state::{Repository, Setting};
use crate::error::Result;
use crate::git::is_object_id;
use crate::ledger::LedgerEntry;
use crate::text::Text;

/// What `git worktree add` and a task's start write in a worktree's git directory.
const FILES_OF_A_START: [&str; 5] =
    ["commondir", "git-crypt/keys/", "gitdir", "info/sparse-checkout", "locked"];
/// What a clone of a submodule sets, by first and last part.
const KEYS_OF_A_CLONE: [(&str, &[&str]); 5] = [
    (
        "core",
        &[
            "bare",
            "filemode",
            "ignorecase",
            "logallrefupdates",
            "precomposeunicode",
            "repositoryformatversion",
            "symlinks",
            "worktree",
        ],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("remote.origin", &["fetch", "url"]),
    ("lfs", &["repositoryformatversion"]),
    ("submodule", &["active", "url"]),
];

#[derive(Clone, Copy)]
pub struct Siblings<'a> {
    pub before: &'a Repository,
    pub after: &'a Repository,
}

/// The name of the linked worktree that a path from `.git/`, or a ref, belongs to, and the rest of it.
pub fn split_worktree(path: &[u8]) -> Option<(&[u8], &[u8])> {
    path.strip_prefix(b".git/").unwrap_or(path).strip_prefix(b"worktrees/")?.split_once_str("/")
}

/// The name under which the ledger notes that a linked worktree is added or removed.
fn ledger_name(worktree: &[u8]) -> Vec<u8> {
    [b".git/worktrees/", worktree].concat()
}

impl Siblings<'_> {
    fn task_branch<'r>(repository: &'r Repository, worktree: &[u8]) -> Option<&'r Text> {
        repository.tasks.iter().find(|(name, _)| **name == *worktree).map(|(_, branch)| branch)
    }

    /// Whether the worktree is a task's, or was one's until gitkeel removed it.
    pub fn is_task(self, worktree: &[u8]) -> bool {
        Self::task_branch(self.after, worktree).is_some() || self.is_removed(worktree)
    }

    fn is_removed(self, worktree: &[u8]) -> bool {
        let name = ledger_name(worktree);
        let last = self.after.ledger.iter().rfind(|entry| *entry.name == *name);
        last.is_some_and(|entry| entry.to.is_none()) && Self::task_branch(self.after, worktree).is_none()
    }

    /// Whether the ledger has gained an entry of this name between the two states.
    fn is_noted(self, name: &[u8]) -> bool {
        let [old, new] = [self.before, self.after]
            .map(|state| -> Vec<_> { state.ledger.iter().filter(|entry| *entry.name == *name).collect() });
        !new.is_empty() && (old.len() < new.len() || old.last() != new.last())
    }

    /// Drops the other tasks' steps from the changes between the two states.
    pub fn leave_out(self, changes: Vec<Change>, history: &History<'_>) -> Result<Vec<Change>> {
        let moved = self.refs_moved_by_tasks(&changes, history)?;
        let is_theirs = |change: &Change| match change.kind {
            Kind::Ref => change
                .name
                .as_ref()
                .is_some_and(|name| moved.contains(name) || self.is_their_ref(name, change)),
            Kind::Other => change.path.as_ref().is_some_and(|path| self.is_their_file(path, change.edit)),
            Kind::Config => self.is_their_config(change),
            _ => false,
        };
        Ok(changes.into_iter().filter(|change| !is_theirs(change)).collect())
    }

    fn is_their_ref(self, name: &Text, change: &Change) -> bool {
        let names_object = change.to.as_ref().is_none_or(|to| is_object_id(to));
        match split_worktree(name) {
            Some((worktree, _)) if change.to.is_none() => self.is_removed(worktree),
            Some((worktree, b"HEAD")) => Self::task_branch(self.after, worktree).is_some_and(|branch| {
                // A new worktree is detached until it has its files.
                let is_starting =
                    names_object && (change.from.is_none() || self.is_noted(&ledger_name(worktree)));
                is_starting || change.to.as_deref() == Some(&[b"ref: refs/heads/", &**branch].concat())
            }),
            _ if name.starts_with(b"refs/gitkeel/backups/") => names_object && change.from.is_none(),
            _ => name.starts_with(b"refs/gitkeel/tasks/") && names_object,
        }
    }

    fn is_their_file(self, path: &Text, edit: Option<Edit>) -> bool {
        if path.ends_with(b"/index") && self.is_noted(path) {
            return true;
        }
        let Some((worktree, file)) = split_worktree(path).filter(|_| path.starts_with(b".git/")) else {
            return false;
        };
        let is_of_a_start = FILES_OF_A_START
            .iter()
            .any(|name| file == name.as_bytes() || (name.ends_with('/') && file.starts_with_str(name)));
        let is_restarted = self.is_noted(&ledger_name(worktree));
        match edit {
            Some(Edit::Removed) if self.is_removed(worktree) => true,
            _ if Self::task_branch(self.after, worktree).is_none() => {
                self.is_removed(worktree) && file == b"index"
            }
            _ => file == b"index" || (is_of_a_start && (edit != Some(Edit::Changed) || is_restarted)),
        }
    }

    /// A new worktree starts with a copy of the settings that the main one has for itself.
    fn is_their_config(self, change: &Change) -> bool {
        let Some((worktree, b"config.worktree")) = change.file.as_deref().and_then(split_worktree) else {
            return false;
        };
        let is_changed =
            |it: &&Setting| Some(&it.key) == change.key.as_ref() && Some(&it.file) == change.file.as_ref();
        let is_copy = |setting: &Setting| {
            self.before
                .config
                .iter()
                .any(|it| it.digest == setting.digest && *it.file == *b".git/config.worktree")
        };
        match change.edit {
            Some(Edit::Removed) => self.is_removed(worktree),
            Some(Edit::Added) => {
                self.is_task(worktree) && self.after.config.iter().filter(is_changed).all(is_copy)
            }
            _ => false,
        }
    }

    /// Whether the repository `name` is another task's submodule, and the change a harmless step of that task's.
    pub fn is_in_their_submodule(self, name: &Text, change: &Change, is_gone: bool) -> bool {
        if !split_worktree(name)
            .is_some_and(|(worktree, _)| name.starts_with(b".git/") && self.is_task(worktree))
        {
            return false;
        }
        let is_of_a_clone = |key: &Text| {
            let is_listed = |(section, names): &(&str, &[&str])| {
                key.strip_prefix(section.as_bytes()).is_some_and(|rest| rest.starts_with(b"."))
                    && names.iter().any(|name| key.rsplit_str(".").next() == Some(name.as_bytes()))
            };
            KEYS_OF_A_CLONE.iter().any(is_listed)
        };
        match change.kind {
            _ if is_gone => split_worktree(name).is_some_and(|(worktree, _)| self.is_removed(worktree)),
            Kind::Config
                if change.edit == Some(Edit::Added) && change.key.as_ref().is_some_and(is_of_a_clone) =>
            {
                true
            }
            // A sync that renames the submodule moves its checkout.
            Kind::Config if change.key.as_deref() == Some(b"core.worktree") => true,
            // Cloning and updating create and move refs. Only a deletion or a rewritten branch is reported.
            Kind::Ref => {
                change.movement != Some(Move::Deleted)
                    && (change.movement != Some(Move::Rewritten) || !is_branch(change))
            }
            _ => !could_run_code(change),
        }
    }

    /// The rewritten or deleted refs whose change the ledger explains: its moves, with only fast-forwards between them.
    fn refs_moved_by_tasks(self, changes: &[Change], history: &History<'_>) -> Result<BTreeSet<Text>> {
        let own_branch = self.before.head.as_ref().and_then(|head| head.strip_prefix(b"ref: "));
        let is_alarming = |change: &&Change| {
            matches!(change.movement, Some(Move::Rewritten | Move::Deleted))
                && change.name.as_deref() != own_branch
        };
        let entries_of = |change: &Change| -> Vec<_> {
            self.after.ledger.iter().filter(|entry| Some(&entry.name) == change.name.as_ref()).collect()
        };
        let routes: Vec<_> = changes
            .iter()
            .filter(is_alarming)
            .map(|change| Route { change, entries: entries_of(change) })
            .collect();
        let gaps = routes
            .iter()
            .flat_map(Route::gaps)
            .filter(|(from, to)| from != to && is_object_id(from) && is_object_id(to));
        let fast_forwards = history.fast_forwards(&gaps.collect())?;
        let explained = routes.iter().filter(|route| route.is_whole(&fast_forwards));
        Ok(explained.filter_map(|route| route.change.name.clone()).collect())
    }
}

fn is_branch(change: &Change) -> bool {
    change.name.as_ref().is_some_and(|name| name.starts_with(b"refs/heads/"))
}

/// A ref's change, and the ledger's moves of that ref.
struct Route<'a> {
    change: &'a Change,
    entries: Vec<&'a LedgerEntry>,
}

impl<'a> Route<'a> {
    /// The values that the ref may have had before the move at `position`, each with the move that gave it. There are
    /// several because the ledger notes a move before it is tried, and it may have failed.
    fn stops_before(&self, position: usize) -> impl Iterator<Item = (Option<usize>, Option<&'a Text>)> {
        let earlier =
            (position.saturating_sub(3)..position).map(|at| (Some(at), self.entries[at].to.as_ref()));
        earlier.chain([(None, self.change.from.as_ref())])
    }

    /// The value that each move starts from, followed by the ref's value now.
    fn goals(&self) -> impl Iterator<Item = Option<&'a Text>> {
        self.entries.iter().map(|entry| entry.from.as_ref()).chain([self.change.to.as_ref()])
    }

    fn gaps(&self) -> Vec<Ends<'a>> {
        let goals = self.goals().enumerate().filter(|_| !self.entries.is_empty());
        goals
            .flat_map(|(position, goal)| {
                self.stops_before(position).filter_map(move |(_, stop)| stop.zip(goal))
            })
            .collect()
    }

    fn is_whole(&self, fast_forwards: &BTreeSet<Ends<'_>>) -> bool {
        let mut is_reached: Vec<bool> = Vec::new();
        for (position, goal) in self.goals().enumerate() {
            let leads_there = |(entry, stop): (Option<usize>, Option<&Text>)| {
                entry.is_none_or(|entry| is_reached[entry])
                    && (stop == goal
                        || stop.is_none()
                        || stop.zip(goal).is_some_and(|ends| fast_forwards.contains(&ends)))
            };
            is_reached.push(self.stops_before(position).any(leads_there));
        }
        is_reached.last() == Some(&true)
    }
}
