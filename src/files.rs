//! The list of a work tree's files.

use std::sync::Arc;

use serde::Deserialize;

use crate::call::Call;
use crate::engine::{Engine, Enter, Listing, PathTree, Plan};
use crate::error::Result;
use crate::git::Worktree;
use crate::status::Selection;
use crate::text::{self, Text};
use crate::trace::{Reason, Source};

#[derive(Deserialize)]
pub struct FilesOptions {
    paths: Option<Vec<Text>>,
    untracked: Option<bool>,
}

pub async fn files(engine: &Arc<Engine>, options: FilesOptions, call: &Call) -> Result<Vec<Text>> {
    let selection = Selection::of(&engine.worktree, options.paths, call).await?;
    let (engine, with_untracked) = (engine.clone(), options.untracked == Some(true));
    call.reading(move |call| {
        engine.worktree.check_exists()?;
        match in_process(&engine, &selection, with_untracked, call) {
            Ok(Ok(files)) => return Ok(files),
            Ok(Err(reason)) => call.trace(|trace| trace.note(Source::Git, reason)),
            Err(_) => call.trace(|trace| trace.note(Source::Git, Reason::Error)),
        }
        let untracked: &[_] = if with_untracked { &["--others", "--exclude-standard"] } else { &[] };
        from_git(&engine.worktree, &[&["--cached"], untracked].concat(), &selection, call)
    })
    .await
}

/// The inner error says why only git can list them. Blocks.
fn in_process(
    engine: &Engine,
    selection: &Selection,
    with_untracked: bool,
    call: &Call,
) -> Result<std::result::Result<Vec<Text>, Reason>> {
    let inputs = engine.inputs(call)?;
    if let Some(reason) = inputs.doubt.or(inputs.index.is_sparse().then_some(Reason::SparseCheckout)) {
        return Ok(Err(reason));
    }
    let scope = &PathTree::from(selection);
    let tracked = inputs.index.entries(inputs.index.all()).filter(|entry| scope.contains(entry.path));
    let mut files: Vec<_> = tracked.map(|entry| Text::from(entry.path)).collect();
    call.trace(|trace| trace.reach(if with_untracked { Source::Sweep } else { Source::Memory }));
    if with_untracked {
        let plan = Plan { scope, listing: Listing::All, enter: Enter::Certain };
        let mut swept = engine.reader(&inputs, call)?.sweep(plan, &())?;
        if let Some((_, reason)) = swept.doubtful.first() {
            return Ok(Err(*reason));
        }
        files.append(&mut swept.untracked);
        files.sort();
    }
    files.dedup();
    Ok(Ok(files))
}

/// What `git ls-files` lists with `flags`: sorted, and a conflicted path only once. Blocks.
pub fn from_git(
    worktree: &Worktree,
    flags: &[&str],
    selection: &Selection,
    call: &Call,
) -> Result<Vec<Text>> {
    if selection.is_nothing() {
        return Ok(Vec::new());
    }
    let read =
        worktree.read(&["ls-files", "-z"]).args(flags).paths(selection.as_arguments().iter().flatten());
    let listing = read.run(call)?.stdout;
    let mut paths: Vec<_> =
        text::records(&listing).filter(|path| selection.contains(path)).map(Text::from).collect();
    paths.sort();
    paths.dedup();
    Ok(paths)
}
