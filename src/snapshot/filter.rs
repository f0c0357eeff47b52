//! Sorts untracked paths into kept and skipped. Pure: its caller gives it all that it knows of the disk.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use super::budget;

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
    let rules = DirectoryRules { large: large_directories(&untracked, limits), limits, tracked };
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
        let is_judged_by_name = limits.names_skip == NameRule::Anything;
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
    limits: &'a Limits,
    tracked: &'a T,
    large: HashSet<&'a RepoPath>,
}

impl<T: IndexLookup> DirectoryRules<'_, T> {
    /// The outermost directory above `path` that a rule skips. The root is never skipped.
    fn outermost_skipped(&self, path: &RepoPath) -> Option<Skipped> {
        path.find_iter("/").find_map(|end| {
            Some(Skipped::new(path.first_bytes(end + 1), self.reason(path.first_bytes(end))?, None))
        })
    }

    fn reason(&self, directory: &RepoPath) -> Option<SkipReason> {
        let Self { limits, tracked, large } = self;
        if limits.ignored_names.contains(directory.name())
            && (limits.names_skip == NameRule::Anything || !tracked.holds_tracked_files(directory))
        {
            return Some(SkipReason::IgnoredName);
        }
        large.contains(directory).then_some(SkipReason::LargeDirectory)
    }
}
