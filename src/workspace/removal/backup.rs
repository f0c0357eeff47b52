//! Saves all the work that an inspection has found in a task as one commit, before the task is removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::backup_lfs::commit_backup;
use super::inspect::{Inspection, UnpublishedRepository};
use crate::call::Call;
use crate::disk::{self, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Blob, CommitId, IndexEdit, Mode, RefName, Repo, explain_lock, read_small};
use crate::path;
use crate::redact::redact;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::status::Selection;
use crate::text::Text;
use crate::workspace::task::context::TaskContext;

/// Files to be stored as they are: each one's path in the backup, and where it is now.
type Files = BTreeMap<RepoPathBuf, PathBuf>;

/// Commits the worktree's files, and gives the ref that keeps the commit. Its parents are the branch, HEAD, what was
/// staged, and the commits of nested repositories. `leftovers` is where the private files are to go.
pub fn back_up(task: &TaskContext<'_>, inspection: Inspection, leftovers: Option<&Path>) -> Result<RefName> {
    let Inspection { index, private_commits, nested_work, local, .. } = inspection;
    if let Some(error) = nested_work.unlisted {
        let message = format!("{} It cannot be backed up: move it away or delete it first.", error.message);
        return Err(Error { message, ..error });
    }
    let git = &index.git;
    let has_conflicts = index.original.has_conflicts();
    // An index with conflicts has no tree, and the files then hold both sides.
    let staged = (!has_conflicts).then(|| git.write_tree(task.call)).transpose()?;

    let dir = task.dir();
    let mut files: Files = nested_work.files.iter().map(|file| (file.clone(), file.on_disk(&dir))).collect();
    let mut message = format!("Backup of {}\n", task.record.branch);
    message
        .extend(leftovers.map(|place| {
            format!("\nIts secret files and ignored repositories are in {}", Text::from(place))
        }));
    let mut nested_commits = Vec::new();
    // A commit cannot hold an empty folder, and git only recognises a copied repository that has a `refs` folder.
    let made = task.project.scratch.directory()?;
    let placeholder = made.path().join("empty");
    fs::write(&placeholder, "").during("write", &placeholder)?;
    for (number, repository) in nested_work.repositories.iter().enumerate() {
        let name = name_in_backup(task, &repository.git_dir)?;
        if let Some(tips) = fetch_tips(task, repository)? {
            message.extend(tips.iter().map(|tip| format!("\n{tip} is from {name}")));
            nested_commits.extend(tips);
        } else {
            let copied = disk::files_under(&repository.git_dir, RepoPath::ROOT, task.call)?;
            files.insert(name.join(b"refs/.keep"), placeholder.clone());
            files.extend(copied.iter().map(|file| (name.join(file), file.on_disk(&repository.git_dir))));
            if let Some(config) = read_small(&repository.git_dir.join("config"))? {
                let redacted = made.path().join(number.to_string());
                let is_harmless = |line: &&[u8]| !line.to_ascii_lowercase().contains_str("extraheader");
                let config = config.lines_with_terminator().filter(is_harmless).collect::<Vec<_>>().concat();
                fs::write(&redacted, redact(&config)).during("write", &redacted)?;
                files.insert(name.join(b"config"), redacted);
            }
        }
    }
    add_own_files(task, git, &[&nested_work.folders[..], &local].concat())?;
    add_nested_files(task, git, files, &nested_work.folders)?;
    let tree = git.write_tree(task.call)?;

    let mut parents: Vec<_> = [task.tip()?, task.resolve("HEAD")?].into_iter().flatten().collect();
    if let Some(staged) = staged.filter(|staged| *staged != tree) {
        parents.push(task.git.bookkeeping_commit(&staged, &[], "What was staged", task.call)?);
    }
    for commit in &private_commits {
        parents.extend(task.git.stored_commit(commit, task.call)?);
    }
    parents.extend(nested_commits);
    let mut seen = BTreeSet::new();
    let parents: Vec<_> = parents.iter().filter(|parent| seen.insert(*parent)).collect();
    keep_commit(task, &commit_backup(task, &tree, &parents, &message)?)
}

/// Keeps the branch of a task that has no worktree.
pub fn back_up_branch(task: &TaskContext<'_>, tip: &CommitId) -> Result<RefName> {
    let message = format!("Backup of {}\n", task.record.branch);
    keep_commit(task, &commit_backup(task, &task.tree_of(tip)?, &[tip], &message)?)
}

fn keep_commit(task: &TaskContext<'_>, commit: &CommitId) -> Result<RefName> {
    keep_under(&task.record.key, &task.git, commit, task.call)
}

pub fn prefix_of(key: &str) -> String {
    format!("refs/gitkeel/backups/{key}/")
}

/// Gives `commit` a ref among the backups of `key`, so that git never prunes it.
pub fn keep_under(key: &str, git: &Repo, commit: &CommitId, call: &Call) -> Result<RefName> {
    let name = RefName::new(format!("{}{}", prefix_of(key), commit.0.to_hex_with_len(12)));
    git.set_ref(&name, commit, call).map_err(|failure| explain_lock(failure, &git.common_dir, &name))?;
    Ok(name)
}

/// A git directory's path from the worktree's root. The worktree's own git directory counts as `.git`.
fn name_in_backup(task: &TaskContext<'_>, git_dir: &Path) -> Result<RepoPathBuf> {
    let git_dir = path::resolve(git_dir);
    let name = match git_dir.strip_prefix(task.git_dir()?) {
        Ok(rest) => Some(Path::new(".git").join(rest)),
        Err(_) => git_dir.strip_prefix(path::resolve(&task.dir())).ok().map(Path::to_owned),
    };
    let outside = || Error::new(Code::Internal, "A repository to back up lies outside the worktree.");
    name.and_then(|name| repo_path::normalize(&name)).ok_or_else(outside)
}

/// Fetches a nested repository's commits into the task's repository, and gives their tips. `None` if git cannot fetch
/// them, or if they would lack history or LFS content.
fn fetch_tips(
    task: &TaskContext<'_>,
    UnpublishedRepository { git_dir, tips }: &UnpublishedRepository,
) -> Result<Option<Vec<CommitId>>> {
    let is_partial = git_dir.join("shallow").exists() || git_dir.join("lfs/objects").exists();
    let Some(tips) = tips.as_ref().filter(|_| !is_partial) else { return Ok(None) };
    if !task.git.fetch_commits(git_dir, tips, task.call)? {
        return Ok(None);
    }
    task.git.independent_commits(tips, task.call)
}

/// Stages the files of the worktree's own repository, but for those at `left_out`.
fn add_own_files(task: &TaskContext<'_>, git: &Repo, left_out: &[RepoPathBuf]) -> Result<()> {
    let folders = Selection::exactly(left_out.iter().cloned());
    let is_outermost = |folder: &&RepoPathBuf| !folders.contains(folder.parent());
    let excluded: Vec<_> = left_out.iter().filter(is_outermost).cloned().collect();
    git.add_all(&excluded, task.call)
}

/// Stages the files of nested repositories in place of their pointers. Git refuses the name `.git`, so it becomes
/// `_.git`.
fn add_nested_files(task: &TaskContext<'_>, git: &Repo, files: Files, folders: &[RepoPathBuf]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let before = git.whole_index(task.call)?;
    let paths =
        || before.entries(before.all()).map(|entry| entry.path).chain(files.keys().map(|path| &**path));
    let mut new_name = b"_.git".to_vec();
    while paths().any(|path| path.split_str("/").any(|name| name == new_name)) {
        new_name.insert(0, b'_');
    }
    let rename = |path: &RepoPathBuf| -> RepoPathBuf {
        let names = path.split_str("/").map(|name| if name == b".git" { &new_name } else { name });
        bstr::join("/", names).into()
    };
    let targets = task.project.scratch.directory()?;
    let mut stored = Vec::new();
    let mut sources = Vec::new();
    for (number, (path, file)) in files.into_iter().enumerate() {
        if let Some((mode, source)) = source_of(file, &targets.path().join(number.to_string()))? {
            stored.push((rename(&path), mode));
            sources.push(source);
        }
    }
    let ids = git.store_files(&sources, task.call)?;
    let entries = stored.iter().zip(ids).map(|((path, mode), id)| (path, Some(Blob { mode: *mode, id })));
    let changes = folders.iter().map(|folder| (folder, None)).chain(entries);
    let edit = IndexEdit::of(changes.map(|(path, blob)| (path.clone(), before.change_to(path, blob))));
    match git.edit_private_index(edit, task.call)?.pop() {
        Some((path, _)) => {
            Err(Error::new(Code::GitFailed, format!("Git cannot back up {path}. Move it away first."))
                .at(path))
        }
        None => Ok(()),
    }
}

/// A file's mode in git, and a file to read its content from. A symlink's target is written to `temporary` for that. `None`
/// for a socket or the like.
fn source_of(file: PathBuf, temporary: &Path) -> Result<Option<(Mode, PathBuf)>> {
    let metadata = file.symlink_metadata().during("back up", &file)?;
    if metadata.is_symlink() {
        let target = file.read_link().during("back up", &file)?;
        fs::write(temporary, &*Text::from(target.as_path())).during("write", temporary)?;
        return Ok(Some((Mode::SYMLINK, temporary.to_owned())));
    }
    let is_file = metadata.is_file();
    let mode = Mode::of_file(permissions::mode(&cap_std::fs::Metadata::from_just_metadata(metadata)));
    Ok(is_file.then_some((mode, file)))
}
