//! Combines two changes to one file, for a commit that holds only some of its edits.

use crate::apply::FileContent;
use crate::call::Call;
use crate::diff::{self, Touching};
use crate::error::Result;
use crate::git::{Blob, Repo};
use crate::repo_path::RepoPath;

/// The file with the changes that `ours` and `theirs` have each made to `base`. `None` if there is no such file.
pub(super) fn merge_files(
    [base, ours, theirs]: [&FileContent; 3],
    call: &Call,
) -> Result<Option<FileContent>> {
    if !base.mode.has_type_of(theirs.mode) || !ours.mode.has_type_of(theirs.mode) {
        return Ok(None);
    }
    let mode = if theirs.mode == base.mode { ours.mode } else { theirs.mode };
    let is_text = mode.is_file() && ![base, ours, theirs].iter().any(|file| diff::is_binary(&file.bytes));
    let bytes = if base.bytes == ours.bytes {
        Some(theirs.bytes.clone())
    } else if base.bytes == theirs.bytes || ours.bytes == theirs.bytes {
        Some(ours.bytes.clone())
    } else if is_text {
        diff::merge(&base.bytes, [&ours.bytes, &theirs.bytes], Touching::Merge, call)?
    } else {
        None
    };
    Ok(bytes.map(|bytes| FileContent { mode, bytes }))
}

/// As `merge_files`, for files that are stored. A side that lacks the file merges with nothing.
pub(super) fn merge_blobs(
    path: &RepoPath,
    blobs: [Option<Blob>; 3],
    repo: &Repo,
    call: &Call,
) -> Result<Option<FileContent>> {
    let [Some(base), Some(ours), Some(theirs)] = blobs else { return Ok(None) };
    let objects = repo.objects(call);
    let [base, ours, theirs] = [base, ours, theirs].map(|blob| FileContent::read(blob, path, &objects));
    merge_files([&base?, &ours?, &theirs?], call)
}
