//! Keeps a task's own LFS content with its backup, which would otherwise hold pointers that `git lfs prune` empties.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::git::{Blob, CommitId, LfsPointer, LfsStore, MAX_POINTER_BYTES, Mode, TreeId};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::workspace::task::context::TaskContext;

/// `git lfs prune` spares the files of any ref whose commit is recent, and a commit of this date stays so.
const LAST_DATE: &str = "@4102444799 +0000";

/// Commits a backup. If the task has made LFS pointers, in `tree` or in the `parents`, one more parent has their content.
pub fn commit_backup(
    task: &TaskContext<'_>,
    tree: &TreeId,
    parents: &[&CommitId],
    message: &str,
) -> Result<CommitId> {
    let mut git = task.git.clone();
    let content = commit_lfs_content(task, tree, parents)?;
    if content.is_some() {
        git.env.set("GIT_COMMITTER_DATE", LAST_DATE);
    }
    let note =
        content.iter().map(|commit| format!("\n{commit} has its LFS content, named by each pointer's oid"));
    let message: String = [message.to_owned()].into_iter().chain(note).collect();
    let parents: Vec<_> = parents.iter().copied().chain(&content).collect();
    git.bookkeeping_commit(tree, &parents, message.trim_end(), task.call)
}

fn commit_lfs_content(
    task: &TaskContext<'_>,
    tree: &TreeId,
    history: &[&CommitId],
) -> Result<Option<CommitId>> {
    let TaskContext { git, call, .. } = task;
    let Some(store) = LfsStore::find(&task.project.common_dir, &task.config) else { return Ok(None) };
    let tips: Vec<_> = history.iter().map(|commit| commit.0).chain([tree.0]).collect();
    let new = git.small_blobs_outside(&tips, &task.record.fork_points, MAX_POINTER_BYTES, call)?;
    let pointers = git.objects(call).blobs(&new)?.into_iter().filter_map(|blob| LfsPointer::parse(&blob?));
    let oids: Vec<_> =
        pointers.map(|pointer| pointer.oid).filter(|oid| store.object(*oid).is_file()).collect();
    if oids.is_empty() {
        return Ok(None);
    }
    let stored = git.store_files(&oids.iter().map(|oid| store.object(*oid)).collect::<Vec<_>>(), call)?;
    let names = oids.iter().map(|oid| RepoPathBuf::from(oid.to_string().as_str()));
    let files: BTreeMap<_, _> =
        names.zip(stored.into_iter().map(|id| Some(Blob { mode: Mode::FILE, id }))).collect();
    let writer = git.object_writer(call)?;
    let tree = TreeId::from(writer.trees(git.empty_tree()?, &files)?[RepoPath::ROOT]);
    writer.flush()?;
    git.bookkeeping_commit(&tree, &[], "LFS content", call).map(Some)
}
