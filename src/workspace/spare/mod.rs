//! Spares: the checkouts of removed tasks, which the next tasks start from. Blocks.
//!
//! A spare holds only files that nobody has touched since gitkeel checked them out. Their stat proves that, so nothing
//! depends on what the task did to its index, and no file is read. Whatever else it finds is deleted.
//!
//! A spare is a numbered folder. Renaming one is atomic and never replaces another, which is all the locking there is.

mod baseline;
mod prune;

use std::fs;
use std::path::{Path, PathBuf};

use self::baseline::Baseline;
use self::prune::{Unwanted, prune};
use super::checkout::new_files::plan_versions;
use super::project::folder::Project;
use super::task::context::TaskContext;
use crate::call::Call;
use crate::disk::{self, ScratchFile};
use crate::engine::Engine;
use crate::error::{IoContext, Result};
use crate::git::{Blob, Index, IndexEntry, RawChange, Repo, Selection};
use crate::outcome::{StepResult, best_effort};
use crate::probe::PathState;
use crate::process::FolderUse;
use crate::repo_path::RepoPath;
use crate::write::{Transaction, WriteTurn};

pub const FOLDER: &str = "spares";
const FILES: &str = "files";

fn places(project: &Project) -> impl Iterator<Item = PathBuf> {
    let folder = project.dir.join(FOLDER);
    (0..project.spares).map(move |number| folder.join(number.to_string()))
}

/// Every spare that there is, with any that another process's larger limit has allowed.
fn existing(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.dir.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Makes the spare this call's own. Dropping the result deletes it.
fn claim(project: &Project, place: &Path) -> Result<Option<ScratchFile>> {
    let claimed = project.scratch.file().during("make a temporary directory in", &project.dir)?;
    Ok(disk::rename(place, claimed.path()).is_ok().then_some(claimed))
}

pub fn delete_surplus(project: &Project) -> Result<()> {
    let number_of = |place: &PathBuf| place.file_name()?.to_str()?.parse::<usize>().ok();
    let mut surplus = existing(project).into_iter().filter(|place| number_of(place) >= Some(project.spares));
    surplus.try_for_each(|place| claim(project, &place).map(drop))
}

/// Notes what has just been checked out through `git`, so that it can become a spare. Failing only rules that out.
pub fn note_checkout(task: &TaskContext<'_>, git: &Repo) {
    if task.project.spares > 0 {
        let _ = Baseline::record(&Engine::new(git.clone()), task.call);
    }
}

/// Makes a spare of `files`, a task's folder that is in the trash. If that fails, what is left of it stays there.
pub fn keep(task: &TaskContext<'_>, files: &Path, git_dir: &Path) -> Result<()> {
    let TaskContext { project, .. } = *task;
    if places(project).all(|place| place.exists()) {
        return Ok(());
    }
    let Some(baseline) = Baseline::load(&baseline::folder_in(git_dir), &task.git) else { return Ok(()) };
    let spare = project.scratch.directory()?;
    let untouched = prune(files, &baseline, &Unwanted::nothing(), spare.path(), &task.call.unstoppable())?;
    if !is_most(untouched.iter().filter(|is_kept| **is_kept).count(), &baseline.index) {
        return Ok(());
    }
    let store = || {
        baseline::move_files(&baseline::folder_in(git_dir), spare.path())?;
        disk::rename(files, spare.path().join(FILES))?;
        fs::create_dir_all(project.dir.join(FOLDER))
    };
    store().during("make a spare in", &project.dir)?;
    // Other removals may have taken places meanwhile. If none is left, this spare is dropped.
    places(project).any(|place| !place.exists() && disk::rename(spare.path(), place).is_ok());
    Ok(())
}

/// With less than half of its files to reuse, a spare is slower than a new checkout.
fn is_most(files: usize, index: &Index) -> bool {
    files > 0 && 2 * files >= index.all().len()
}

/// Fills the folder `incoming`, which holds only its `.git`, and the worktree's index from a spare. If there is none
/// that can be used, it gives false, and both are as they were.
pub fn check_out(task: &TaskContext<'_>, incoming: &Path) -> Result<bool> {
    let TaskContext { project, call, .. } = *task;
    let mut found = existing(project).into_iter().filter(|_| project.spares > 0);
    let Some(spare) = found.find_map(|place| claim(project, &place).transpose()).transpose()? else {
        return Ok(false);
    };
    let files = spare.path().join(FILES);
    let git = task.git.over(&files);
    if best_effort(try_reuse(task, &git, spare.path(), incoming), call)? != Some(true) {
        // The index, and any journal, were the spare's.
        let _ = fs::remove_dir_all(git.git_dir.join(crate::write::HOME));
        disk::if_present(disk::remove_file(&git.index_file)).during("remove", &git.index_file)?;
        return Ok(false);
    }
    fs::remove_dir_all(incoming).and_then(|()| disk::rename(&files, incoming)).during("create", incoming)?;
    Ok(true)
}

/// Moves the spare to HEAD. False if the settings or the top attributes have changed, if a process uses it, or if
/// most of it is out of date.
///
/// `git` has the spare's files as its work tree. `fresh` is a folder as a new checkout makes it.
fn try_reuse(task: &TaskContext<'_>, git: &Repo, spare: &Path, fresh: &Path) -> StepResult<bool> {
    let call = task.call;
    let Some(baseline) = Baseline::load(spare, git) else { return Ok(false) };
    fs::copy(spare.join(baseline::INDEX), &git.index_file).during("write", &git.index_file)?;
    let engine = Engine::new(git.clone());
    if !baseline.has_settings_of(&engine, call)? {
        return Ok(false);
    }
    let index = &baseline.index;
    let mut changes: Vec<_> = engine.staged_changes(call)?.1.into_iter().map(to_head).collect();
    let outdated = Selection::exactly(changes.iter().map(|change| reach_of(&change.path).into()));
    if !is_most(index.all().len().saturating_sub(changes.len()), index) || outdated.names(RepoPath::ROOT) {
        return Ok(false);
    }
    let FolderUse { is_in_use: false, watched_inodes } = FolderUse::of(&git.root) else { return Ok(false) };
    let untouched = prune(&git.root, &baseline, &Unwanted { outdated, watched_inodes }, fresh, call)?;
    if !is_most(untouched.iter().filter(|is_kept| **is_kept).count(), index) {
        return Ok(false);
    }
    let has_moved = !changes.is_empty();
    let changing = Selection::exactly(changes.iter().map(|change| change.path.clone()));
    let missing = index
        .entries(index.all())
        .zip(untouched)
        .filter(|(entry, is_kept)| !is_kept && !changing.names(entry.path));
    changes.extend(missing.map(|(entry, _)| rewriting(entry.path, entry.blob())));
    changes.sort_by(|left, right| left.path.cmp(&right.path));

    // A filter finds its repository through this file.
    fs::copy(fresh.join(".git"), git.root.join(".git")).during("write to", &git.root)?;
    if !write_changes(&engine, index, changes, call)? {
        return Ok(false);
    }
    if has_moved {
        // This completes the index's cache-tree, by which every status finds quickly that nothing is staged.
        git.write_tree(call)?;
    }
    Ok(true)
}

/// Writes the files that the spare lacks. False if they might not come out as in a new checkout.
fn write_changes(
    engine: &Engine,
    index: &Index,
    mut changes: Vec<RawChange>,
    call: &Call,
) -> StepResult<bool> {
    let git = &*engine.repo;
    // A filter can be a tracked script, or read tracked files, so its own files go last.
    let mut filtered = Vec::new();
    if git.config(call)?.has_custom_filter() {
        if changes.iter().any(|change| reach_of(&change.path) != &*change.path) {
            return Ok(false);
        }
        let mut attributes =
            engine.attributes_of(changes.iter().map(|change| &change.path), call)?.into_iter();
        let is_filtered = |change: &mut RawChange| {
            attributes.next().is_some_and(|it| it.may_be_filtered) && change.after.mode.is_file()
        };
        filtered.extend(changes.extract_if(.., is_filtered));
    }
    let has_changes = !changes.is_empty() || !filtered.is_empty();
    for batch in [changes, filtered].into_iter().filter(|batch| !batch.is_empty()) {
        let mut transaction = Transaction::begin(git, WriteTurn::take_blocking(git, call)?, call)?;
        plan_versions(engine, &mut transaction, index, batch, std::iter::repeat(PathState::Absent), call)?;
        transaction.run(call)?;
    }
    // An index edit drops the size of a converted file from the same second, which git's plumbing then calls changed.
    let lacks_size = |entry: IndexEntry<'_>| {
        entry.mode().is_file() && entry.stat().size == 0 && !entry.id().is_empty_blob()
    };
    if has_changes && git.whole_index(call).map(|index| index.entries(index.all()).any(lacks_size))? {
        git.refresh_index(call)?;
    }
    Ok(true)
}

fn to_head(staged: RawChange) -> RawChange {
    RawChange { before: staged.after, after: staged.before, ..staged }
}

fn rewriting(path: &RepoPath, blob: Blob) -> RawChange {
    RawChange { letter: b'M', path: path.into(), before: blob, after: blob, origin: None }
}

/// The files that may come out differently once the one at `path` has changed.
fn reach_of(path: &RepoPath) -> &RepoPath {
    if path.name().eq_ignore_ascii_case(b".gitattributes") { path.parent() } else { path }
}
