//! The directories of a work tree, empty ones too, the ignore rules in force, and the untracked files.

use std::collections::BTreeSet;

use crate::engine::{Listed, PathTree, Swept};
use crate::git::{Worktree, is_git_dir};
use crate::ignore::{GitRules, SavedRules};
use crate::path;
use crate::status::Selection;
use crate::text::Text;

/// What the sweeps have listed, kept up to date from one survey to the next.
pub struct Layout {
    directories: BTreeSet<Text>,
    bare_repositories: BTreeSet<Text>,
    rules: GitRules,
    untracked: Vec<Text>,
    /// Directories in which git may find other untracked files than the sweep has.
    pub doubtful: Vec<Text>,
}

impl Layout {
    /// `rules` are the shared ones.
    pub fn new(rules: GitRules) -> Self {
        Self {
            directories: BTreeSet::new(),
            bare_repositories: BTreeSet::new(),
            rules,
            untracked: Vec::new(),
            doubtful: Vec::new(),
        }
    }

    /// Puts a sweep of `scope` in the place of what was known there.
    pub fn update<T>(&mut self, worktree: &Worktree, scope: &PathTree, mut swept: Swept<T>) {
        for directory in self.directories.extract_if(.., |directory| scope.contains(directory)) {
            self.rules.set_directory(&directory, None);
        }
        self.bare_repositories.retain(|directory| !scope.touches(directory));
        for Listed { path, rules, may_be_git_dir } in swept.directories {
            self.rules.set_directory(&path, rules);
            if may_be_git_dir && is_git_dir(&path::on_disk(&worktree.root, &path)) {
                self.bare_repositories.insert(path.clone());
            }
            self.directories.insert(path);
        }
        self.untracked.retain(|path| !scope.contains(path));
        self.untracked.append(&mut swept.untracked);
        self.doubtful = swept.doubtful.into_iter().map(|(directory, _)| directory).collect();
    }

    fn bare(&self) -> Selection {
        Selection::exactly(self.bare_repositories.iter().cloned())
    }

    /// Those that are not ignored, and not in other repositories.
    pub fn directories(&self) -> impl Iterator<Item = &[u8]> {
        let bare = self.bare();
        self.directories
            .iter()
            .map(|path| &**path)
            .filter(move |path| !path.is_empty() && !bare.contains(path))
    }

    /// Bare ones too, in which git sees ordinary files.
    pub fn repositories(&self) -> Vec<Text> {
        let bare = self.bare();
        let nested = self.untracked.iter().filter_map(|path| path.strip_suffix(b"/"));
        let outermost = |path: &&[u8]| !bare.contains(path::split(path).0);
        nested.chain(bare.paths()).filter(outermost).map(Text::from).collect()
    }

    /// As git would list them, but with a bare repository as one path. `None` if git must be asked.
    pub fn untracked(&self) -> Option<Vec<Text>> {
        let bare = self.bare();
        let is_plain = |path: &&Text| !path.ends_with(b"/") && !bare.contains(path) && path::is_safe(path);
        let repositories = self.repositories().into_iter().map(|path| path::join(&path, b""));
        self.doubtful
            .is_empty()
            .then(|| self.untracked.iter().filter(is_plain).cloned().chain(repositories).collect())
    }

    pub fn rules(&self) -> SavedRules {
        self.rules.save()
    }
}
