//! Takes out of a patch's plan the new files that are not to be staged.

use std::collections::BTreeSet;

use super::plan::FileUpdate;
use crate::error::Result;
use crate::git::{Index, Repo};
use crate::local::{LocalFiles, has_secret_name};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Gives the secret files, the dependency folders and the ignored files that it has taken out. A file that is staged
/// already, or is a tracked one under a new name, stays in.
pub fn leave_out_local_files(
    updates: &mut Vec<FileUpdate>,
    repo: &Repo,
    index: &Index,
    is_ignored: impl Fn(&RepoPath) -> bool,
) -> Result<BTreeSet<RepoPathBuf>> {
    let mut local = LocalFiles::new(repo, index)?;
    let deleted =
        updates.iter().filter(|update| update.after.is_none()).filter_map(|update| update.before.as_ref());
    let deleted: BTreeSet<_> = deleted.map(|file| &file.bytes).collect();
    let mut left_out = BTreeSet::new();
    let mut stays_in = Vec::new();
    for FileUpdate { path, before, after, origin } in &*updates {
        let is_new = before.is_none() && !local.tracks(path);
        let new =
            after.as_ref().filter(|file| is_new && (file.bytes.is_empty() || !deleted.contains(&file.bytes)));
        let holder = new.and_then(|file| {
            let is_secret = local.is_secret_with(path, || Some(file.bytes.clone()));
            match origin {
                // An example that has been renamed and filled in is a new secret.
                Some(origin) => {
                    (is_secret && !has_secret_name(origin.name()) && origin.name() != path.name())
                        .then_some(&**path)
                }
                None => {
                    local.dependency_folder(path).or_else(|| (is_secret || is_ignored(path)).then_some(path))
                }
            }
        });
        stays_in.push(holder.is_none());
        left_out.extend(holder.map(RepoPathBuf::from));
    }
    let mut stays_in = stays_in.into_iter();
    updates.retain(|_| stays_in.next() == Some(true));
    Ok(left_out)
}
