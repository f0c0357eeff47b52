//! Tells source from dependencies and build output, where a name or a count alone would skip it. Pure.

use super::types::{IndexLookup, UntrackedPath};
use crate::repo_path::RepoPath;

/// The one file that its name alone keeps out of a checkpoint.
pub const SECRETS_FILE: &[u8] = b".env";
/// The default names that people also give to folders of source.
const COMMON_NAMES: [&[u8]; 3] = [b"env", b"build", b"dist"];
/// What venv, virtualenv and conda put at the top of an environment.
const ENVIRONMENT_MARKS: [&[u8]; 3] = [b"pyvenv.cfg", b"conda-meta/", b"bin/activate"];
const SMALL_FOLDER_FILES: usize = 200;

/// Those of the sorted `untracked` that start with `prefix`.
fn starting_with<'a>(untracked: &'a [UntrackedPath], prefix: &RepoPath) -> &'a [UntrackedPath] {
    let rest = &untracked[untracked.partition_point(|file| *file.path < *prefix)..];
    &rest[..rest.partition_point(|file| file.path.starts_with(prefix))]
}

/// A directory counts as moved if most of its files have the names of tracked ones that are missing.
pub fn is_tracked_or_moved(
    directory: &RepoPath,
    untracked: &[UntrackedPath],
    tracked: &impl IndexLookup,
) -> bool {
    let files = starting_with(untracked, &directory.as_prefix());
    let moved = files.iter().filter(|file| tracked.misses_file_named(file.path.name()));
    tracked.holds_tracked_files(directory) || 2 * moved.count() > files.len()
}

/// Whether the directory is small, is no virtual environment, and has a name that source may have too.
pub fn only_has_common_name(directory: &RepoPath, untracked: &[UntrackedPath]) -> bool {
    let under = |rest| starting_with(untracked, &directory.join(rest));
    COMMON_NAMES.contains(&directory.name())
        && under(b"").len() < SMALL_FOLDER_FILES
        && ENVIRONMENT_MARKS.into_iter().all(|mark| under(mark).is_empty())
}
