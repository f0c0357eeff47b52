//! Sorts untracked paths into kept and skipped. Pure: its caller gives it all that it knows of the disk.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::budget;
use super::source::{self, SECRETS_FILE};
use crate::path;
use crate::text::Text;

pub const DEFAULT_IGNORED_NAMES: &[&str] = &[
    "node_modules",
    ".venv",
    "venv",
    "env",
    ".env",
    "dist",
    "build",
    ".pytest_cache",
    ".mypy_cache",
    ".cache",
    ".tox",
    "__pycache__",
];

pub struct Limits {
    pub ignored_names: HashSet<Text>,
    pub large_directory_files: usize,
    pub large_file_bytes: u64,
    pub max_files: usize,
    pub max_bytes: u64,
    /// Whether what looks like source is kept despite its name.
    pub names_spare_source: bool,
    /// The same, despite its number of files.
    pub count_spares_source: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Untracked {
    /// A directory's ends in "/".
    pub path: Text,
    pub kind: UntrackedKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UntrackedKind {
    ForcedFile,
    File,
    NestedRepository,
    UnreadableDirectory,
}

pub trait Tracked {
    fn holds_tracked_files(&self, directory: &[u8]) -> bool;

    /// Whether a tracked file of this name, in any directory, is missing from the disk.
    fn misses_file_named(&self, _name: &[u8]) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    IgnoredName,
    LargeFile,
    LargeDirectory,
    NestedRepository,
    Budget,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub path: Text,
    pub reason: Reason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip)]
    pub files: Vec<Text>,
}

impl Skipped {
    pub fn new(path: &[u8], reason: Reason, size: Option<u64>) -> Self {
        Self { path: path.into(), reason, size, files: Vec::new() }
    }

    fn covers(&self, path: &[u8]) -> bool {
        self.path.ends_with(b"/") && path.starts_with(&self.path)
    }
}

/// Both lists are sorted by path, and no skipped entry lies under another.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Filtered {
    pub kept: Vec<Text>,
    pub skipped: Vec<Skipped>,
}

/// What has passed the rules that need no sizes.
pub struct Candidates {
    /// Sorted, and without the forced ones.
    pub files: Vec<Text>,
    forced: Vec<Text>,
    skipped: Vec<Skipped>,
}

impl Candidates {
    /// `size` gives `None` for a file that cannot be read. It is asked only of files that might be kept.
    pub fn within_budget(
        &self,
        limits: &Limits,
        tracked: &impl Tracked,
        size: impl Fn(&[u8]) -> Option<u64>,
    ) -> Filtered {
        let mut result = Filtered { kept: Vec::new(), skipped: self.skipped.clone() };
        for path in &self.forced {
            match size(path) {
                Some(_) => result.kept.push(path.clone()),
                None => result.skipped.push(Skipped::new(path, Reason::Unreadable, None)),
            }
        }
        budget::apply(&self.files, limits, tracked, &size, &mut result);
        result.kept.sort();
        result.skipped.sort_by(|left, right| left.path.cmp(&right.path));
        result.skipped.dedup_by(|later, earlier| earlier.covers(&later.path));
        result
    }
}

pub fn apply_rules(mut untracked: Vec<Untracked>, limits: &Limits, tracked: &impl Tracked) -> Candidates {
    // Sorted, all that a directory holds is adjacent, and a path listed twice keeps its forced form.
    untracked.sort();
    untracked.dedup_by(|later, earlier| later.path == earlier.path);
    let mut rules = DirectoryRules {
        large: large_directories(&untracked, limits),
        untracked: &untracked,
        limits,
        tracked,
        spared: HashSet::new(),
    };
    let mut result = Candidates { files: Vec::new(), forced: Vec::new(), skipped: Vec::new() };
    let mut clear_directory: &[u8] = b"";
    for Untracked { path, kind } in &untracked {
        if *kind == UntrackedKind::ForcedFile {
            result.forced.push(path.clone());
            continue;
        }
        let (directory, name) = path::split(path);
        if directory != clear_directory && !result.skipped.last().is_some_and(|skipped| skipped.covers(path))
        {
            match rules.outermost_skipped(path) {
                Some(skipped) => result.skipped.push(skipped),
                None => clear_directory = directory,
            }
        }
        if let Some(skipped) = result.skipped.last_mut().filter(|skipped| skipped.covers(path)) {
            skipped.files.extend((skipped.reason == Reason::LargeDirectory).then(|| path.clone()));
            continue;
        }
        let is_judged_by_name = !limits.names_spare_source || name == SECRETS_FILE;
        let reason = match kind {
            UntrackedKind::NestedRepository => Reason::NestedRepository,
            UntrackedKind::UnreadableDirectory => Reason::Unreadable,
            _ if is_judged_by_name && limits.ignored_names.contains(name) => Reason::IgnoredName,
            _ => {
                result.files.push(path.clone());
                continue;
            }
        };
        result.skipped.push(Skipped::new(path, reason, None));
    }
    result
}

fn large_directories<'a>(untracked: &'a [Untracked], limits: &Limits) -> HashSet<&'a [u8]> {
    let directory_of = |file: &'a Untracked| path::split(&file.path).0;
    let mut counts = HashMap::<_, usize>::new();
    for run in untracked.chunk_by(|left, right| {
        left.kind == right.kind && path::split(&left.path).0 == path::split(&right.path).0
    }) {
        if run[0].kind == UntrackedKind::File {
            *counts.entry(directory_of(&run[0])).or_default() += run.len();
        }
    }
    counts
        .into_iter()
        .filter(|(_, count)| *count >= limits.large_directory_files)
        .map(|(directory, _)| directory)
        .collect()
}

struct DirectoryRules<'a, T> {
    untracked: &'a [Untracked],
    limits: &'a Limits,
    tracked: &'a T,
    large: HashSet<&'a [u8]>,
    /// Those found to hold source, which would otherwise be judged again for each of their subdirectories.
    spared: HashSet<&'a [u8]>,
}

impl<'a, T: Tracked> DirectoryRules<'a, T> {
    /// The root is never skipped.
    fn outermost_skipped(&mut self, path: &'a [u8]) -> Option<Skipped> {
        path.find_iter("/")
            .find_map(|end| Some(Skipped::new(&path[..=end], self.reason(&path[..end])?, None)))
    }

    fn reason(&mut self, directory: &'a [u8]) -> Option<Reason> {
        let Self { untracked, limits, tracked, .. } = *self;
        let has_name = limits.ignored_names.contains(path::split(directory).1);
        let is_large = self.large.contains(directory);
        if !(has_name || is_large) || self.spared.contains(directory) {
            return None;
        }
        let is_source = || source::is_tracked_or_moved(directory, untracked, tracked);
        if has_name
            && !(limits.names_spare_source
                && (source::only_has_common_name(directory, untracked) || is_source()))
        {
            return Some(Reason::IgnoredName);
        }
        if is_large && !(limits.count_spares_source && is_source()) {
            return Some(Reason::LargeDirectory);
        }
        self.spared.insert(directory);
        None
    }
}
