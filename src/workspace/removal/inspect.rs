//! Finds the work that would be lost with a task's worktree. Whatever cannot be read counts as work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::walk::{IgnoredRepository, WalkedFiles, list, walk_files};
use crate::error::{Error, Result};
use crate::git::{CommitId, Mode, Repo, borrowed_commits, is_git_dir, repository_at};
use crate::local::LocalFiles;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, IgnoreSubmodules, Kind, Selection, StatusCode, Untracked, has_entries};
use crate::workspace::submodules::drift::{self, Drift};
use crate::workspace::task::context::TaskContext;
use crate::workspace::worktree::status::{self, IndexCopy};
use crate::{disk, path};

pub struct Inspection {
    /// A copy of the worktree's index, in which no flag hides a file from git.
    pub index: IndexCopy,
    /// Whether the worktree's own repository lists any change that the task made.
    has_changes: bool,
    /// Commits that only the worktree's git directory names.
    pub private_commits: Vec<CommitId>,
    pub nested_work: NestedWork,
    /// The secret files and dependency folders that git does not ignore, and that must stay out of a backup.
    pub local: Vec<RepoPathBuf>,
}

/// The work that `git add` in the worktree would not save. Paths are from the worktree's root.
#[derive(Default)]
pub struct NestedWork {
    /// The submodules, nested repositories and folders with a broken `.git` that hold such work.
    pub folders: Vec<RepoPathBuf>,
    /// Every file in those folders that is not ignored.
    pub files: Vec<RepoPathBuf>,
    pub repositories: Vec<UnpublishedRepository>,
    /// What no commit may hold, since a push could publish it: secret files, and ignored repositories.
    pub private: Vec<RepoPathBuf>,
    /// Why some directory could not be listed.
    pub unlisted: Option<Error>,
}

/// A git directory that would be deleted, with work that is nowhere else.
pub struct UnpublishedRepository {
    pub git_dir: PathBuf,
    /// The commits that hold the work. `None` if no list of commits does, so that the whole directory must be saved.
    pub tips: Option<Vec<CommitId>>,
}

impl Inspection {
    pub fn is_dirty(&self) -> bool {
        self.has_changes || !self.private_commits.is_empty() || !self.nested_work.is_empty()
    }
}

impl NestedWork {
    fn is_empty(&self) -> bool {
        self.folders.is_empty()
            && self.repositories.is_empty()
            && self.private.is_empty()
            && self.unlisted.is_none()
    }

    fn extend(&mut self, other: Self) {
        self.folders.extend(other.folders);
        self.files.extend(other.files);
        self.repositories.extend(other.repositories);
        self.private.extend(other.private);
        self.unlisted = self.unlisted.take().or(other.unlisted);
    }
}

pub fn inspect(task: &TaskContext<'_>) -> Result<Inspection> {
    let git_dir = task.git_dir()?;
    let mut nested_work = NestedWork::default();
    let (index, entries, walk) = read_repository(task, &task.git, RepoPath::ROOT, &mut nested_work)?;
    let mut has_changes = entries.is_none() || task.git.operation(task.call)?.is_some();
    let mut left_over = BTreeSet::new();
    for entry in entries.iter().flatten() {
        if has_changes || !is_only_left_behind(task, entry, &index)? {
            has_changes = true;
        } else if entry.kind == Kind::Untracked {
            left_over.insert(entry.path.without_slash());
        }
    }
    let mut seen = BTreeSet::new();
    for (folder, is_submodule) in &walk.nested {
        let is_expected = *is_submodule || left_over.contains(&**folder);
        nested_work.extend(inspect_nested(task, folder, is_expected, &mut seen)?);
    }
    inspect_ignored(task, RepoPath::ROOT, &walk.ignored, &mut seen, &mut nested_work)?;
    inspect_modules(task, &git_dir, &mut seen, &mut nested_work)?;

    let mut private_commits = task.git.per_worktree_tips(task.call)?;
    private_commits.extend(task.git.autostashes(&git_dir, task.call)?);
    Ok(Inspection { index, has_changes, private_commits, nested_work, local: walk.local })
}

/// Whether git lists the entry only because a sync has moved or removed a submodule's pointer.
fn is_only_left_behind(task: &TaskContext<'_>, entry: &Entry, index: &IndexCopy) -> Result<bool> {
    let path = RepoPathBuf::from(entry.path.without_slash());
    let pointer = index.original.get(&path).filter(|entry| entry.mode() == Mode::GITLINK);
    match (&entry.tracked, pointer) {
        (None, _) => Ok(entry.path.ends_with(b"/") && drift::is_left_over(task, &path)?),
        (Some(tracked), Some(pointer)) if tracked.index == StatusCode::Unchanged => {
            Ok(drift::drift_of(task, &path, pointer.blob().id, None)? == Some(Drift::Stale))
        }
        _ => Ok(false),
    }
}

/// The index, the status and the files of the repository in `folder`. The status is `None` if it is incomplete.
fn read_repository(
    task: &TaskContext<'_>,
    git: &Repo,
    folder: &RepoPath,
    nested_work: &mut NestedWork,
) -> Result<(IndexCopy, Option<Vec<Entry>>, WalkedFiles)> {
    let index = IndexCopy::new(git, &task.project.scratch, task.call)?;
    index.reveal(&Selection::everything(), task.call)?;
    let engine = status::engine(&index.git, task.call)?;
    let status =
        Error::unless_broken(status::status(&engine, Untracked::All, IgnoreSubmodules::Dirty, task.call))?;
    let mut entries = status.filter(|status| has_entries(status).is_ok()).map(|status| status.entries);
    let mut walk = walk_files(task, folder, &index, &engine.ignore_rules(task.call)?)?;
    nested_work.unlisted = nested_work.unlisted.take().or(walk.unlisted.take());
    nested_work.private.extend(walk.unsaved_secrets.iter().map(|file| folder.join(file)));
    let local = Selection::exactly(walk.local.iter().cloned());
    if let Some(entries) = &mut entries {
        entries.retain(|entry| entry.tracked.is_some() || !local.contains(&entry.path));
    }
    Ok((index, entries, walk))
}

/// The work in a submodule or another folder with a `.git`. Unless it `is_expected` there, all of the folder is work.
fn inspect_nested(
    task: &TaskContext<'_>,
    folder: &RepoPath,
    is_expected: bool,
    seen: &mut BTreeSet<PathBuf>,
) -> Result<NestedWork> {
    let root = task.dir();
    let dir = folder.on_disk(&root);
    let mut nested_work = NestedWork::default();
    let git_dir = repository_at(&dir)?.map(|git_dir| path::resolve(&git_dir));
    let read = |git_dir: &PathBuf| {
        let git = task.git.other(&dir, git_dir, task.call);
        Error::unless_broken(git.and_then(|git| read_repository(task, &git, folder, &mut nested_work)))
            .transpose()
    };
    let (Some((index, entries, walk)), Some(git_dir)) =
        (git_dir.as_ref().and_then(read).transpose()?, &git_dir)
    else {
        match disk::files_under(&root, folder, task.call) {
            Ok(files) => {
                let index = task.git.whole_index(task.call)?;
                let local = LocalFiles::new(&task.git, &index)?;
                (nested_work.private, nested_work.files) =
                    files.into_iter().partition(|file| local.is_secret(file));
            }
            Err(error) if error.is_stop() => return Err(error),
            Err(error) => nested_work.unlisted = Some(error),
        }
        nested_work.folders.extend((!nested_work.files.is_empty()).then(|| folder.to_owned()));
        return Ok(nested_work);
    };
    for (inner, is_submodule) in &walk.nested {
        nested_work.extend(inspect_nested(task, &folder.join(inner), *is_submodule, seen)?);
    }
    inspect_ignored(task, folder, &walk.ignored, seen, &mut nested_work)?;
    if [root, task.git_dir()?].iter().any(|deleted| git_dir.starts_with(path::resolve(deleted))) {
        seen.insert(git_dir.clone());
        nested_work.repositories.extend(find_unpublished(task, Ok(index.git.clone()), git_dir)?);
        inspect_modules(task, git_dir, seen, &mut nested_work)?;
    }
    if !is_expected || !nested_work.is_empty() || entries.is_none_or(|entries| !entries.is_empty()) {
        nested_work.folders.push(folder.to_owned());
        nested_work.files.extend(walk.files.iter().map(|file| folder.join(file)));
    }
    Ok(nested_work)
}

/// Finds the work in the ignored repositories under `parent`. Each that has any is kept whole.
fn inspect_ignored(
    task: &TaskContext<'_>,
    parent: &RepoPath,
    repositories: &[IgnoredRepository],
    seen: &mut BTreeSet<PathBuf>,
    nested_work: &mut NestedWork,
) -> Result<()> {
    for IgnoredRepository { path, is_bare, is_installed } in repositories {
        let folder = parent.join(path);
        let dir = path::resolve(&folder.on_disk(&task.dir()));
        let mut inside = NestedWork::default();
        if *is_bare {
            inside.repositories.extend(find_unpublished(
                task,
                task.git.other_without_files(&dir, task.call),
                &dir,
            )?);
        } else {
            inside = inspect_nested(task, &folder, true, seen)?;
        }
        // An installer leaves files of its own in the clones that it makes.
        let has_work = if *is_installed { !inside.repositories.is_empty() } else { !inside.is_empty() };
        nested_work.private.extend(has_work.then_some(folder));
        nested_work
            .repositories
            .extend(inside.repositories.into_iter().filter(|found| !found.git_dir.starts_with(&dir)));
    }
    Ok(())
}

/// Finds the work in the git directories of submodules that have no checkout any more.
fn inspect_modules(
    task: &TaskContext<'_>,
    git_dir: &Path,
    seen: &mut BTreeSet<PathBuf>,
    nested_work: &mut NestedWork,
) -> Result<()> {
    let mut pending = vec![RepoPathBuf::from("modules")];
    while let Some(directory) = pending.pop() {
        let found = directory.on_disk(git_dir);
        if is_git_dir(&found) {
            if seen.insert(path::resolve(&found)) {
                nested_work.repositories.extend(find_unpublished(
                    task,
                    task.git.other_without_files(&found, task.call),
                    &found,
                )?);
                pending.push(directory.join(b"modules"));
            }
            continue;
        }
        let entries = list(git_dir, &directory, &mut nested_work.unlisted)?.unwrap_or_default();
        if entries.iter().all(|(_, kind)| kind.is_directory()) {
            pending.extend(entries.into_iter().map(|(path, _)| path));
        } else {
            nested_work.repositories.push(UnpublishedRepository { git_dir: found, tips: None });
        }
    }
    Ok(())
}

/// `None` if the repository's remotes have all of its commits, stashes and staged changes.
fn find_unpublished(
    task: &TaskContext<'_>,
    git: Result<Repo>,
    git_dir: &Path,
) -> Result<Option<UnpublishedRepository>> {
    let with_tips = |tips| Ok(Some(UnpublishedRepository { git_dir: git_dir.to_owned(), tips }));
    let judge = || {
        let git = git?;
        // The repository has worktrees of its own, which would be lost with it.
        if !disk::list(git_dir, RepoPath::new(b"worktrees"))?.is_empty() {
            return with_tips(None);
        }
        let mut tips = git.local_tips(task.call)?;
        let staged = git.staged_changes(git.resolve("HEAD", task.call)?.map(|head| head.0), task.call)?;
        if staged.iter().any(|change| change.after.mode != Mode::NONE) {
            let Some(tree) = git.index_tree(task.call)? else { return with_tips(None) };
            tips.push(git.bookkeeping_commit(&tree, &[], "What was staged", task.call)?);
        }
        if git.is_published(&tips, borrowed_commits(git_dir)?, git_dir, &task.dir(), task.call)? {
            Ok(None)
        } else {
            with_tips(Some(tips))
        }
    };
    Error::unless_broken(judge())?.map_or_else(|| with_tips(None), Ok)
}
