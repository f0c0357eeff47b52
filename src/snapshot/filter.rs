//! Sorts untracked paths into kept and skipped. Pure: its caller gives it all that it knows of the disk.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use super::budget;
use super::source::{self, SECRETS_FILE};
use super::types::{
    Filtered, IndexLookup, Limits, NameRule, SkipReason, Skipped, UntrackedKind, UntrackedPath,
};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// The files that have passed the rules which need no sizes.
pub struct Candidates {
    /// Sorted, and without the forced ones.
    pub files: Vec<RepoPathBuf>,
    forced: Vec<RepoPathBuf>,
    skipped: Vec<Skipped>,
}

impl Candidates {
    /// `size` gives `None` for a file that cannot be read. It is asked only of files that might be kept.
    pub fn within_budget(
        &self,
        limits: &Limits,
        tracked: &impl IndexLookup,
        size: impl Fn(&RepoPath) -> Option<u64>,
    ) -> Filtered {
        let mut result = Filtered { kept: Vec::new(), skipped: self.skipped.clone() };
        for path in &self.forced {
            match size(path) {
                Some(_) => result.kept.push(path.clone()),
                None => result.skipped.push(Skipped::new(path, SkipReason::Unreadable, None)),
            }
        }
        budget::apply(&self.files, limits, tracked, &size, &mut result);
        result.kept.sort();
        result.skipped.sort_by(|left, right| left.path.cmp(&right.path));
        result.skipped.dedup_by(|later, earlier| earlier.covers(&later.path));
        result
    }
}

pub fn apply_rules(
    mut untracked: Vec<UntrackedPath>,
    limits: &Limits,
    tracked: &impl IndexLookup,
) -> Candidates {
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
    let mut clear_directory: &RepoPath = RepoPath::ROOT;
    for UntrackedPath { path, kind } in &untracked {
        if *kind == UntrackedKind::ForcedFile {
            result.forced.push(path.clone());
            continue;
        }
        let (directory, name) = path.parent_and_name();
        if directory != clear_directory && !result.skipped.last().is_some_and(|skipped| skipped.covers(path))
        {
            match rules.outermost_skipped(path) {
                Some(skipped) => result.skipped.push(skipped),
                None => clear_directory = directory,
            }
        }
        if let Some(skipped) = result.skipped.last_mut().filter(|skipped| skipped.covers(path)) {
            skipped.files.extend((skipped.reason == SkipReason::LargeDirectory).then(|| path.clone()));
            continue;
        }
        let is_judged_by_name = limits.names_skip == NameRule::Anything || name == SECRETS_FILE;
        let reason = match kind {
            UntrackedKind::NestedRepository => SkipReason::NestedRepository,
            UntrackedKind::UnreadableDirectory => SkipReason::Unreadable,
            UntrackedKind::Local => SkipReason::IgnoredName,
            _ if is_judged_by_name && limits.ignored_names.contains(name) => SkipReason::IgnoredName,
            _ => {
                result.files.push(path.clone());
                continue;
            }
        };
        result.skipped.push(Skipped::new(path, reason, None));
    }
    result
}

fn large_directories<'a>(untracked: &'a [UntrackedPath], limits: &Limits) -> HashSet<&'a RepoPath> {
    let directory_of = |file: &'a UntrackedPath| file.path.parent();
    let mut counts = HashMap::<_, usize>::new();
    for run in
        untracked.chunk_by(|left, right| left.kind == right.kind && left.path.parent() == right.path.parent())
    {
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
    untracked: &'a [UntrackedPath],
    limits: &'a Limits,
    tracked: &'a T,
    large: HashSet<&'a RepoPath>,
    /// The directories found to hold source, which would otherwise be judged again for each of their subdirectories.
    spared: HashSet<&'a RepoPath>,
}

impl<'a, T: IndexLookup> DirectoryRules<'a, T> {
    /// The outermost directory above `path` that a rule skips. The root is never skipped.
    fn outermost_skipped(&mut self, path: &'a RepoPath) -> Option<Skipped> {
        path.find_iter("/").find_map(|end| {
            Some(Skipped::new(path.first_bytes(end + 1), self.reason(path.first_bytes(end))?, None))
        })
    }

    fn reason(&mut self, directory: &'a RepoPath) -> Option<SkipReason> {
        let Self { untracked, limits, tracked, .. } = *self;
        let has_name = limits.ignored_names.contains(directory.name());
        let is_large = self.large.contains(directory);
        if !(has_name || is_large) || self.spared.contains(directory) {
            return None;
        }
        let is_source = || source::is_tracked_or_moved(directory, untracked, tracked);
        let is_spared = || match limits.names_skip {
            NameRule::Anything => false,
            NameRule::UntrackedFolders => tracked.holds_tracked_files(directory),
            NameRule::AllButSource => source::only_has_common_name(directory, untracked) || is_source(),
        };
        if has_name && !is_spared() {
            return Some(SkipReason::IgnoredName);
        }
        if is_large && !(limits.count_spares_source && is_source()) {
            return Some(SkipReason::LargeDirectory);
        }
        self.spared.insert(directory);
        None
    }
}
