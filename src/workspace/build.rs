//! Merges and rebases as objects alone, so that a conflict or a crash leaves no trace in any work tree.

use bstr::ByteSlice;

use super::job::Job;
use super::outcome::{Flow, Halt, Outcome};
use super::work::{Commit, Work};
use crate::error::{Code, Error, Result};
use crate::git::{GitCommand, Step};
use crate::text::{self, Text};

impl<'a> Job<'a> {
    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text()
    }

    pub fn empty_tree(&self) -> Result<String> {
        self.git.commit_or_empty_tree(None, self.call)
    }

    /// The merged tree.
    pub fn merge(&self, onto: &str, other: &str) -> Flow<String> {
        self.merge_as(onto, onto, other)
    }

    /// The tree of `onto` with the changes from `start` to `end`.
    pub fn pick(&self, onto: &str, start: Option<&str>, end: &str) -> Flow<String> {
        // Git 2.39 cannot be told the merge base, but finds it from this commit's parent.
        let stand_in = self.bookkeeping_commit(&format!("{onto}^{{tree}}"), start.as_slice(), "gitkeel")?;
        self.merge_as(onto, &stand_in, end)
    }

    /// The same where `end` does not descend from `start`, which may be a tree.
    pub fn pick_apart(&self, onto: &str, start: &str, end: &str) -> Flow<String> {
        let root = self.bookkeeping_commit(&format!("{start}^{{tree}}"), &[], "gitkeel")?;
        let end = self.bookkeeping_commit(&format!("{end}^{{tree}}"), &[&root], "gitkeel")?;
        self.pick(onto, Some(&root), &end)
    }

    fn merge_as(&self, onto: &str, ours: &str, theirs: &str) -> Flow<String> {
        // Away from any work tree, whose uncommitted `.gitattributes` git would obey. Older gits then obey none.
        let nowhere = self.project.scratch.directory()?;
        let git = self.git.within(nowhere.path(), &self.project.common_dir);
        let merge = git.quietly(
            &[
                "merge-tree",
                "--write-tree",
                "-z",
                "--name-only",
                "--no-messages",
                "--allow-unrelated-histories",
                ours,
                theirs,
            ],
            self.call,
        );
        let output = merge.with(|read| {
            let read = read.env("GIT_WORK_TREE", nowhere.path()).index_file(&nowhere.path().join("index"));
            if git.version() >= (2, 43) { read.env("GIT_ATTR_SOURCE", onto) } else { read }
        });
        let output = output.slow().output()?;
        let records: Vec<_> = text::records(&output.streams.stdout).collect();
        // It exits with 1 for a bad name too, but then gives no tree.
        match (output.exit.code, records.as_slice()) {
            (Some(0), [tree, ..]) => Ok(tree.to_str_lossy().into()),
            (Some(1), [_, paths @ ..]) => Err(Halt::With(Outcome::Conflict {
                paths: paths.iter().copied().map(Text::from).collect(),
                onto: onto.into(),
            })),
            _ => {
                Err(Error::new(Code::GitFailed, format!("git merge-tree failed: {:?}", output.transcript()))
                    .with_streams(output.streams)
                    .into())
            }
        }
    }

    /// Rebases the work, and gives the new tip. A commit that has become empty is dropped.
    pub fn replay(&self, work: &Work, onto: &str) -> Flow<String> {
        let mut tip = onto.to_owned();
        for commit in &work.commits {
            if commit.parents == [tip.as_str()] {
                tip.clone_from(&commit.id);
                continue;
            }
            let tree = self.apply(commit, &tip).map_err(|halt| match halt {
                Halt::With(Outcome::Conflict { paths, .. }) => {
                    Halt::With(Outcome::Conflict { paths, onto: onto.into() })
                }
                other => other,
            })?;
            let was_empty = || match commit.parents.as_slice() {
                [parent] => Ok::<_, Error>(self.tree_of(parent)? == self.tree_of(&commit.id)?),
                _ => Ok(false),
            };
            if tree != self.tree_of(&tip)? || was_empty()? {
                tip = self.copy_commit(&commit.id, &tree, &tip)?;
            }
        }
        Ok(tip)
    }

    /// The tree of `onto` with what the commit itself changes.
    fn apply(&self, commit: &Commit, onto: &str) -> Flow<String> {
        match commit.parents.as_slice() {
            // Its change against the first parent would bring back what the base has taken out since.
            [own, base] if commit.merges_base => self.pick_apart(onto, &self.merge(own, base)?, &commit.id),
            parents => self.pick(onto, parents.first().map(String::as_str), &commit.id),
        }
    }

    /// With the author and the message of `original`.
    fn copy_commit(&self, original: &str, tree: &str, parent: &str) -> Result<String> {
        let format = [
            "log",
            "-1",
            "--no-show-signature",
            "--no-mailmap",
            "--encoding=UTF-8",
            "--date=raw",
            "--format=format:%an%x00%ae%x00@%ad%x00%B",
        ];
        let described = self.git(&format).args(&[original, "--"]).bytes()?;
        let mut fields = described.splitn_str(4, "\0");
        let as_author = |read: GitCommand| {
            let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
            names.into_iter().zip(&mut fields).fold(read, |read, (name, value)| read.env(name, value))
        };
        self.commit_tree(tree, &[parent]).with(as_author).input(fields.next().unwrap_or_default()).text()
    }

    /// Signed if the user signs, which `commit-tree` does not find out by itself. The message is its input.
    pub fn commit_tree(&self, tree: &str, parents: &[&str]) -> Step<'a> {
        let signing = if self.git.config.is_true("commit.gpgsign") { "--gpg-sign" } else { "--no-gpg-sign" };
        let commit = self
            .git(&["commit-tree", signing, tree])
            .with(|read| read.config("i18n.commitEncoding", "UTF-8"))
            .patient();
        parents.iter().fold(commit, |commit, parent| commit.args(&["-p", parent]))
    }

    pub fn bookkeeping_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        self.git.bookkeeping_commit(tree, parents, message, self.call)
    }
}
