//! Git's ignore rules for a work tree: a list for each directory that has one, over two shared lists.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::glob::Dialect;
use super::rules::{PathToMatch, RuleList, RuleMatch};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

#[derive(Clone)]
pub struct GitRules {
    dialect: Dialect,
    /// `info/exclude`, then the user's global file: the first that matches decides.
    shared: Vec<Arc<RuleList>>,
    by_directory: HashMap<RepoPathBuf, Arc<RuleList>>,
}

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedRules {
    ignore_case: bool,
    loose_double_star: bool,
    shared: Vec<Vec<Text>>,
    directories: Vec<(RepoPathBuf, Vec<Text>)>,
    /// The repositories inside the work tree, at any depth. In each, its own rules apply instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<(RepoPathBuf, Self)>,
}

/// The rule lists that apply in one directory, strongest last. Each has the length of its own directory's path prefix.
#[derive(Clone)]
pub struct Stack<L>(Vec<(usize, L)>);

impl<L> Default for Stack<L> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<L> Stack<L> {
    pub fn push(&mut self, directory: &RepoPath, list: L) {
        self.0.push((if directory.is_empty() { 0 } else { directory.len() + 1 }, list));
    }
}

impl<L: std::ops::Deref<Target = RuleList>> Stack<L> {
    /// Whether a rule ignores `path` itself, which lies directly in the stack's directory.
    pub fn excludes(&self, path: &RepoPath, is_directory: bool) -> bool {
        let is_directory = || is_directory;
        let subject = PathToMatch::new(path, &is_directory);
        let hit = self.0.iter().rev().find_map(|(base, list)| list.last_match(&subject, *base));
        hit.is_some_and(|hit| hit.ignores())
    }
}

impl<'a> Stack<&'a RuleList> {
    pub(super) fn last_match(&self, subject: &PathToMatch<'_>) -> Option<RuleMatch<'a>> {
        self.0.iter().rev().find_map(|&(base, list)| list.last_match(subject, base))
    }
}

impl GitRules {
    /// Starts with the shared lists only. `set_directory` adds each `.gitignore`.
    pub fn new(dialect: Dialect, shared: Vec<Arc<RuleList>>) -> Self {
        Self { dialect, shared, by_directory: HashMap::default() }
    }

    pub fn save(&self) -> SavedRules {
        let mut directories: Vec<_> =
            self.by_directory.iter().map(|(directory, list)| (directory.clone(), list.patterns())).collect();
        directories.sort();
        let Dialect { ignore_case, loose_double_star } = self.dialect;
        let shared = self.shared.iter().map(|list| list.patterns()).collect();
        SavedRules { ignore_case, loose_double_star, shared, directories, nested: Vec::new() }
    }

    pub fn from_saved(saved: &SavedRules) -> Self {
        let dialect = Dialect { ignore_case: saved.ignore_case, loose_double_star: saved.loose_double_star };
        let list = |patterns: &Vec<Text>| Arc::new(RuleList::of_patterns(patterns, dialect));
        Self {
            dialect,
            shared: saved.shared.iter().map(list).collect(),
            by_directory: saved.directories.iter().map(|(path, rules)| (path.clone(), list(rules))).collect(),
        }
    }

    /// Takes the directories' rules from `old`. Returns false, and takes none, if they were parsed for another dialect.
    pub fn inherit(&mut self, old: Self) -> bool {
        let is_usable = old.dialect == self.dialect;
        if is_usable {
            self.by_directory = old.by_directory;
        }
        is_usable
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Parses the content of a directory's `.gitignore`.
    pub fn parse(&self, directory: &RepoPath, content: &[u8]) -> Arc<RuleList> {
        Arc::new(RuleList::parse(directory.join(b".gitignore").into(), content, self.dialect))
    }

    pub fn has_directory(&self, directory: &RepoPath) -> bool {
        self.by_directory.contains_key(directory)
    }

    pub fn set_directory(&mut self, directory: &RepoPath, list: Option<Arc<RuleList>>) {
        match list {
            Some(list) => self.by_directory.insert(directory.into(), list),
            None => self.by_directory.remove(directory),
        };
    }

    /// A stack of only the shared lists. A walk pushes each `.gitignore` that it meets on top.
    pub fn shared_stack(&self) -> Stack<Arc<RuleList>> {
        Stack(self.shared.iter().rev().map(|list| (0, list.clone())).collect())
    }

    /// Whether a rule ignores `path` itself. The caller has checked the directories above it.
    pub fn excludes(&self, path: &RepoPath, is_directory: bool) -> bool {
        let mut stack = Stack::default();
        path.ancestors().for_each(|directory| self.enter(&mut stack, directory));
        stack.excludes(path, is_directory)
    }

    /// Whether a rule ignores `path` or a directory above it.
    pub fn ignores(&self, path: &RepoPath, is_directory: bool) -> bool {
        let mut stack = Stack::default();
        for directory in path.ancestors() {
            if !directory.is_empty() && stack.excludes(directory, true) {
                return true;
            }
            self.enter(&mut stack, directory);
        }
        stack.excludes(path, is_directory)
    }

    /// Adds the lists that begin to apply at `directory`.
    pub(super) fn enter<'a>(&'a self, stack: &mut Stack<&'a RuleList>, directory: &RepoPath) {
        let shared = self.shared.iter().rev().filter(|_| directory.is_empty());
        shared.chain(self.by_directory.get(directory)).for_each(|list| stack.push(directory, list));
    }
}
