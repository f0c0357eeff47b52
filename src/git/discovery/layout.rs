//! Where a repository's directories are, going by its own files and without asking git. Everything here blocks.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cap_fs_ext::MetadataExt;

use crate::error::{IoContext, Result};
use crate::repo_path::RepoPath;
use crate::{disk, path};

/// Where the `.git` in `dir` leads: to itself, or to the directory that it names.
pub fn git_dir_at(dir: &Path) -> Result<Option<PathBuf>> {
    let dot_git = dir.join(".git");
    if dot_git.is_dir() { Ok(Some(dot_git)) } else { follow_pointer(dir, ".git", "gitdir: ") }
}

/// The real path of the first directory from `dir` upwards that has a `.git`. `None` if git's search may end before
/// that one: at another file system, or in what may be a git directory itself.
pub fn nearest_root(dir: &Path) -> Option<PathBuf> {
    let dir = path::real(dir).ok()?;
    let device = |dir: &Path| Some(disk::open_dir(dir).ok()?.dir_metadata().ok()?.dev());
    for candidate in dir.ancestors() {
        let has =
            |name| disk::if_present(candidate.join(name).symlink_metadata()).ok().map(|it| it.is_some());
        if candidate != dir && device(candidate)? != device(&dir)? {
            return None;
        }
        if has(".git")? {
            return Some(candidate.to_owned());
        }
        if has("HEAD")? {
            return None;
        }
    }
    None
}

/// The files that decide whether `root` is the top of a repository with these directories. Each path that ends in "/."
/// matters only for being there.
pub fn layout_files(root: &Path, git_dir: &Path, common_dir: &Path) -> [PathBuf; 5] {
    [
        root.join(".git/."),
        git_dir.join("HEAD"),
        git_dir.join("commondir"),
        common_dir.join("objects/."),
        common_dir.join("refs/."),
    ]
}

/// Where a file such as `commondir` leads. It holds `prefix` and a path, which may be relative to `dir`.
pub fn follow_pointer(dir: &Path, name: &str, prefix: &str) -> Result<Option<PathBuf>> {
    let Some(line) = read_small(&dir.join(name))? else { return Ok(None) };
    let target = line.trim_end_with(|end| end == '\n' || end == '\r').strip_prefix(prefix.as_bytes());
    Ok(target.map(|target| path::join(dir, target)))
}

/// The git directory, if git would take `dir` for the top of a repository.
pub fn repository_at(dir: &Path) -> Result<Option<PathBuf>> {
    let Some(git_dir) = git_dir_at(dir)? else { return Ok(None) };
    let is_valid = is_valid_head(&git_dir.join("HEAD"))? && has_stores(&common_dir_of(&git_dir)?);
    Ok(is_valid.then_some(git_dir))
}

pub fn common_dir_of(git_dir: &Path) -> Result<PathBuf> {
    Ok(follow_pointer(git_dir, "commondir", "")?.unwrap_or_else(|| git_dir.to_owned()))
}

/// The git directory of each linked worktree.
pub fn linked_git_dirs(common_dir: &Path) -> Result<Vec<PathBuf>> {
    let names = disk::list(common_dir, RepoPath::new(b"worktrees"))?;
    Ok(names.iter().map(|(name, _)| name.on_disk(common_dir)).collect())
}

/// The folder that a linked worktree's git directory belongs to.
pub fn linked_root(git_dir: &Path) -> Result<Option<PathBuf>> {
    Ok(follow_pointer(git_dir, "gitdir", "")?.and_then(|pointer| pointer.parent().map(path::resolve)))
}

/// One of git's files of a line or two. `None` if git could not read it either.
pub fn read_small(file: &Path) -> Result<Option<Vec<u8>>> {
    disk::if_reachable(disk::read_start(file, 1 << 20)).during("read", file)
}

fn is_valid_head(file: &Path) -> Result<bool> {
    if let Ok(target) = file.read_link() {
        return Ok(target.as_os_str().as_encoded_bytes().starts_with(b"refs/"));
    }
    let head = read_small(file)?.unwrap_or_default();
    Ok(match head.strip_prefix(b"ref:") {
        Some(name) => name.trim_ascii_start().starts_with(b"refs/"),
        None => head.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit)),
    })
}

/// Whether `dir` has the shape of a git directory, such as a bare repository.
pub fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").symlink_metadata().is_ok() && (dir.join("commondir").exists() || has_stores(dir))
}

/// Git requires permission to search both directories, and looking up "." in each tests that.
pub(in crate::git) fn has_stores(common_dir: &Path) -> bool {
    ["objects/.", "refs/."].iter().all(|name| common_dir.join(name).is_dir())
}

/// Whether the `.git` in `root` is `git_dir`, or names it. Another worktree may have taken the folder's place.
pub(in crate::git) fn leads_to(root: &Path, git_dir: &Path) -> Result<bool> {
    let is_the_same =
        |found: &Path| path::real(found).is_ok_and(|real| path::real(git_dir).ok() == Some(real));
    Ok(git_dir_at(root)?.is_some_and(|found| found == git_dir || is_the_same(&found)))
}
