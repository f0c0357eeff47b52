//! What a list of branches shows: the branches, tags and remote branches, the stash and the worktrees. Blocks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::call::Call;
use crate::error::Result;
use crate::git::{Repo, linked_git_dirs, read_small};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::{disk, path, text};

const LISTED: [&str; 3] = ["refs/heads/", "refs/remotes/", "refs/tags/"];
const STASH_LOG: &str = "logs/refs/stash";

/// Where git keeps what the overview is made of. Some of these places may not exist.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OverviewPlaces {
    /// Any entry of these counts.
    pub folders: BTreeSet<PathBuf>,
    pub files: BTreeSet<PathBuf>,
}

impl Repo {
    pub fn overview_places(&self) -> Result<OverviewPlaces> {
        let [_, shared] = self.ref_folders();
        let mut folders = BTreeSet::from([self.common_dir.join("worktrees")]);
        let mut pending =
            LISTED.map(|prefix| RepoPathBuf::from(RepoPath::new(prefix.as_bytes()).without_slash())).to_vec();
        while let Some(folder) = pending.pop() {
            pending.extend(
                disk::list(&shared, &folder)?
                    .into_iter()
                    .filter_map(|(path, is_folder)| is_folder.then_some(path)),
            );
            folders.insert(folder.on_disk(&shared));
        }
        let shared_files = ["packed-refs", "reftable/tables.list", "refs/stash", STASH_LOG];
        let mut files =
            BTreeSet::from(shared_files.map(|name| RepoPath::new(name.as_bytes()).on_disk(&shared)));
        for git_dir in linked_git_dirs(&self.common_dir)? {
            files.extend(
                ["HEAD", "gitdir", "commondir", "locked", "reftable/tables.list"]
                    .map(|name| path::join(&git_dir, name.as_bytes())),
            );
        }
        files.extend((self.git_dir != self.common_dir).then(|| self.common_dir.join("HEAD")));
        Ok(OverviewPlaces { folders, files })
    }

    /// Packing the refs leaves it as it is, and so does a switch in this worktree.
    pub fn overview_digest(&self, call: &Call) -> Result<u128> {
        let mut refs = Vec::new();
        for prefix in LISTED {
            refs.extend(
                self.list_refs(prefix.as_bytes(), call)?.into_iter().map(|listed| (listed.name, listed.id)),
            );
        }
        let stash = (self.resolve("refs/stash", call)?, read_small(&self.ref_folders()[1].join(STASH_LOG))?);
        let others =
            self.worktrees(call)?.into_iter().filter(|listed| listed.dir != self.root.as_path().into());
        let others: Vec<_> = others.map(|listed| (listed.dir, listed.head.branch, listed.locked)).collect();
        Ok(text::digest(&(refs, stash, others)))
    }
}
