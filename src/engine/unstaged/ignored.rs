//! The ignored paths of a status. No watcher covers them, so they are listed on every read. Blocks.

use bstr::ByteSlice;

use crate::engine::fallback::{Fallback, OrFallback};
use crate::engine::incremental::path_tree::PathTree;
use crate::engine::reader::Reader;
use crate::engine::sweep::plan::{Descent, IgnoredFiles, SweepOutput, SweepPlan, UntrackedFiles};
use crate::git::{Ignored, StatusQuery, Untracked};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::trace::{Reason, Source};

impl Reader<'_> {
    /// The sorted paths that `git status --ignored` lists for the whole tree.
    pub(in crate::engine) fn ignored(&self, query: &StatusQuery) -> OrFallback<Vec<RepoPathBuf>> {
        let listing = match (query.ignored, query.untracked) {
            (Ignored::Matching, Some(Untracked::No)) => return Err(Fallback(Reason::Options)),
            (Ignored::No, _) | (_, Some(Untracked::No)) => return Ok(Vec::new()),
            (Ignored::Matching, _) => IgnoredFiles::Outermost,
            (Ignored::Traditional, Some(Untracked::Normal)) => IgnoredFiles::OnePerDirectory,
            (Ignored::Traditional, _) => IgnoredFiles::All,
        };
        self.call.trace(|trace| trace.note(Source::Sweep, Reason::Options));
        let plan = SweepPlan {
            scope: &PathTree::EVERYTHING,
            untracked: UntrackedFiles::AllAndIgnored(listing),
            descent: Descent::WhereCertain,
        };
        let SweepOutput { mut ignored, mut untracked, doubtful, .. } = self.sweep(plan, &())?;
        if let Some((_, reason)) = doubtful.first() {
            return Err(Fallback(*reason));
        }
        ignored.sort_unstable();
        if listing == IgnoredFiles::OnePerDirectory {
            untracked.sort_unstable();
            ignored = ignored.iter().map(|file| self.outermost_with_only_ignored(file, &untracked)).collect();
            ignored.dedup();
        }
        // Git leaves out a directory that stands where a tracked file did.
        ignored.retain(|path| !path.ends_with(b"/") || self.inputs.index.at(path.without_slash()).is_empty());
        Ok(ignored)
    }

    /// The outermost directory above `file` that has no tracked or `untracked` file, or else the file itself.
    fn outermost_with_only_ignored(&self, file: &RepoPath, untracked: &[RepoPathBuf]) -> RepoPathBuf {
        let holds_only_ignored = |end: &usize| {
            let prefix = RepoPath::new(&file[..=*end]);
            let first = untracked.get(untracked.partition_point(|path| **path < *prefix));
            !first.is_some_and(|path| path.starts_with(prefix))
                && !self.inputs.index.has_directory(file.first_bytes(*end), self.inputs.settings.ignore_case)
        };
        let end = file.find_iter("/").find(holds_only_ignored);
        end.map_or(file, |end| file.first_bytes(end + 1)).to_owned()
    }
}
