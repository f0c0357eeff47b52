//! A status of a few paths on an index of only those paths. Reading the whole index is most of what it would cost.

use std::sync::Arc;

use super::query::Query;
use crate::call::Call;
use crate::error::{Error, Result, Streams};
use crate::git::{Index, Worktree};

/// The query must name its paths: git would take every other file for deleted.
pub async fn run(
    worktree: &Arc<Worktree>,
    index: &Arc<Index>,
    query: &Query,
    call: &Call,
) -> Result<Streams> {
    let write = {
        let (worktree, index, paths) =
            (worktree.clone(), index.clone(), query.paths.clone().unwrap_or_default());
        move || index.write_excerpt(&worktree.scratch, &paths)
    };
    let unusable = |cause| Error::io("keep a temporary index for", &worktree.root, &cause);
    let file = call.blocking(write).await?.map_err(unusable)?;
    // Git would make the excerpt sparse, which writes trees to the object store.
    let read = query.command(worktree).index_file(file.path()).config("index.sparse", "false");
    let output = worktree.guard_filters(read, call).await?.run(call).await?;
    // Had a cleaner of temporary files removed it, git would have taken it for empty.
    call.blocking(move || std::fs::remove_file(file.path())).await?.map_err(unusable)?;
    Ok(output)
}
