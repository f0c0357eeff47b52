//! The fixed lists of files in the git directories that decide what a status shows.
//!
//! Every other file there is noise, and a watcher that reacts to it can loop: even a read touches a shared index.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::disk::{self, Stamps};
use crate::git::commits::operation::PICKS;
use crate::git::{OPERATION_FILES, RefName, Repo};
use crate::path;
use crate::text::Text;

const TABLES: &str = "reftable/tables.list";
const MAX_SYMBOLIC_DEPTH: usize = 6;

/// All of these block.
impl Repo {
    /// The folders of this worktree's own refs and of the shared ones. Usually they are the git directories.
    pub fn ref_folders(&self) -> [PathBuf; 2] {
        let usual = || [self.git_dir.clone(), self.common_dir.clone()];
        self.ref_location().map_or_else(usual, |location| [location.own, location.shared])
    }

    /// The files that say where HEAD and `refs` lead, what their history is, and which operation is under way.
    pub fn ref_files(&self, refs: &[RefName]) -> Vec<PathBuf> {
        let [own, shared] = self.ref_folders();
        let mut files = Vec::from(OPERATION_FILES.map(|name| self.git_dir.join(name)));
        files.extend(["info/grafts", "shallow"].map(|name| self.common_dir.join(name)));
        files.extend([PICKS[0].0, PICKS[1].0, TABLES].map(|name| own.join(name)));
        files.extend(["packed-refs", "refs/replace", TABLES].map(|name| shared.join(name)));
        for start in refs.iter().map(|name| path::join(&shared, name)).chain([own.join("HEAD")]) {
            let chain = std::iter::successors(Some(start), |file| symbolic_target(file, &shared));
            files.extend(chain.take(MAX_SYMBOLIC_DEPTH));
        }
        files.sort();
        files.dedup();
        files
    }

    /// The stamps of `ref_files`. `None` if only git knows where the refs are, or if a symbolic ref moved between
    /// naming the files and stamping them.
    pub fn stamp_refs(&self, refs: &[RefName]) -> Option<Stamps> {
        self.ref_location()?;
        let files = self.ref_files(refs);
        let stamps = Stamps::take(files.clone());
        (self.ref_files(refs) == files).then_some(stamps)
    }

    pub fn own_config_files(&self) -> [PathBuf; 2] {
        [self.common_dir.join("config"), self.git_dir.join("config.worktree")]
    }
}

/// If `file` is a symbolic ref, the file of its target among the `shared` refs.
fn symbolic_target(file: &Path, shared: &Path) -> Option<PathBuf> {
    let content = disk::read_start(file, 8192).ok()?;
    let link = file.read_link().ok().map(|target| Text::from(target.as_path()));
    let name = link.as_deref().or(content.strip_prefix(b"ref:"))?.trim();
    (name.starts_with(b"refs/") && !name.contains_str("..")).then(|| path::join(shared, name))
}
