//! How a few paths differ between the index and the work tree, at a cost in step with their number.
//!
//! Git gets an index of only those paths. It cannot be `git status` that reads it: whatever the paths,
//! that walks all of HEAD's trees. These two commands together do its work-tree half.

use std::collections::HashSet;
use std::sync::Arc;

use bstr::ByteSlice;

use super::types::StatusCode;
use crate::call::Call;
use crate::error::{Code, Error, Result, Streams};
use crate::git::{Index, Worktree};
use crate::text::Text;

/// Submodules are left out. So are conflicts, which the index alone decides.
#[derive(Default)]
pub struct Findings {
    pub changed: Vec<Changed>,
    pub untracked: Vec<Text>,
}

#[derive(Clone)]
pub struct Changed {
    pub path: Text,
    pub code: StatusCode,
    pub mode: Text,
}

/// Fails if git has any complaint, since a full scan is what reports those properly.
pub async fn examine(
    worktree: &Arc<Worktree>,
    index: &Arc<Index>,
    paths: &[Text],
    call: &Call,
) -> Result<Findings> {
    let write = {
        let (worktree, index, paths) = (worktree.clone(), index.clone(), paths.to_vec());
        move || index.write_excerpt(&worktree.scratch, &paths)
    };
    let unusable = |cause| Error::io("keep a temporary index for", &worktree.root, &cause);
    let file = call.blocking(write).await?.map_err(unusable)?;
    let read = worktree.read(&[]).partial_index(file.path());
    let read = worktree.guard_filters(read, call).await?;

    // ls-files drops the entries outside its paths' common directory, rule files too. With ".git" they have none.
    let never_matches = Text::from(".git");
    let list = read.clone().args(&["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"]);
    let list = list.paths(paths.iter().chain([&never_matches])).run(call);
    let diff =
        read.args(&["diff-files", "-z", "--raw", "--no-renames", "--ignore-submodules=all"]).paths(paths);
    let any_tracked = paths.iter().any(|path| index.tracks(path));
    let (list, diff) =
        tokio::join!(list, async { if any_tracked { diff.run(call).await } else { Ok(Streams::default()) } });
    let (list, diff) = (list?, diff?);

    // Had a cleaner of temporary files removed it, git would have taken it for empty.
    call.blocking(move || std::fs::remove_file(file.path())).await?.map_err(unusable)?;
    let complaints = [list.stderr, diff.stderr].concat();
    let findings = combine(&list.stdout, &diff.stdout).filter(|_| complaints.is_empty());
    findings.ok_or_else(|| Error::new(Code::GitFailed, complaints.to_str_lossy()))
}

/// diff-files says how an entry differs, but lists touched files too; ls-files compares their content.
fn combine(list: &[u8], diff: &[u8]) -> Option<Findings> {
    let tagged = |tag: &'static [u8]| list.split_str("\0").filter_map(move |record| record.strip_prefix(tag));
    let modified: HashSet<_> = tagged(b"C ").collect();
    let mut findings = Findings { untracked: tagged(b"? ").map(Text::from).collect(), changed: Vec::new() };
    let fields: Vec<_> = diff.split_str("\0").collect();
    for &[record, path] in fields.as_chunks().0 {
        let code = StatusCode::from_letter(*record.last()?)?;
        if code == StatusCode::Deleted || (code != StatusCode::Unmerged && modified.contains(path)) {
            findings.changed.push(Changed {
                path: path.into(),
                code,
                mode: record.split_str(" ").nth(1)?.into(),
            });
        }
    }
    Some(findings)
}
