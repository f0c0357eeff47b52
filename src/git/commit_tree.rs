//! Making commits from trees. No ref moves and no hook runs.

use bstr::ByteSlice;

use super::timed_command::TimedCommand;
use super::{CommitId, Repo, TreeId};
use crate::call::Call;
use crate::error::Result;

const AUTHOR_VARIABLES: [&str; 3] = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];

impl Repo {
    /// A commit in the user's name, which is signed if they sign their commits.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &[u8],
        call: &Call,
    ) -> Result<CommitId> {
        self.user_commit_command(tree, parents, call)?.input(message).text().map(CommitId::new)
    }

    /// As `commit_tree`, with the author and the message of `original`.
    pub fn copy_commit(
        &self,
        original: &CommitId,
        tree: &TreeId,
        parent: &CommitId,
        call: &Call,
    ) -> Result<CommitId> {
        let log = self
            .without_hooks(&["log", "-1", "--no-show-signature", "--no-mailmap", "--encoding=UTF-8"], call)?;
        let log = log.args(&["--date=raw", "--format=format:%an%x00%ae%x00@%ad%x00%B", original, "--"]);
        let description = log.bytes()?;
        let mut fields = description.splitn_str(4, "\0");
        let mut commit = self.user_commit_command(tree, &[parent], call)?;
        for (name, value) in AUTHOR_VARIABLES.into_iter().zip(&mut fields) {
            commit = commit.with(|command| command.env(name, value));
        }
        commit.input(fields.next().unwrap_or_default()).text().map(CommitId::new)
    }

    /// A commit that no branch will have, so it needs neither a signature nor the user's name.
    pub fn bookkeeping_commit(
        &self,
        tree: &str,
        parents: &[&CommitId],
        message: &str,
        call: &Call,
    ) -> Result<CommitId> {
        let mut commit = self.without_hooks(&["commit-tree", "--no-gpg-sign", tree], call)?;
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            commit = commit.with(|command| command.env(name, "gitkeel"));
        }
        with_parents(commit, parents).input(format!("{message}\n")).text().map(CommitId::new)
    }

    /// A bookkeeping commit with the files of `source`, which is a commit or a tree, and with other parents.
    pub fn reparented(&self, source: &str, parents: &[&CommitId], call: &Call) -> Result<CommitId> {
        self.bookkeeping_commit(&format!("{source}^{{tree}}"), parents, "gitkeel", call)
    }

    fn user_commit_command<'a>(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        call: &'a Call,
    ) -> Result<TimedCommand<'a>> {
        // Unlike `git commit`, `commit-tree` does not read this setting itself.
        let signing =
            if self.config(call)?.is_true("commit.gpgsign") { "--gpg-sign" } else { "--no-gpg-sign" };
        Ok(with_parents(self.without_hooks(&["commit-tree", signing, tree], call)?, parents).hook_timeout())
    }
}

/// Also declares the message to be UTF-8, whatever encoding the user has configured.
fn with_parents<'a>(commit: TimedCommand<'a>, parents: &[&CommitId]) -> TimedCommand<'a> {
    let commit = commit.config("i18n.commitEncoding", "UTF-8");
    parents.iter().fold(commit, |commit, parent| commit.args(&["-p", parent]))
}
