//! The files of a git directory that are not reported as `other` changes: harmless ones, and those whose content is
//! compared elsewhere, such as refs and config.

use bstr::ByteSlice;

use crate::repo_path::RepoPath;

const NOISE: &[&str] = &[
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "EDIT_DESCRIPTION",
    "FETCH_HEAD",
    "MERGE_MSG",
    "MERGE_RR",
    "NOTES_EDITMSG",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "SQUASH_MSG",
    "TAG_EDITMSG",
    "fsmonitor--daemon",
    "fsmonitor--daemon.ipc",
    "gc.log",
    "gc.pid",
    "gitkeel",
    "info/refs",
    "lfs/cache",
    "lfs/logs",
    "lfs/objects",
    "lfs/tmp",
    "logs",
];
const NOISE_PREFIXES: &[&str] = &["gitkeel-scratch-", "sharedindex."];
const BY_VALUE: &[&str] = &["HEAD", "config.worktree", "index", "refs"];
const BY_VALUE_IF_SHARED: &[&str] = &["config", "hooks", "objects"];

/// `path` is relative to the common directory.
pub fn is_accounted_for(path: &RepoPath, is_directory: bool, uses_reftable: bool) -> bool {
    let in_worktree =
        path.strip_prefix(b"worktrees/").and_then(|rest| rest.split_once_str("/")).map(|(_, rest)| rest);
    let name = in_worktree.unwrap_or(path);
    let is_in = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
    is_in(NOISE)
        || is_in(BY_VALUE)
        || is_in(&[if uses_reftable { "reftable" } else { "packed-refs" }])
        || (in_worktree.is_none() && is_in(BY_VALUE_IF_SHARED))
        || NOISE_PREFIXES.iter().any(|prefix| name.starts_with_str(prefix))
        || (!is_directory && name.ends_with(b".lock"))
}

/// A ref that only keeps a checkpoint's commit from being collected.
pub fn is_pin(name: &[u8], value: &[u8]) -> bool {
    name.starts_with(b"refs/gitkeel/checkpoints/") && RepoPath::new(name).name() == value
}
