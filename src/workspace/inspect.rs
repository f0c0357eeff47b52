//! Finding the work that would go with a task's worktree. Whatever cannot be read counts as work. Everything here blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::index::{self, IndexCopy};
use super::job::Job;
use super::submodules::Drift;
use crate::disk;
use crate::error::{Error, IoContext, Result};
use crate::git::{Mode, Runner, borrowed_commits, is_git_dir, leading_ids, read_small, repository_at};
use crate::ignore::GitRules;
use crate::path;
use crate::status::{Entry, IgnoreSubmodules, Kind, Selection, StatusCode, Untracked, has_entries};
use crate::text::Text;

/// The files in a git directory that name a stash which an open operation has made.
const AUTOSTASHES: [&str; 3] = ["MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"];

pub struct Inspection {
    /// The worktree's own, in which no flag hides a file from git.
    pub index: IndexCopy,
    /// Whether the worktree's own repository lists any change that the task made.
    has_changes: bool,
    /// Commits that only the worktree's git directory names.
    pub private_commits: Vec<String>,
    pub hidden: Hidden,
}

/// The work that `git add` in the worktree would not save. Paths are from the worktree's root.
#[derive(Default)]
pub struct Hidden {
    /// Submodules, nested repositories and any `.git` that is none, where they hold such work.
    pub folders: Vec<Text>,
    /// All that is in those and is not ignored.
    pub files: Vec<Text>,
    pub repositories: Vec<Unpublished>,
    /// Why some directory could not be listed.
    pub unlisted: Option<Error>,
}

/// A git directory that would be deleted, with work that is nowhere else.
pub struct Unpublished {
    pub git_dir: PathBuf,
    /// The commits that hold the work. `None` if only the whole directory does.
    pub tips: Option<Vec<String>>,
}

/// What a walk of one repository's folder finds. Paths are from that folder.
#[derive(Default)]
struct Walk {
    files: Vec<Text>,
    /// Each folder that is a submodule or has a `.git`, and whether it is the former.
    nested: Vec<(Text, bool)>,
}

impl Inspection {
    pub fn is_dirty(&self) -> bool {
        self.has_changes || !self.private_commits.is_empty() || !self.hidden.is_empty()
    }
}

impl Hidden {
    fn is_empty(&self) -> bool {
        self.folders.is_empty() && self.repositories.is_empty() && self.unlisted.is_none()
    }

    fn extend(&mut self, other: Self) {
        self.folders.extend(other.folders);
        self.files.extend(other.files);
        self.repositories.extend(other.repositories);
        self.unlisted = self.unlisted.take().or(other.unlisted);
    }
}

impl Job<'_> {
    pub fn inspect(&self) -> Result<Inspection> {
        let git_dir = self.git_dir()?;
        let mut hidden = Hidden::default();
        let (index, entries, walk) = self.read_repository(&self.git, &git_dir, b"", &mut hidden)?;
        let mut has_changes = entries.is_none() || self.git.has_open_operation(&git_dir, self.call)?;
        let mut left_over = BTreeSet::new();
        for entry in entries.iter().flatten() {
            if has_changes || !self.is_only_left_behind(entry, &index)? {
                has_changes = true;
            } else if entry.kind == Kind::Untracked {
                left_over.insert(path::without_slash(&entry.path));
            }
        }
        let mut seen = BTreeSet::new();
        for (folder, is_submodule) in &walk.nested {
            let is_expected = *is_submodule || left_over.contains(&**folder);
            hidden.extend(self.inspect_nested(folder, is_expected, &mut seen)?);
        }
        self.inspect_modules(&git_dir, &mut seen, &mut hidden)?;

        let private_refs = self.git(&["for-each-ref", "--format=%(objectname)", "refs/worktree/"]).bytes()?;
        let mut private_commits: Vec<_> = leading_ids(&private_refs).collect();
        for name in AUTOSTASHES {
            private_commits.extend(leading_ids(&read_small(&git_dir.join(name))?.unwrap_or_default()));
        }
        if git_dir.join("reftable").is_dir() {
            private_commits.extend(self.resolve(AUTOSTASHES[0])?);
        }
        Ok(Inspection { index, has_changes, private_commits, hidden })
    }

    /// Whether git lists the entry only because a sync has moved or removed a submodule's pointer.
    fn is_only_left_behind(&self, entry: &Entry, index: &IndexCopy) -> Result<bool> {
        let path = Text::from(path::without_slash(&entry.path));
        let pointer = index.entries.get(&path).filter(|listed| listed.blob.mode == Mode::GITLINK);
        match (&entry.tracked, pointer) {
            (None, _) => Ok(entry.path.ends_with(b"/") && self.is_left_over(&path)?),
            (Some(tracked), Some(pointer)) if tracked.index == StatusCode::Unchanged => {
                Ok(self.drift(&path, pointer.blob.id, None)? == Some(Drift::Stale))
            }
            _ => Ok(false),
        }
    }

    /// The index, the status and the files of the repository in `folder`. The status is `None` if it is incomplete.
    fn read_repository(
        &self,
        git: &Runner,
        git_dir: &Path,
        folder: &[u8],
        hidden: &mut Hidden,
    ) -> Result<(IndexCopy, Option<Vec<Entry>>, Walk)> {
        let dir = path::on_disk(&self.dir(), folder);
        let index = IndexCopy::new(git, git_dir, &self.project.scratch, self.call)?;
        index.reveal(&dir, index.entries.keys(), self.call)?;
        let engine = index::engine(&index.git, self.call)?;
        let status =
            Error::unless_broken(index::status(&engine, Untracked::All, IgnoreSubmodules::Dirty, self.call))?;
        let entries = status.filter(|status| has_entries(status).is_ok()).map(|status| status.entries);
        let walk = self.walk(&dir, &index, &engine.ignore_rules(self.call)?, hidden)?;
        Ok((index, entries, walk))
    }

    /// Git passes over a directory that it cannot list, and over whatever lies in a submodule or a `.git`.
    fn walk(&self, dir: &Path, index: &IndexCopy, rules: &GitRules, hidden: &mut Hidden) -> Result<Walk> {
        let tracked = Selection::exactly(index.entries.keys().cloned());
        let mut walk = Walk::default();
        let mut pending = vec![(Text::default(), false)];
        while let Some((directory, is_in_ignored)) = pending.pop() {
            self.call.check()?;
            let Some(entries) = list(dir, &directory, hidden)? else { continue };
            let is_submodule =
                index.entries.get(&directory).is_some_and(|entry| entry.blob.mode == Mode::GITLINK);
            let has_dot_git = entries.iter().any(|(path, _)| path::split(path).1 == b".git");
            if !directory.is_empty() && (is_submodule || has_dot_git) {
                walk.nested.push((directory, is_submodule));
                continue;
            }
            for (path, kind) in entries.into_iter().filter(|(path, _)| &**path != b".git") {
                let is_ignored = is_in_ignored || rules.excludes(&path, kind.is_directory());
                if is_ignored && !index.entries.contains_key(&path) && !tracked.names_path_under(&path) {
                    continue;
                }
                if kind.is_directory() { pending.push((path, is_ignored)) } else { walk.files.push(path) }
            }
        }
        Ok(walk)
    }

    /// The work in a submodule or another folder with a `.git`. All of one that is not `is_expected` is work.
    fn inspect_nested(
        &self,
        folder: &Text,
        is_expected: bool,
        seen: &mut BTreeSet<PathBuf>,
    ) -> Result<Hidden> {
        let root = self.dir();
        let dir = path::on_disk(&root, folder);
        let mut hidden = Hidden::default();
        let git_dir = repository_at(&dir)?.map(|git_dir| path::resolve(&git_dir));
        let read = |git_dir: &PathBuf| {
            let git = self.git.within(&dir, git_dir);
            Error::unless_broken(self.read_repository(&git, git_dir, folder, &mut hidden)).transpose()
        };
        let (Some((index, entries, walk)), Some(git_dir)) =
            (git_dir.as_ref().and_then(read).transpose()?, &git_dir)
        else {
            match disk::files_under(&root, folder, self.call) {
                Ok(files) => hidden.files = files,
                Err(error) if error.is_stop() => return Err(error),
                Err(error) => hidden.unlisted = Some(error),
            }
            hidden.folders.extend((!hidden.files.is_empty()).then(|| folder.clone()));
            return Ok(hidden);
        };
        for (inner, is_submodule) in &walk.nested {
            hidden.extend(self.inspect_nested(&path::join(folder, inner), *is_submodule, seen)?);
        }
        if [root, self.git_dir()?].iter().any(|deleted| git_dir.starts_with(path::resolve(deleted))) {
            seen.insert(git_dir.clone());
            hidden.repositories.extend(self.unpublished(&index.git, git_dir)?);
            self.inspect_modules(git_dir, seen, &mut hidden)?;
        }
        if !is_expected || !hidden.is_empty() || entries.is_none_or(|entries| !entries.is_empty()) {
            hidden.folders.push(folder.clone());
            hidden.files.extend(walk.files.iter().map(|file| path::join(folder, file)));
        }
        Ok(hidden)
    }

    /// The git directories of submodules that have no checkout any more.
    fn inspect_modules(
        &self,
        git_dir: &Path,
        seen: &mut BTreeSet<PathBuf>,
        hidden: &mut Hidden,
    ) -> Result<()> {
        let mut pending = vec![Text::from("modules")];
        while let Some(directory) = pending.pop() {
            let found = path::on_disk(git_dir, &directory);
            if is_git_dir(&found) {
                if seen.insert(path::resolve(&found)) {
                    hidden
                        .repositories
                        .extend(self.unpublished(&self.git.without_work_tree(&found), &found)?);
                    pending.push(path::join(&directory, b"modules"));
                }
                continue;
            }
            let entries = list(git_dir, &directory, hidden)?.unwrap_or_default();
            if entries.iter().all(|(_, kind)| kind.is_directory()) {
                pending.extend(entries.into_iter().map(|(path, _)| path));
            } else {
                hidden.repositories.push(Unpublished { git_dir: found, tips: None });
            }
        }
        Ok(())
    }

    fn unpublished(&self, git: &Runner, git_dir: &Path) -> Result<Option<Unpublished>> {
        let with_tips = |tips| Ok(Some(Unpublished { git_dir: git_dir.to_owned(), tips }));
        let judge = || {
            // Another worktree would lose its repository.
            if !disk::list(git_dir, b"worktrees")?.is_empty() {
                return with_tips(None);
            }
            let mut tips = git.local_tips(self.call)?;
            let staged = git.staged_changes(git.resolve("HEAD", self.call)?.as_deref(), self.call)?;
            if staged.iter().any(|change| change.after.mode != Mode::NONE) {
                let Some(tree) = git.index_tree(self.call)? else { return with_tips(None) };
                tips.push(git.bookkeeping_commit(&tree, &[], "What was staged", self.call)?);
            }
            if git.is_published(&tips, borrowed_commits(git_dir)?, git_dir, self.call)? {
                Ok(None)
            } else {
                with_tips(Some(tips))
            }
        };
        Error::unless_broken(judge())?.map_or_else(|| with_tips(None), Ok)
    }
}

/// `None` if the directory is gone, or cannot be listed and searched. The latter is noted in `hidden`.
fn list(root: &Path, directory: &[u8], hidden: &mut Hidden) -> Result<Option<Vec<(Text, disk::FileKind)>>> {
    let on_disk = path::on_disk(root, directory);
    match disk::if_present(on_disk.join(".").metadata().and_then(|_| disk::entries(root, directory))) {
        Err(cause) if !disk::is_system_failure(&cause) => {
            hidden.unlisted = Some(Error::io("list", &on_disk, &cause));
            Ok(None)
        }
        listed => listed.during("list", &on_disk),
    }
}
