//! The files that differ between two revisions. Blocks.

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
        if let Some(changes) = self.tree_changes_in_process([from, to], from_merge_base, paths, call) {
            return Ok(changes);
        }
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
        self.tree_changes([&from?.into(), &to?.into()], false, &[], call)
    }

    fn tree_changes_in_process(
        &self,
        [from, to]: [&Text; 2],
        from_merge_base: bool,
        paths: &[RepoPathBuf],
        call: &Call,
    ) -> IfCertain<Vec<RawChange>> {
        let history = self.history(call)?;
        let trees = if from_merge_base {
            let tips = history.commits_named([from, to])?;
            let base = history.merge_base(tips)??;
            [history.objects.local.tree_of_commit(&base)?, history.objects.local.tree_of_commit(&tips[1])?]
        } else {
            [history.tree_named(from)?, history.tree_named(to)?]
        };
        let selection =
            if paths.is_empty() { Selection::everything() } else { Selection::exactly(paths.to_vec()) };
        let mut changes = history.objects.local.compare_trees(trees, &selection, call)?;
        changes.retain(|change| change.before.mode != Mode::TREE && change.after.mode != Mode::TREE);
        Some(changes)
    }
}
