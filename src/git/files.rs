//! The fixed lists of files in the git directories that decide what a status shows.
//!
//! Every other file there is noise, and a watcher that reacts to it can loop: even a read touches a shared index.

use std::path::PathBuf;

use super::{OPERATION_FILES, RefName, Repo};
use crate::disk::Stamps;
use crate::path;

const SHARED: [&str; 5] = ["packed-refs", "reftable/tables.list", "info/grafts", "shallow", "refs/replace"];
const MAX_SYMBOLIC_DEPTH: usize = 6;

/// All of these block.
impl Repo {
    /// The files that say where HEAD and `refs` lead, what their history is, and which operation is under way.
    pub fn ref_files(&self, refs: &[RefName]) -> Vec<PathBuf> {
        let own = OPERATION_FILES.into_iter().chain(["reftable/tables.list"]);
        let mut files: Vec<_> = own.map(|name| self.git_dir.join(name)).collect();
        files.extend(SHARED.map(|name| self.common_dir.join(name)));
        let starts = refs.iter().map(|name| path::join(&self.common_dir, name));
        for start in starts.chain([self.git_dir.join("HEAD")]) {
            let chain = std::iter::successors(Some(start), |file| self.symbolic_target(file));
            files.extend(chain.take(MAX_SYMBOLIC_DEPTH));
        }
        files.sort();
        files.dedup();
        files
    }

    /// The stamps of `ref_files`. `None` if a symbolic ref moved between naming the files and stamping them.
    pub fn stamp_refs(&self, refs: &[RefName]) -> Option<Stamps> {
        let files = self.ref_files(refs);
        let stamps = Stamps::take(files.clone());
        (self.ref_files(refs) == files).then_some(stamps)
    }

    pub fn own_config_files(&self) -> [PathBuf; 2] {
        [self.common_dir.join("config"), self.git_dir.join("config.worktree")]
    }
}
