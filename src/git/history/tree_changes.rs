//! The files that differ between two revisions. Blocks.

use gix_hash::ObjectId;

use super::local::History;
use super::revision::Peel;
use crate::call::Call;
use crate::error::{Code, Result};
use crate::git::changes::raw::{RAW, raw_changes};
use crate::git::refs::IfCertain;
use crate::git::{CommitId, GitCommand, Mode, RawChange, Repo, Selection};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

impl Repo {
    /// The files that differ between two revisions, at least among `paths`.
    ///
    /// With `from_merge_base`, `from` stands for the commit where the two parted.
    pub fn tree_changes(
        &self,
        [from, to]: [&Text; 2],
        from_merge_base: bool,
        paths: &[RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<RawChange>> {
        let in_process = self.history(call).and_then(|history| {
            let trees = if from_merge_base {
                let tips = history.commits_named([from, to])?;
                [history.tree_of(history.merge_base(tips)??)?, history.tree_of(tips[1])?]
            } else {
                [history.tree_named(from)?, history.tree_named(to)?]
            };
            history.changed_files(trees, paths)
        });
        in_process.map_or_else(|| self.tree_changes_from_git([from, to], from_merge_base, paths, call), Ok)
    }

    fn tree_changes_from_git(
        &self,
        [from, to]: [&Text; 2],
        from_merge_base: bool,
        paths: &[RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<RawChange>> {
        let diff = self
            .read(&["diff-tree", "-r"])
            .args(RAW)
            .args(from_merge_base.then_some("--merge-base").as_slice());
        // Git would read the whole index, though two trees need none.
        let diff = diff.index_file(&self.git_dir.join("gitkeel/no-index"));
        let kind = if from_merge_base { Peel::Commit } else { Peel::Tree };
        let run = |names: Vec<Text>| {
            let diff = names.into_iter().fold(diff.clone(), GitCommand::arg).paths(paths);
            raw_changes(&diff.run(call)?.stdout)
        };
        match self.with_revisions(&[from, to], kind, call, run) {
            // Git refuses `--merge-base` if there is no merge base, or more than one.
            Err(error) if from_merge_base && error.code == Code::GitFailed => {
                self.tree_changes([&self.required_merge_base([from, to], call)?, to], false, paths, call)
            }
            changes => changes,
        }
    }

    /// The files that differ between two commits. `None` stands for one without files.
    pub fn commit_changes(&self, commits: [Option<&CommitId>; 2], call: &Call) -> Result<Vec<RawChange>> {
        if commits[0] == commits[1] {
            return Ok(Vec::new());
        }
        let [from, to] = commits.map(|commit| self.or_empty_tree(commit.map(|commit| commit.0)));
        self.changes_between([from?, to?], call)
    }

    /// As `commit_changes`, where each side is a commit or a tree.
    pub fn changes_between(&self, [from, to]: [ObjectId; 2], call: &Call) -> Result<Vec<RawChange>> {
        let in_process = self
            .history(call)
            .and_then(|history| history.changed_files([history.tree_of(from)?, history.tree_of(to)?], &[]));
        in_process
            .map_or_else(|| self.tree_changes_from_git([&from.into(), &to.into()], false, &[], call), Ok)
    }
}

impl History<'_> {
    fn changed_files(&self, trees: [ObjectId; 2], paths: &[RepoPathBuf]) -> IfCertain<Vec<RawChange>> {
        let selection =
            if paths.is_empty() { Selection::everything() } else { Selection::exactly(paths.to_vec()) };
        let mut changes = self.objects.local.compare_trees(trees, &selection, self.call)?;
        changes.retain(|change| change.before.mode != Mode::TREE && change.after.mode != Mode::TREE);
        Some(changes)
    }
}
