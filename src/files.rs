//! The list of a work tree's files.

use std::sync::Arc;

use serde::Deserialize;

use crate::call::Call;
use crate::engine::{Descent, Engine, PathTree, SweepPlan, UntrackedFiles};
use crate::error::Result;
use crate::git::FileSet;

use crate::status::Selection;
use crate::text::Text;
use crate::trace::{Reason, Source};
use crate::wire::Reply;

#[derive(Deserialize)]
pub struct FilesOptions {
    paths: Option<Vec<Text>>,
    untracked: Option<bool>,
}

/// The reply is made here, so that no path has to be copied out of the index first.
pub async fn files(engine: &Arc<Engine>, options: FilesOptions, call: &Call) -> Result<Reply> {
    let selection = Selection::of(&engine.repo, options.paths, call).await?;
    let engine = engine.clone();
    let with_untracked = options.untracked == Some(true);
    call.reading(move |call| {
        engine.repo.check_usable(call)?;
        match in_process(&engine, &selection, with_untracked, call) {
            Ok(Ok(files)) => return Ok(files),
            Ok(Err(reason)) => call.trace(|trace| trace.note(Source::Git, reason)),
            Err(_) => call.trace(|trace| trace.note(Source::Git, Reason::Error)),
        }
        let set = if with_untracked { FileSet::TrackedAndUntracked } else { FileSet::Tracked };
        Ok(Reply::of_paths(&engine.repo.list_files(set, &selection, call)?))
    })
    .await
}

/// Lists the files without starting git. The inner error says why only git can list them. Blocks.
fn in_process(
    engine: &Engine,
    selection: &Selection,
    with_untracked: bool,
    call: &Call,
) -> Result<std::result::Result<Reply, Reason>> {
    let inputs = engine.inputs(call)?;
    if let Some(reason) = inputs.fallback_reason {
        return Ok(Err(reason));
    }
    if inputs.index.is_sparse() {
        return Ok(Err(Reason::SparseCheckout));
    }
    let scope = &PathTree::from(selection);
    let tracked = inputs.index.entries(inputs.index.all()).filter(|entry| scope.contains(entry.path));
    let mut files: Vec<_> = tracked.map(|entry| entry.path).collect();
    call.trace(|trace| trace.reach(if with_untracked { Source::Sweep } else { Source::Memory }));
    let mut untracked = Vec::new();
    if with_untracked {
        let plan = SweepPlan { scope, untracked: UntrackedFiles::All, descent: Descent::WhereCertain };
        let swept = engine.reader(&inputs, call)?.sweep(plan, &())?;
        if let Some((_, reason)) = swept.doubtful.first() {
            return Ok(Err(*reason));
        }
        untracked = swept.untracked;
    }
    if !untracked.is_empty() {
        files.extend(untracked.iter().map(|path| &**path));
        files.sort();
    }
    if inputs.index.has_conflicts() {
        files.dedup();
    }
    Ok(Ok(Reply::of_paths(&files)))
}
