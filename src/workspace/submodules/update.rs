//! Checks a task's submodules out at the commits that its branch records.

use std::fs;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::drift::{self, Drift};
use crate::disk::permissions;
use crate::error::{Error, IoContext, Result};
use crate::git::{CommitId, Mode, Repo, SubmoduleConfig, SubmoduleUpdate, is_git_dir, repository_at};
use crate::repo_path::RepoPath;
use crate::workspace::project::folder::WorkTreeDirs;
use crate::workspace::task::context::TaskContext;
use crate::{disk, path};

/// A repository that has submodules: the task's worktree, or one of its submodules.
struct Superproject<'a> {
    git: &'a Repo,
    folder: &'a WorkTreeDirs,
    /// Its path from the task's root.
    path: &'a RepoPath,
    /// The user's own copy of it.
    linked: Option<&'a WorkTreeDirs>,
    /// Its commit before this update, whose pointers its submodules are at unless someone has moved them.
    previous_head: Option<&'a CommitId>,
}

/// Gives a warning for each submodule that fails. One that the task has moved itself is left where it is.
pub fn update_submodules(task: &TaskContext<'_>) -> Result<Vec<String>> {
    if !task.record.has_submodules {
        return Ok(Vec::new());
    }
    let folder = &WorkTreeDirs { root: task.dir(), git_dir: task.git_dir()? };
    let linked = task.project.linked.as_ref();
    update_all_in(
        task,
        &Superproject { git: &task.git, folder, path: RepoPath::ROOT, linked, previous_head: None },
    )
}

fn update_all_in(task: &TaskContext<'_>, parent: &Superproject<'_>) -> Result<Vec<String>> {
    if !parent.folder.root.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let index = parent.git.whole_index(task.call)?;
    let pointer = |submodule: SubmoduleConfig| {
        let entry = index.get(&submodule.path)?.value();
        let is_wanted = entry.mode == Mode::GITLINK && entry.stage == 0 && !entry.skips_worktree;
        (is_wanted && !submodule.is_opted_out && submodule.folder.is_safe())
            .then_some((submodule, entry.id.0))
    };
    let submodules: Vec<_> =
        parent.git.submodules(None, task.call)?.into_iter().filter_map(pointer).collect();
    // Their configs get the URLs of the user's own, which can hold tokens.
    let modules = parent.folder.git_dir.join("modules");
    if !submodules.is_empty() {
        permissions::create_private_directory(&modules)
            .and_then(|()| permissions::make_private(&modules))
            .during("create", &modules)?;
    }
    disk::in_parallel(&submodules, 1, |batch| {
        let (submodule, recorded) = &batch[0];
        update_one(task, parent, submodule, *recorded).or_else(|error| {
            task.call.check()?;
            let path = parent.path.join(&submodule.path);
            Ok(vec![format!("warning: the submodule {path} is not checked out at its commit: {error}")])
        })
    })
}

fn update_one(
    task: &TaskContext<'_>,
    parent: &Superproject<'_>,
    submodule: &SubmoduleConfig,
    recorded: ObjectId,
) -> Result<Vec<String>> {
    let root = submodule.path.on_disk(&parent.folder.root);
    let checked_out = repository_at(&root)?;
    let git_dir = checked_out.clone().unwrap_or_else(|| module_dir(parent.folder, submodule));
    let linked = parent.linked.map(|linked| linked_copy(linked, submodule)).transpose()?.flatten();
    let commit = CommitId::from(recorded);

    let has_index = git_dir.join("index").exists();
    let module = has_index.then(|| task.git.other_without_files(&git_dir, task.call)).transpose()?;
    let head = module.as_ref().map(|module| module.resolve("HEAD", task.call)).transpose()?.flatten();

    if let Some(module) = module.as_ref().filter(|_| checked_out.is_none())
        && has_other_checkout(task, module)?
    {
        return Err(Error::invalid("it has been renamed, and its old folder holds other files or edits."));
    }
    if checked_out.is_none() || head.as_ref() != Some(&commit) {
        if let Some(module) = module.as_ref().filter(|_| checked_out.is_none())
            && !module.staged_changes(Some(commit.0), task.call)?.is_empty()
        {
            return Err(Error::invalid(
                "its git directory holds other work, so run `git submodule update` yourself.",
            ));
        }
        if checked_out.is_some() && has_index && !is_behind(task, parent, submodule, recorded, head.as_ref())?
        {
            return Ok(Vec::new());
        }
        // If borrowing fails, git fetches from the submodule's own remote.
        let borrow = |linked: &WorkTreeDirs| {
            Error::unless_broken(borrow_objects(task, &linked.git_dir, parent.folder, &git_dir, &commit))
        };
        let has_commit = linked.as_ref().map(borrow).transpose()?.flatten() == Some(true);
        let is_empty = !has_index && disk::list(&root, RepoPath::ROOT)?.is_empty();
        parent.git.update_submodule(submodule, SubmoduleUpdate { has_commit, is_empty }, task.call)?;
    }
    let Some(git_dir) = repository_at(&root)?.filter(|_| root.join(".gitmodules").exists()) else {
        return Ok(Vec::new());
    };
    let git = &task.git.other(&root, &git_dir, task.call)?;
    git.activate_submodules(task.call)?;
    let path = &parent.path.join(&submodule.path);
    let folder = &WorkTreeDirs { root, git_dir };
    update_all_in(
        task,
        &Superproject { git, folder, path, linked: linked.as_ref(), previous_head: head.as_ref() },
    )
}

/// Whether `module` has a checkout already. A second one would take it over, and git would miss the edits in the
/// first.
fn has_other_checkout(task: &TaskContext<'_>, module: &Repo) -> Result<bool> {
    let git_dir = &module.git_dir;
    let config = module.config(task.call)?;
    let Some(folder) = config.get("core.worktree") else { return Ok(false) };
    let found = repository_at(&path::resolve(&path::join(git_dir, folder)))?;
    Ok(found.is_some_and(|found| path::resolve(&found) == path::resolve(git_dir)))
}

/// Whether the pointer has moved, and the checkout has not.
fn is_behind(
    task: &TaskContext<'_>,
    parent: &Superproject<'_>,
    submodule: &SubmoduleConfig,
    recorded: ObjectId,
    head: Option<&CommitId>,
) -> Result<bool> {
    if parent.path.is_empty() {
        return Ok(drift::drift_of(task, &submodule.path, recorded, None)? == Some(Drift::Stale));
    }
    let Some(previous) = parent.previous_head else { return Ok(false) };
    let now = parent.git.resolve("HEAD", task.call)?;
    let changes = parent.git.commit_changes([Some(previous), now.as_ref()], task.call)?;
    let change = changes.iter().find(|change| change.path == submodule.path);
    Ok(change.is_some_and(|change| Some(&CommitId::from(change.before.id)) == head))
}

/// Gives `git_dir` the objects of the user's copy, which spares the network and has their unpushed commits.
/// Says whether `commit` is among them.
fn borrow_objects(
    task: &TaskContext<'_>,
    source: &Path,
    parent: &WorkTreeDirs,
    git_dir: &Path,
    commit: &CommitId,
) -> Result<bool> {
    let users = task.git.other_without_files(source, task.call)?;
    if users.config(task.call)?.is_partial_clone() {
        return Ok(false);
    }
    if !git_dir.exists() {
        let beside = parent.git_dir.join("gitkeel");
        fs::create_dir_all(&beside).during("create", &beside)?;
        let scratch = disk::Scratch::new(beside).directory()?;
        let incoming = scratch.path().join("module");
        users.copy_as_submodule(source, &incoming, task.call)?;
        let place = || {
            fs::create_dir_all(git_dir.parent().unwrap_or(git_dir))
                .and_then(|()| disk::rename(&incoming, git_dir))
        };
        place().during("create", git_dir)?;
    }
    if !users.has_commit(commit, task.call)? {
        return Ok(false);
    }
    task.git
        .other_without_files(git_dir, task.call)?
        .borrow_commit(git_dir, source, commit, task.call)
        .map(|()| true)
}

fn module_dir(parent: &WorkTreeDirs, submodule: &SubmoduleConfig) -> PathBuf {
    submodule.folder.on_disk(&parent.git_dir.join("modules"))
}

fn linked_copy(parent: &WorkTreeDirs, submodule: &SubmoduleConfig) -> Result<Option<WorkTreeDirs>> {
    let root = submodule.path.on_disk(&parent.root);
    let git_dir =
        repository_at(&root)?.or_else(|| Some(module_dir(parent, submodule)).filter(|dir| is_git_dir(dir)));
    Ok(git_dir.map(|git_dir| WorkTreeDirs { root, git_dir }))
}
