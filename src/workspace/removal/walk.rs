//! Lists what is in one repository of a task. Git skips what it ignores, a directory that it cannot list, and whatever
//! lies in a submodule or a `.git`.

use std::path::Path;

use crate::disk::{self, FileKind};
use crate::error::{Error, IoContext, Result};
use crate::git::{is_git_dir, repository_at};
use crate::ignore::GitRules;
use crate::local::{LocalFiles, holds_only_installed_files};
use crate::probe::Probe;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::workspace::task::context::TaskContext;
use crate::workspace::worktree::status::IndexCopy;

/// Paths are from the repository's folder.
#[derive(Default)]
pub struct WalkedFiles {
    /// The files that are neither ignored nor local.
    pub files: Vec<RepoPathBuf>,
    /// Each folder that is a submodule or has a `.git`, and is not ignored. A submodule has true.
    pub nested: Vec<(RepoPathBuf, bool)>,
    pub ignored: Vec<IgnoredRepository>,
    /// The secret files and dependency folders that git does not ignore.
    pub local: Vec<RepoPathBuf>,
    /// The secret files, ignored or not, whose content is nowhere else.
    pub unsaved_secrets: Vec<RepoPathBuf>,
    /// Why some directory could not be listed.
    pub unlisted: Option<Error>,
}

pub struct IgnoredRepository {
    pub path: RepoPathBuf,
    pub is_bare: bool,
    /// Whether it lies in a dependency folder.
    pub is_installed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Region {
    Source,
    Ignored,
    Installed,
}

/// `folder` is the repository's path in the task.
pub fn walk_files(
    task: &TaskContext<'_>,
    folder: &RepoPath,
    index: &IndexCopy,
    rules: &GitRules,
) -> Result<WalkedFiles> {
    let (root, tracked) = (&index.git.root, &index.original);
    let mut local = LocalFiles::new(&index.git, tracked)?;
    let mut walk = WalkedFiles::default();
    let mut pending = vec![(RepoPathBuf::default(), Region::Source)];
    while let Some((directory, region)) = pending.pop() {
        task.call.check()?;
        let is_own = region == Region::Source || tracked.tracks(&directory, false);
        // An ignored directory that cannot be listed cannot be deleted either.
        let unlisted = if is_own { &mut walk.unlisted } else { &mut None };
        let Some(entries) = list(root, &directory, unlisted)? else { continue };
        let has = |name: &[u8]| !directory.is_empty() && entries.iter().any(|(path, _)| path.name() == name);
        let is_submodule = tracked.is_submodule(&directory);
        if is_own && (is_submodule || has(b".git")) {
            walk.nested.push((directory, is_submodule));
            continue;
        }
        let dir = directory.on_disk(root);
        let is_bare = !is_own && region != Region::Installed && has(b"HEAD") && is_git_dir(&dir);
        if is_bare || (has(b".git") && (repository_at(&dir)?.is_some() || dir.join(".git/objects").is_dir()))
        {
            walk.ignored.push(IgnoredRepository {
                path: directory,
                is_bare,
                is_installed: region == Region::Installed,
            });
            continue;
        }
        for (path, kind) in entries.into_iter().filter(|(path, _)| path.name() != b".git") {
            let is_directory = kind.is_directory();
            let is_tracked = is_own && tracked.tracks(&path, false);
            let is_ignored = region != Region::Source || rules.excludes(&path, is_directory);
            let is_installed =
                region == Region::Installed || (!is_tracked && is_installed(&mut local, root, &path, kind));
            let is_secret = !is_tracked && !is_installed && !is_directory && local.is_secret(&path);
            if (is_installed || is_secret) && !is_ignored {
                walk.local.push(path.clone());
            }
            if is_directory {
                let outside_source = if is_installed { Region::Installed } else { Region::Ignored };
                pending
                    .push((path, if is_installed || is_ignored { outside_source } else { Region::Source }));
            } else if is_secret {
                if kind == FileKind::File && !is_saved_elsewhere(task, (folder, &path), index, &local)? {
                    walk.unsaved_secrets.push(path);
                }
            } else if is_tracked || !(is_ignored || is_installed) {
                walk.files.push(path);
            }
        }
    }
    Ok(walk)
}

/// Whether the path is a dependency folder, or a link to one, that installing brings back whole.
fn is_installed(local: &mut LocalFiles<'_>, root: &Path, path: &RepoPath, kind: FileKind) -> bool {
    let listed = path.with_slash_if(kind.is_directory());
    local.dependency_folder(&listed) == Some(&listed) && holds_only_installed_files(root, path)
}

/// Whether a secret file is empty, is as it was copied, or has the content of the user's own or of a tracked file.
fn is_saved_elsewhere(
    task: &TaskContext<'_>,
    (folder, path): (&RepoPath, &RepoPath),
    index: &IndexCopy,
    local: &LocalFiles<'_>,
) -> Result<bool> {
    let content_in = |root: &Path, path: &RepoPath| {
        Ok::<_, Error>(
            Probe::new(&index.git.over(root), None, task.call)?.look(path, u64::MAX)?.state.content(),
        )
    };
    let Some(content) = content_in(&index.git.root, path)? else { return Ok(false) };
    let is_tracked = || index.original.entries(index.original.all()).any(|entry| entry.id() == content.0);
    if content.0.is_empty_blob() || local.copies.0.get(path) == Some(&content) || is_tracked() {
        return Ok(true);
    }
    let Some(linked) = task.project.linked.as_ref().filter(|linked| linked.root.is_dir()) else {
        return Ok(false);
    };
    Ok(content_in(&linked.root, &folder.join(path))? == Some(content))
}

/// A directory's entries. `None` if it is gone, or if it cannot be listed and searched, which is noted in
/// `unlisted`.
pub fn list(
    root: &Path,
    directory: &RepoPath,
    unlisted: &mut Option<Error>,
) -> Result<Option<Vec<(RepoPathBuf, disk::FileKind)>>> {
    let on_disk = directory.on_disk(root);
    match disk::if_present(on_disk.join(".").metadata().and_then(|_| disk::entries(root, directory))) {
        Err(cause) if !disk::is_system_failure(&cause) => {
            *unlisted = Some(Error::io("list", &on_disk, &cause));
            Ok(None)
        }
        listed => listed.during("list", &on_disk),
    }
}
