//! The fixed list of files in the git directories that a watcher reacts to.
//!
//! Anything else there is noise, and reacting to it can loop: even a read touches a shared index.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::git::{OPERATION_FILES, Worktree};
use crate::path;
use crate::text::Text;

const OWN: [&str; 2] = ["index", "reftable/tables.list"];
const SHARED: [&str; 7] = [
    "packed-refs",
    "reftable/tables.list",
    "info/exclude",
    "info/attributes",
    "info/grafts",
    "shallow",
    "refs/replace",
];
const MAX_SYMBOLIC_DEPTH: usize = 6;

#[derive(Clone, Default)]
pub struct GitFiles {
    pub files: Vec<PathBuf>,
    /// Git replaces files by renaming, so the watches go on their directories. Parents sort first.
    pub watched: BTreeSet<PathBuf>,
}

impl GitFiles {
    /// `refs` are the full names of the current branch and its upstream. Blocks.
    pub fn new(worktree: &Worktree, refs: &[Text]) -> Self {
        let own = OWN.into_iter().chain(OPERATION_FILES);
        let mut files: Vec<_> = own.map(|name| worktree.git_dir.join(name)).collect();
        files.extend(SHARED.map(|name| worktree.common_dir.join(name)));
        files.extend(Self::config(worktree));
        let starts = refs
            .iter()
            .map(|name| path::on_disk(&worktree.common_dir, name))
            .chain([worktree.git_dir.join("HEAD")]);
        for start in starts {
            let chain = std::iter::successors(Some(start), |file| worktree.symbolic_target(file));
            files.extend(chain.take(MAX_SYMBOLIC_DEPTH));
        }
        files.sort();
        files.dedup();

        let is_inside =
            |dir: &&Path| dir.starts_with(&worktree.git_dir) || dir.starts_with(&worktree.common_dir);
        let parents = files.iter().flat_map(|file| file.ancestors().skip(1).take_while(is_inside));
        let mut watched: BTreeSet<_> = parents.map(Path::to_owned).collect();
        // Deleting a linked worktree or a submodule leaves its git directory in place.
        let pointer = worktree.root.join(".git");
        if pointer.is_file() {
            watched.insert(pointer);
        }
        Self { files, watched }
    }

    /// The files that can change the upstream.
    pub fn config(worktree: &Worktree) -> [PathBuf; 2] {
        [worktree.common_dir.join("config"), worktree.git_dir.join("config.worktree")]
    }
}
