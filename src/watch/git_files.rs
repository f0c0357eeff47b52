//! What a watcher reacts to in the git directories.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::git::{OverviewPlaces, RefName, Repo};

#[derive(Clone, Default)]
pub struct GitFiles {
    /// What a status depends on.
    pub files: Vec<PathBuf>,
    pub overview: OverviewPlaces,
    /// Git replaces files by renaming, so the watches go on their directories. Parents sort first.
    pub watched: BTreeSet<PathBuf>,
}

impl GitFiles {
    /// `refs` are the full names of the current branch and its upstream. Blocks.
    pub fn new(repo: &Repo, refs: &[RefName]) -> Self {
        let mut files = repo.ref_files(refs);
        files.push(repo.index_file.clone());
        files.extend(["info/exclude", "info/attributes"].map(|name| repo.common_dir.join(name)));
        files.extend(repo.own_config_files());

        let tops = [[repo.git_dir.clone(), repo.common_dir.clone()], repo.ref_folders()].concat();
        let is_inside = |dir: &&Path| tops.iter().any(|top| dir.starts_with(top));
        let overview = repo.overview_places().unwrap_or_default();
        let parents = files
            .iter()
            .chain(&overview.files)
            .chain(&overview.folders)
            .flat_map(|file| file.ancestors().skip(1).take_while(is_inside));
        let mut watched: BTreeSet<_> =
            parents.map(Path::to_owned).chain(overview.folders.iter().cloned()).collect();
        // The `.git` file is watched too, because deleting a linked worktree or a submodule leaves its git directory
        // untouched.
        let pointer = repo.root.join(".git");
        if pointer.is_file() {
            watched.insert(pointer);
        }
        Self { files, overview, watched }
    }

    pub fn is_in_overview(&self, path: &Path) -> bool {
        let is_listed = path.parent().is_some_and(|parent| self.overview.folders.contains(parent));
        self.overview.files.contains(path)
            || (is_listed && !path.as_os_str().as_encoded_bytes().ends_with(b".lock"))
    }
}
