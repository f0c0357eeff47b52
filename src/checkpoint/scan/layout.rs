//! The directories of a work tree, empty ones too, the ignore rules in force, and the paths that are not tracked.

use std::collections::BTreeSet;

use crate::checkpoint::bounds::is_version_control_folder;
use crate::engine::{ListedDirectory, PathTree, SweepOutput};
use crate::git::{Repo, is_git_dir};
use crate::ignore::{GitRules, SavedRules};
use crate::local::holds_only_installed_files;
use crate::repo_path::RepoPathBuf;
use crate::trace::Reason;

/// What the engine's sweeps have listed, kept up to date from one scan to the next.
pub struct Layout {
    /// The directories that are not ignored, with the root. Some may lie in a bare repository.
    pub directories: BTreeSet<RepoPathBuf>,
    /// The nested repositories, and the bare ones, whose files git lists as ordinary ones.
    pub repositories: BTreeSet<RepoPathBuf>,
    /// The dependency folders and the folders of version control among `directories`.
    pub closed: BTreeSet<RepoPathBuf>,
    rules: GitRules,
    /// Files and symlinks only.
    pub untracked: Vec<RepoPathBuf>,
    /// The outermost paths that the sweep passed over, such as ignored ones, and the names that git would refuse.
    pub unlisted: Vec<RepoPathBuf>,
    /// Directories in which git may find other untracked files than the sweep has.
    pub doubtful: Vec<(RepoPathBuf, Reason)>,
}

impl Layout {
    /// `rules` are those that belong to no directory, such as `info/exclude`.
    pub fn new(rules: GitRules) -> Self {
        Self {
            directories: BTreeSet::new(),
            repositories: BTreeSet::new(),
            closed: BTreeSet::new(),
            rules,
            untracked: Vec::new(),
            unlisted: Vec::new(),
            doubtful: Vec::new(),
        }
    }

    /// Replaces what was known within `scope` by a new sweep of it.
    pub fn update<T>(&mut self, repo: &Repo, scope: &PathTree, mut swept: SweepOutput<T>) {
        for directory in self.directories.extract_if(.., |directory| scope.contains(directory)) {
            self.rules.set_directory(&directory, None);
        }
        self.repositories.retain(|directory| !scope.touches(directory));
        self.repositories.extend(swept.repositories);
        self.closed.retain(|directory| !scope.touches(directory));
        for ListedDirectory { path, rules, may_be_git_dir, may_be_installed } in swept.directories {
            if is_version_control_folder(&path)
                || (may_be_installed && holds_only_installed_files(&repo.root, &path))
            {
                self.closed.insert(path.clone());
            }
            self.rules.set_directory(&path, rules);
            if may_be_git_dir && is_git_dir(&path.on_disk(&repo.root)) {
                self.repositories.insert(path.clone());
            }
            self.directories.insert(path);
        }
        self.untracked.retain(|path| !scope.contains(path));
        self.unlisted.retain(|path| !scope.contains(path.without_slash()));
        self.unlisted.append(&mut swept.unlisted);
        for file in swept.untracked.into_iter().filter(|path| !path.ends_with(b"/")) {
            if file.is_safe() { self.untracked.push(file) } else { self.unlisted.push(file) }
        }
        self.doubtful = swept.doubtful;
    }

    /// The directories that could not be listed.
    pub fn unreadable(&self) -> impl Iterator<Item = &RepoPathBuf> {
        let doubted = self.doubtful.iter().filter(|(_, reason)| *reason == Reason::Unreadable);
        doubted.map(|(directory, _)| directory).filter(|directory| !self.directories.contains(*directory))
    }

    pub fn rules(&self) -> SavedRules {
        self.rules.save()
    }
}
