//! Copies ignored files, such as `.env`, from the user's folder into a new task.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::status;
use crate::disk::{self, Cursor, permissions};
use crate::error::{IoContext, Result};
use crate::local::{Copies, has_record_of_copies, is_dependency_name};
use crate::probe::Probe;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::status::Selection;
use crate::text::Text;
use crate::workspace::project::folder::WorkTreeDirs;
use crate::workspace::task::context::TaskContext;

const INCLUDE_FILE: &str = ".worktreeinclude";
const SHOWN_FAILURES: usize = 10;

/// Gives a warning for each file that was not copied. `patterns` default to the folder's `.worktreeinclude`.
pub fn copy_ignored_files(task: &TaskContext<'_>, patterns: Option<&[Text]>) -> Result<Vec<String>> {
    let Some(linked) = &task.project.linked else {
        let is_asked = patterns.is_some_and(|patterns| !patterns.is_empty());
        return Ok(Vec::from_iter(
            is_asked.then(|| "warning: the project has no linked folder to copy from".into()),
        ));
    };
    let mut files = files_to_copy(task, linked, patterns)?;
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let rules = status::shared_engine(&task.git, task.call)?.ignore_rules(task.call)?;
    let index = task.git.whole_index(task.call)?;
    let staging = task.project.scratch.directory()?;
    files.retain(|path| {
        index.get(path).is_none() && !path.ancestors().any(|directory| index.is_submodule(directory))
    });
    // The record comes first, so that no crash leaves a copy which a commit could take.
    record(task, linked, files.iter().filter(|path| rules.ignores(path, false)))?;
    let copied = Selection::exactly(files.iter().cloned());
    let mut failures = Vec::new();
    for path in files {
        task.call.check()?;
        // A file that the task does not ignore would end up in its next commit.
        let outcome = if rules.ignores(&path, false) {
            copy([&linked.root, &task.dir()], &path, &copied, staging.path())
        } else {
            Err(io::Error::other("the task's branch does not ignore it"))
        };
        failures.extend(outcome.err().map(|cause| format!("warning: {path} was not copied: {cause}")));
    }
    let more = failures.len().saturating_sub(SHOWN_FAILURES);
    failures.truncate(SHOWN_FAILURES);
    failures.extend((more > 0).then(|| format!("warning: {more} more files were not copied")));
    Ok(failures)
}

/// Gives a task that has no record of its copies the one that its start would write now.
pub fn record_earlier_copies(task: &TaskContext<'_>, patterns: Option<&[Text]>) -> Result<()> {
    let Some(linked) = &task.project.linked else { return Ok(()) };
    if has_record_of_copies(&task.git_dir()?) {
        return Ok(());
    }
    let mut files = files_to_copy(task, linked, patterns)?;
    files.retain(|path| path.on_disk(&task.dir()).symlink_metadata().is_ok());
    if files.is_empty() { Ok(()) } else { record(task, linked, files.iter()) }
}

/// Notes what each file is given. Those in a dependency folder stay local anyway, and can be very many.
fn record<'p>(
    task: &TaskContext<'_>,
    linked: &WorkTreeDirs,
    files: impl Iterator<Item = &'p RepoPathBuf>,
) -> Result<()> {
    let users = task.git.over(&linked.root);
    let mut probe = Probe::new(&users, None, task.call)?;
    let mut copies = Copies::default();
    for path in files.filter(|path| !path.ancestors().any(|directory| is_dependency_name(directory.name()))) {
        copies.0.extend(probe.look(path, u64::MAX)?.state.content().map(|id| (path.clone(), id)));
    }
    copies.save(&task.git_dir()?)
}

fn files_to_copy(
    task: &TaskContext<'_>,
    linked: &WorkTreeDirs,
    patterns: Option<&[Text]>,
) -> Result<Vec<RepoPathBuf>> {
    let scratch = task.project.scratch.directory()?;
    let list = match patterns {
        Some([]) => return Ok(Vec::new()),
        Some(patterns) => {
            let list = scratch.path().join("patterns");
            fs::write(&list, patterns.join(&b'\n')).during("write", &list).map(|()| list)?
        }
        None => linked.root.join(INCLUDE_FILE),
    };
    if !list.is_file() {
        return Ok(Vec::new());
    }
    let git = task.project.git.at_worktree(&linked.root, &linked.git_dir);
    let mut files = git.untracked_files_matching(&list, task.call)?;
    let rules = status::shared_engine(&git, task.call)?.ignore_rules(task.call)?;
    let is_own = |path: &RepoPathBuf| path.on_disk(&linked.root).starts_with(&task.project.dir);
    files.retain(|path| !path.ends_with(b"/") && rules.ignores(path, false) && !is_own(path));
    Ok(files)
}

/// Copies one file by way of `staging`, so that it arrives whole. It replaces no file, and follows no symlink in the
/// task.
fn copy([from, to]: [&Path; 2], path: &RepoPath, copied: &Selection, staging: &Path) -> io::Result<()> {
    let mut cursor = Cursor::new(to)?;
    for directory in path.ancestors().skip(1) {
        let (parent, name) = cursor.locate(directory)?;
        if disk::if_present(parent.symlink_metadata(&name))?.is_none() {
            let mode = disk::Stat::of(&directory.on_disk(from))?.permissions;
            parent.create_dir(&name)?;
            permissions::set_mode(parent, &name, mode | permissions::PRIVATE_DIRECTORY)?;
        }
    }
    let (parent, name) = cursor.locate(path)?;
    if disk::if_present(parent.symlink_metadata(&name))?.is_some() {
        return Ok(());
    }
    let source = path.on_disk(from);
    let incoming = Path::new("incoming");
    let folder = disk::open_dir(staging)?;
    disk::if_present(folder.remove_file(incoming))?;
    if source.symlink_metadata()?.is_symlink() {
        disk::symlink(&link_target([from, to], path, copied)?, || source.is_dir(), &folder, incoming)?;
    } else {
        fs::copy(&source, staging.join(incoming))?;
    }
    disk::rename_to_new((&folder, incoming), (parent, &name))
}

/// A relative target stays as it is if the task has, or is getting, that file. Otherwise it must name the user's own.
fn link_target([from, to]: [&Path; 2], link: &RepoPath, copied: &Selection) -> io::Result<PathBuf> {
    let target = link.on_disk(from).read_link()?;
    let inside = repo_path::normalize(&link.parent().to_path_buf().join(&target));
    let is_in_task = inside.is_some_and(|path| copied.touches(&path) || path.on_disk(to).exists());
    Ok(if is_in_task { target } else { link.parent().on_disk(from).join(target) })
}
