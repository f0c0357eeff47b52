//! `git commit` of an index, with the user's hooks and signing, for repositories and tasks alike.

use std::path::Path;

use bstr::ByteSlice;

use super::quote::quote;
use super::{CommitId, RefName, Repo, TreeId, explain_lock};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::Output;
use crate::repo_path::RepoPathBuf;

pub enum CommitAttempt {
    Made(CommitId),
    /// A hook refused the commit, and printed this.
    Rejected(Output),
    IndexLocked,
    HeadMoved,
}

#[derive(Debug, PartialEq, Eq)]
struct NewCommit {
    id: CommitId,
    tree: TreeId,
    first_parent: Option<CommitId>,
}

pub fn check_message(name: &str, message: &[u8]) -> Result<()> {
    if message.trim_ascii().is_empty() {
        Err(Error::invalid(format!("Invalid `{name}`: it is empty.")))
    } else {
        Ok(())
    }
}

/// `embedded` repositories went in as a bare link, and the work inside the `left_out` submodules did not go in.
pub fn submodule_warnings<'a>(
    embedded: &[RepoPathBuf],
    left_out: impl IntoIterator<Item = &'a RepoPathBuf>,
) -> Vec<String> {
    let warn = |problem: &str, path: &RepoPathBuf| {
        format!("warning: {problem}: {}", quote(path, false).to_str_lossy())
    };
    let embedded = embedded.iter().map(|path| warn("adding embedded git repository", path));
    embedded
        .chain(left_out.into_iter().map(|path| warn("work inside a submodule is not committed", path)))
        .collect()
}

impl Repo {
    /// Commits the index, which must differ from `head`, the commit at which the caller saw HEAD. A commit that was
    /// made is reported even if the call was stopped during the `post-commit` hook.
    pub fn commit(
        &self,
        message: &[u8],
        head: Option<&str>,
        git_dir: &Path,
        common_dir: &Path,
        call: &Call,
    ) -> Result<CommitAttempt> {
        let is_private = self.index_file != self.git_dir.join("index");
        let planned_tree = if is_private { self.index_tree(call)? } else { None };
        let commit = self.as_user(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], call);
        let mut commit = commit.input(message).hook_timeout();
        if message.is_utf8() {
            commit = commit.config("i18n.commitEncoding", "UTF-8");
        }
        let outcome = commit.clone().output();
        let call = &call.past_stopping();
        let output = match outcome {
            Err(stop) if stop.is_stop() => return self.made_despite(stop, head, call),
            outcome => outcome?,
        };
        match output.exit.code {
            Some(0) if is_private => self.check_parent(head, planned_tree.as_ref(), call),
            Some(0) => Ok(CommitAttempt::Made(CommitId::new(
                self.without_hooks(&["rev-parse", "HEAD"], call)?.text()?,
            ))),
            // Git also exits with 1 when it cannot store the trees.
            Some(1) if self.index_tree(call)?.is_some() => Ok(CommitAttempt::Rejected(output)),
            Some(_) if !is_private && git_dir.join("index.lock").exists() => Ok(CommitAttempt::IndexLocked),
            Some(_) if self.resolve("HEAD", call)?.as_deref() != head => Ok(CommitAttempt::HeadMoved),
            Some(_) => {
                let branch = self.symbolic_ref("HEAD", call)?.unwrap_or_else(|| RefName::new("HEAD"));
                Err(explain_lock(commit.command.failure(output), common_dir, &branch))
            }
            None if is_private => self.made_despite(commit.command.failure(output), head, call),
            None => Err(commit.command.failure(output)),
        }
    }

    /// Reports the commit if git had made it before it was interrupted, and else the interruption.
    fn made_despite(&self, interruption: Error, head: Option<&str>, call: &Call) -> Result<CommitAttempt> {
        let first = self.commits_since(head, call).ok().and_then(|mut commits| commits.pop());
        match first.filter(|first| first.first_parent.as_deref() == head) {
            Some(first) if self.index_tree(call)?.as_ref() == Some(&first.tree) => {
                Ok(CommitAttempt::Made(first.id))
            }
            _ => Err(interruption),
        }
    }

    /// Takes the new commit back if another one came just before it. Its private index was built on `head`, so it would
    /// undo the other's changes.
    fn check_parent(
        &self,
        head: Option<&str>,
        planned_tree: Option<&TreeId>,
        call: &Call,
    ) -> Result<CommitAttempt> {
        let commits = self.commits_since(head, call)?;
        let (Some(last), Some(first)) = (commits.first(), commits.last()) else {
            return Ok(CommitAttempt::HeadMoved);
        };
        let is_planned = |commit: &NewCommit| Some(&commit.tree) == planned_tree;
        // If the first commit is ours, any later one is the post-commit hook's or someone else's.
        let is_in_place = first.first_parent.as_deref() == head && (commits.len() == 1 || is_planned(first));
        if let Some(parent) = last.first_parent.as_ref().filter(|_| !is_in_place)
            && (is_planned(last) || self.index_tree(call)?.as_ref() == Some(&last.tree))
        {
            self.without_hooks(
                &["update-ref", "-m", "gitkeel: HEAD had moved", "HEAD", parent, &last.id],
                call,
            )?
            .run()?;
            return Ok(CommitAttempt::HeadMoved);
        }
        Ok(CommitAttempt::Made(first.id.clone()))
    }

    /// The commits on HEAD's line of first parents that `head` lacks, newest first.
    fn commits_since(&self, head: Option<&str>, call: &Call) -> Result<Vec<NewCommit>> {
        let list = self.without_hooks(
            &["rev-list", "--first-parent", "--no-commit-header", "--format=%H %T %P"],
            call,
        )?;
        let list = list.args(&["--encoding=UTF-8", "HEAD", "--not"]).args(head.as_slice()).args(&["--"]);
        Ok(list.text()?.lines().filter_map(parse_new_commit).collect())
    }
}

fn parse_new_commit(line: &str) -> Option<NewCommit> {
    let mut ids = line.split_whitespace();
    Some(NewCommit {
        id: CommitId::new(ids.next()?),
        tree: TreeId::new(ids.next()?),
        first_parent: ids.next().map(CommitId::new),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_has_a_tree_and_perhaps_a_first_parent() {
        let commit = |parent: Option<&str>| {
            Some(NewCommit {
                id: CommitId::new("c"),
                tree: TreeId::new("t"),
                first_parent: parent.map(CommitId::new),
            })
        };
        for (line, expected) in [("c t ", commit(None)), ("c t p q", commit(Some("p"))), ("c", None)] {
            assert_eq!(parse_new_commit(line), expected, "{line}");
        }
    }
}
