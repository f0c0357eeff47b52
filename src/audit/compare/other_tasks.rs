//! Leaves out what gitkeel has done for other tasks of the repository, so that an audit is about its own agent. Blocks.
//!
//! Only a step that is in the ledger, or that can run nothing, is left out.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::history::History;
use super::noted_moves::NotedMoves;
use crate::audit::change::{AuditChange, ChangeKind, Edit, RefMove};
use crate::audit::risk::could_run_code;
use crate::audit::state::{ConfigEntry, RepositoryState};
use crate::error::Result;
use crate::git::{BranchName, is_object_id};
use crate::repo_path::RepoPath;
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
pub struct OtherTasks<'a> {
    pub before: &'a RepositoryState,
    pub after: &'a RepositoryState,
}

/// The name of the linked worktree that a path from `.git/`, or a ref, belongs to, and the rest of it.
pub fn split_worktree(path: &[u8]) -> Option<(&[u8], &[u8])> {
    path.strip_prefix(b".git/").unwrap_or(path).strip_prefix(b"worktrees/")?.split_once_str("/")
}

/// The name under which the ledger notes that a linked worktree is added or removed.
fn ledger_name(worktree: &[u8]) -> Vec<u8> {
    [b".git/worktrees/", worktree].concat()
}

impl OtherTasks<'_> {
    fn task_branch<'r>(repository: &'r RepositoryState, worktree: &[u8]) -> Option<&'r BranchName> {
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
    pub fn leave_out(self, changes: Vec<AuditChange>, history: &History<'_>) -> Result<Vec<AuditChange>> {
        let moved = self.refs_moved_by_tasks(&changes, history)?;
        let is_theirs = |change: &AuditChange| match change.kind {
            ChangeKind::Ref => change
                .name
                .as_ref()
                .is_some_and(|name| moved.contains(name) || self.is_their_ref(name, change)),
            ChangeKind::Other => {
                change.path.as_ref().is_some_and(|path| self.is_their_file(path, change.edit))
            }
            ChangeKind::Config => self.is_their_config(change),
            _ => false,
        };
        Ok(changes.into_iter().filter(|change| !is_theirs(change)).collect())
    }

    fn is_their_ref(self, name: &Text, change: &AuditChange) -> bool {
        let names_object = change.to.as_ref().is_none_or(|to| is_object_id(to));
        match split_worktree(name) {
            Some((worktree, _)) if change.to.is_none() => self.is_removed(worktree),
            Some((worktree, b"HEAD")) => Self::task_branch(self.after, worktree).is_some_and(|branch| {
                // A new worktree is detached until it has its files.
                let is_starting =
                    names_object && (change.from.is_none() || self.is_noted(&ledger_name(worktree)));
                is_starting || change.to.as_deref() == Some(&[b"ref: ", &*branch.to_ref()].concat())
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
    fn is_their_config(self, change: &AuditChange) -> bool {
        let Some((worktree, b"config.worktree")) = change.file.as_deref().and_then(split_worktree) else {
            return false;
        };
        let is_changed = |it: &&ConfigEntry| {
            Some(&it.key) == change.key.as_ref() && Some(&it.file) == change.file.as_ref()
        };
        let is_copy = |setting: &ConfigEntry| {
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
    pub fn is_in_their_submodule(self, name: &RepoPath, change: &AuditChange, is_gone: bool) -> bool {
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
            ChangeKind::Config
                if change.edit == Some(Edit::Added) && change.key.as_ref().is_some_and(is_of_a_clone) =>
            {
                true
            }
            // A sync that renames the submodule moves its checkout.
            ChangeKind::Config if change.key.as_deref() == Some(b"core.worktree") => true,
            // Cloning and updating create and move refs. Only a deletion or a rewritten branch is reported.
            ChangeKind::Ref => {
                change.movement != Some(RefMove::Deleted)
                    && (change.movement != Some(RefMove::Rewritten) || !is_branch(change))
            }
            _ => !could_run_code(change),
        }
    }

    /// The rewritten or deleted refs whose change the ledger explains: its moves, with only fast-forwards between them.
    fn refs_moved_by_tasks(self, changes: &[AuditChange], history: &History<'_>) -> Result<BTreeSet<Text>> {
        let own_branch = self.before.head.as_ref().and_then(|head| head.strip_prefix(b"ref: "));
        let is_alarming = |change: &&AuditChange| {
            matches!(change.movement, Some(RefMove::Rewritten | RefMove::Deleted))
                && change.name.as_deref() != own_branch
        };
        let entries_of = |change: &AuditChange| -> Vec<_> {
            self.after.ledger.iter().filter(|entry| Some(&entry.name) == change.name.as_ref()).collect()
        };
        let noted: Vec<_> = changes
            .iter()
            .filter(is_alarming)
            .map(|change| NotedMoves { change, entries: entries_of(change) })
            .collect();
        let gaps = noted.iter().flat_map(NotedMoves::gaps);
        let fast_forwards = history.fast_forwards(&gaps.collect())?;
        let explained = noted.iter().filter(|moves| moves.explain_change(&fast_forwards));
        Ok(explained.filter_map(|moves| moves.change.name.clone()).collect())
    }
}

fn is_branch(change: &AuditChange) -> bool {
    change.name.as_ref().is_some_and(|name| name.starts_with(b"refs/heads/"))
}
