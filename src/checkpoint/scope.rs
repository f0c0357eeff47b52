//! Which paths a checkpoint set out to capture. A path that it does not list counts as absent only inside this scope.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::exclusions::Exclusions;
use crate::ignore::{GitRules, SavedRules};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot::{Skipped, SnapshotOptions};
use crate::status::Selection;

pub struct CaptureScope {
    pub selection: Selection,
    pub forced: Selection,
    skipped: Selection,
    pub rules: SavedRules,
    pub exclusions: Arc<Exclusions>,
    /// The outermost paths that were there, and were neither captured nor skipped: mostly ignored ones.
    /// Sorted, and a directory's ends in "/".
    pub unlisted: Vec<RepoPathBuf>,
    /// The compiled `rules` of each repository, by its path.
    compiled: OnceLock<HashMap<RepoPathBuf, GitRules>>,
}

impl CaptureScope {
    /// The paths in `options` are relative and normal.
    pub fn new(
        options: &SnapshotOptions,
        skipped: &[Skipped],
        rules: SavedRules,
        exclusions: Arc<Exclusions>,
    ) -> Self {
        Self {
            selection: options.selection(),
            forced: options.forced(),
            skipped: selection_of(skipped),
            rules,
            exclusions,
            unlisted: Vec::new(),
            compiled: OnceLock::new(),
        }
    }

    pub fn includes(&self, path: &RepoPath, is_directory: bool) -> bool {
        self.selection.contains(path)
            && !self.skipped.contains(path)
            && !self.is_unlisted(path)
            && !self.ignores(path, is_directory)
            && !self.exclusions.contains(path, is_directory)
    }

    fn is_unlisted(&self, path: &RepoPath) -> bool {
        let lists = |path: &RepoPath| self.unlisted.binary_search_by(|listed| (**listed).cmp(path)).is_ok();
        lists(path) || path.ancestors().skip(1).any(|directory| lists(path.first_bytes(directory.len() + 1)))
    }

    /// Whether git ignored the path, and the caller did not force it in.
    pub fn ignores(&self, path: &RepoPath, is_directory: bool) -> bool {
        !self.forced.contains(path) && self.git_ignores(path, is_directory)
    }

    /// Goes by the rules of the innermost repository that holds the path.
    pub fn git_ignores(&self, path: &RepoPath, is_directory: bool) -> bool {
        let by_repository = self.compiled.get_or_init(|| {
            let nested = self.rules.nested.iter().map(|(root, rules)| (root.clone(), rules));
            let all = nested.chain([(RepoPathBuf::default(), &self.rules)]);
            all.map(|(root, rules)| (root, GitRules::from_saved(rules))).collect()
        });
        let verdict = |root: &RepoPath| {
            Some(by_repository.get(root)?.ignores(path.strip_directory(root)?, is_directory))
        };
        path.ancestors().rev().find_map(verdict) == Some(true)
    }
}

pub fn selection_of(skipped: &[Skipped]) -> Selection {
    Selection::exactly(skipped.iter().map(|skipped| skipped.path.without_slash().into()))
}
