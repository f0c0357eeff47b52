//! Sorts untracked paths into kept and skipped. Pure: all that it knows of the disk comes through `Facts`.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::budget;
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

pub trait Facts {
    /// `None` if the file cannot be read. Asked only of files that might be kept.
    fn size(&self, path: &[u8]) -> Option<u64>;
    fn holds_tracked_files(&self, directory: &[u8]) -> bool;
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

pub fn filter(mut untracked: Vec<Untracked>, limits: &Limits, facts: &impl Facts) -> Filtered {
    // Sorted, all that a directory holds is adjacent, and a path listed twice keeps its forced form.
    untracked.sort();
    untracked.dedup_by(|later, earlier| later.path == earlier.path);
    let mut result = Filtered::default();
    let candidates = apply_rules(&untracked, limits, facts, &mut result);
    budget::apply(&candidates, limits, facts, &mut result);
    result.kept.sort();
    result.skipped.sort_by(|left, right| left.path.cmp(&right.path));
    result.skipped.dedup_by(|later, earlier| earlier.covers(&later.path));
    result
}

/// Applies the rules that need no sizes, and returns the files that pass them.
fn apply_rules<'a>(
    untracked: &'a [Untracked],
    limits: &Limits,
    facts: &impl Facts,
    result: &mut Filtered,
) -> Vec<&'a Text> {
    let large = large_directories(untracked, limits);
    // The last skipped entry must stay the directory that is being passed through.
    let (mut candidates, mut unreadable) = (Vec::new(), Vec::new());
    let mut clear_directory: &[u8] = b"";
    for Untracked { path, kind } in untracked {
        if *kind == UntrackedKind::ForcedFile {
            match facts.size(path) {
                Some(_) => result.kept.push(path.clone()),
                None => unreadable.push(Skipped::new(path, Reason::Unreadable, None)),
            }
            continue;
        }
        let (directory, name) = path::split(path);
        if directory != clear_directory && !result.skipped.last().is_some_and(|skipped| skipped.covers(path))
        {
            match outermost_skipped(path, limits, &large) {
                Some(skipped) => result.skipped.push(skipped),
                None => clear_directory = directory,
            }
        }
        if let Some(skipped) = result.skipped.last_mut().filter(|skipped| skipped.covers(path)) {
            skipped.files.extend((skipped.reason == Reason::LargeDirectory).then(|| path.clone()));
            continue;
        }
        let reason = match kind {
            UntrackedKind::NestedRepository => Reason::NestedRepository,
            UntrackedKind::UnreadableDirectory => Reason::Unreadable,
            _ if limits.ignored_names.contains(name) => Reason::IgnoredName,
            _ => {
                candidates.push(path);
                continue;
            }
        };
        result.skipped.push(Skipped::new(path, reason, None));
    }
    result.skipped.append(&mut unreadable);
    candidates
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

/// The root is never skipped.
fn outermost_skipped(path: &[u8], limits: &Limits, large: &HashSet<&[u8]>) -> Option<Skipped> {
    path.find_iter("/").find_map(|end| {
        let directory = &path[..end];
        let by_name = limits.ignored_names.contains(path::split(directory).1).then_some(Reason::IgnoredName);
        let reason = by_name.or_else(|| large.contains(directory).then_some(Reason::LargeDirectory))?;
        Some(Skipped::new(&path[..=end], reason, None))
    })
}
