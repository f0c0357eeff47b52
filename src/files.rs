//! The list of a work tree's files.

use std::sync::Arc;

use serde::Deserialize;

use crate::call::Call;
use crate::error::Result;
use crate::git::Worktree;
use crate::status::Selection;
use crate::text::{self, Text};

#[derive(Deserialize)]
pub struct FilesOptions {
    paths: Option<Vec<Text>>,
    untracked: Option<bool>,
}

pub async fn files(worktree: &Arc<Worktree>, options: FilesOptions, call: &Call) -> Result<Vec<Text>> {
    let flags: &[_] = if options.untracked == Some(true) {
        &["--cached", "--others", "--exclude-standard"]
    } else {
        &["--cached"]
    };
    list(worktree, flags, options.paths, call).await
}

/// What `git ls-files` lists with `flags`: sorted, and a conflicted path only once.
pub async fn list(
    worktree: &Arc<Worktree>,
    flags: &[&str],
    paths: Option<Vec<Text>>,
    call: &Call,
) -> Result<Vec<Text>> {
    let selection = Selection::of(worktree, paths, call).await?;
    if selection.is_nothing() {
        return Ok(Vec::new());
    }
    let read =
        worktree.read(&["ls-files", "-z"]).args(flags).paths(selection.as_arguments().iter().flatten());
    let listing = read.run(call).await?.stdout;
    call.blocking(move || {
        let listed = text::records(&listing).filter(|path| selection.contains(path));
        let mut paths: Vec<_> = listed.map(Text::from).collect();
        paths.sort();
        paths.dedup();
        paths
    })
    .await
}
