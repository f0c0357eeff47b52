//! Git's ignore rules for a work tree: a list for each directory that has one, over two shared lists.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::glob::Dialect;
use super::rules::{Hit, RuleList, Subject};
use crate::error::{Code, Error, Result};
use crate::git::{Config, Worktree};
use crate::text::Text;
use crate::{disk, path};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct GitRules {
    root: PathBuf,
    dialect: Dialect,
    /// `info/exclude`, then the user's global file: the first that matches decides.
    shared: Vec<RuleList>,
    by_directory: HashMap<Text, RuleList>,
}

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedRules {
    ignore_case: bool,
    loose_double_star: bool,
    shared: Vec<Vec<Text>>,
    directories: Vec<(Text, Vec<Text>)>,
}

/// The lists that apply inside one directory, each with the length of its own directory's prefix, deepest last.
pub(super) type Stack<'a> = Vec<(usize, &'a RuleList)>;

impl GitRules {
    /// Reads the shared `files` alone. Each directory's own rules come with `load_directory`. Blocks.
    pub fn new(worktree: &Worktree, config: &Config, files: &[PathBuf]) -> Result<Self> {
        let dialect = Dialect {
            ignore_case: config.is_true("core.ignorecase"),
            loose_double_star: worktree.git_version() < (2, 52),
        };
        let mut shared = Vec::new();
        for file in files {
            let source = file.strip_prefix(&worktree.root).unwrap_or(file).into();
            shared.extend(read(file)?.map(|content| RuleList::parse(source, &content, dialect)));
        }
        Ok(Self { root: worktree.root.clone(), dialect, shared, by_directory: HashMap::default() })
    }

    pub fn save(&self) -> SavedRules {
        let mut directories: Vec<_> =
            self.by_directory.iter().map(|(directory, list)| (directory.clone(), list.patterns())).collect();
        directories.sort();
        let Dialect { ignore_case, loose_double_star } = self.dialect;
        let shared = self.shared.iter().map(RuleList::patterns).collect();
        SavedRules { ignore_case, loose_double_star, shared, directories }
    }

    /// Rules to judge by, with no work tree to load more from.
    pub fn from_saved(saved: &SavedRules) -> Self {
        let dialect = Dialect { ignore_case: saved.ignore_case, loose_double_star: saved.loose_double_star };
        let list = |patterns: &Vec<Text>| RuleList::of_patterns(patterns, dialect);
        Self {
            root: PathBuf::new(),
            dialect,
            shared: saved.shared.iter().map(list).collect(),
            by_directory: saved.directories.iter().map(|(path, rules)| (path.clone(), list(rules))).collect(),
        }
    }

    /// Takes over the directories' rules from `old`, unless they were parsed for another dialect.
    pub fn inherit(&mut self, old: Self) -> bool {
        let is_usable = old.ignores_case() == self.ignores_case();
        if is_usable {
            self.by_directory = old.by_directory;
        }
        is_usable
    }

    pub fn forget_directory(&mut self, directory: &[u8]) {
        self.by_directory.remove(directory);
    }

    pub fn ignores_case(&self) -> bool {
        self.dialect.ignore_case
    }

    /// Reads the directory's `.gitignore`, and says whether it has one. Blocks.
    pub fn load_directory(&mut self, directory: &[u8]) -> Result<bool> {
        let file = path::on_disk(&self.root, directory).join(".gitignore");
        // Git does not follow a symlink here.
        let content = if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            read(&file)?
        } else {
            None
        };
        match &content {
            Some(content) => self.set_directory(directory, content),
            None => self.forget_directory(directory),
        }
        Ok(content.is_some())
    }

    pub fn set_directory(&mut self, directory: &[u8], content: &[u8]) {
        let list = RuleList::parse(path::join(directory, b".gitignore"), content, self.dialect);
        self.by_directory.insert(directory.into(), list);
    }

    /// Whether a rule ignores `path` itself. The caller has checked the directories above it.
    pub fn excludes(&self, path: &[u8], is_directory: bool) -> bool {
        let mut stack = Stack::new();
        path::ancestors(path).for_each(|directory| self.push(&mut stack, directory));
        self.last_match(&stack, &Subject::new(path, &|| is_directory)).is_some_and(|hit| hit.ignores())
    }

    /// Whether a rule ignores `path` or a directory above it.
    pub fn ignores(&self, path: &[u8], is_directory: bool) -> bool {
        path::ancestors(path).skip(1).any(|directory| self.excludes(directory, true))
            || self.excludes(path, is_directory)
    }

    pub(super) fn push<'a>(&'a self, stack: &mut Stack<'a>, directory: &[u8]) {
        let prefix_length = if directory.is_empty() { 0 } else { directory.len() + 1 };
        stack.extend(self.by_directory.get(directory).map(|list| (prefix_length, list)));
    }

    pub(super) fn last_match<'a>(&'a self, stack: &Stack<'a>, subject: &Subject<'_>) -> Option<Hit<'a>> {
        let nested = stack.iter().rev().find_map(|&(base, list)| list.last_match(subject, base));
        nested.or_else(|| self.shared.iter().find_map(|list| list.last_match(subject, 0)))
    }
}

/// As in git, a file that cannot be read has no rules.
fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match disk::read_start(file, MAX_FILE_BYTES + 1) {
        Ok(content) if content.len() as u64 > MAX_FILE_BYTES => {
            let message = format!("{} is over the limit of 16 MiB for an ignore file.", Text::from(file));
            Err(Error::new(Code::OutputLimit, message).at(file))
        }
        content => Ok(content.ok()),
    }
}
