//! A dependency folder is known by what it is, never by a name that source can have. Blocks.

use std::path::Path;

use crate::disk;
use crate::repo_path::RepoPath;

const NAMES: [&[u8]; 5] =
    [b".pnpm-store", b"__pycache__", b"bower_components", b"jspm_packages", b"node_modules"];
/// What a tool puts in a folder that it can fill again.
const CACHE_MARK: &str = "CACHEDIR.TAG";
/// What venv, virtualenv and conda put at the top of an environment.
const ENVIRONMENT_MARKS: [&str; 2] = ["conda-meta", "pyvenv.cfg"];
/// All else that they put there.
const IN_AN_ENVIRONMENT: [&str; 14] = [
    ".gitignore",
    ".lock",
    "bin",
    "compiler_compat",
    "etc",
    "include",
    "lib",
    "lib64",
    "libexec",
    "man",
    "sbin",
    "scripts",
    "share",
    "ssl",
];

pub fn is_dependency_name(name: &[u8]) -> bool {
    NAMES.contains(&name)
}

pub fn is_dependency_folder(root: &Path, directory: &RepoPath) -> bool {
    is_dependency_folder_with(directory, |mark| directory.on_disk(root).join(mark).symlink_metadata().is_ok())
}

/// As `is_dependency_folder`, for a folder whose listing is at hand. `has` says whether it holds a name.
pub fn is_dependency_folder_with(directory: &RepoPath, has: impl Fn(&str) -> bool) -> bool {
    is_dependency_name(directory.name()) || has(CACHE_MARK) || ENVIRONMENT_MARKS.into_iter().any(has)
}

/// False for a dependency folder that may hold source too, as after `python -m venv .` in a package's own folder.
pub fn holds_only_installed_files(root: &Path, directory: &RepoPath) -> bool {
    if is_dependency_name(directory.name()) {
        return true;
    }
    let Ok(entries) = disk::entries(root, directory) else { return false };
    let names = || entries.iter().map(|(path, _)| path.name());
    let is_among =
        |known: &[&str], name: &[u8]| known.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(name));
    !names().any(|name| is_among(&ENVIRONMENT_MARKS, name))
        || names().all(|name| {
            let usual = [&ENVIRONMENT_MARKS[..], &IN_AN_ENVIRONMENT, &[CACHE_MARK]];
            usual.iter().any(|it| is_among(it, name)) || name.ends_with(b"-linux-gnu")
        })
}
