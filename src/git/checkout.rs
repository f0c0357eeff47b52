//! Adding worktrees, and having git write their files.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::timed_command::TimedCommand;
use super::{CommitId, GitCommand, RefName, Repo};
use crate::call::Call;
use crate::error::Result;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// Put before a filter's command, which may use files of the real work tree, such as `.lfsconfig` or a script.
const IN_THE_WORK_TREE: &[u8] = br#"cd "$GITKEEL_WORK_TREE" || exit; GIT_WORK_TREE=$GITKEEL_WORK_TREE; "#;

impl Repo {
    /// Registers a worktree at `dir`, with a detached HEAD and no files.
    pub fn add_empty_worktree(&self, dir: &Path, commit: &CommitId, call: &Call) -> Result<()> {
        let add = self.without_hooks(&["worktree", "add", "--quiet", "--detach", "--no-checkout"], call)?;
        add.arg(dir).args(&[commit]).run()
    }

    /// The folders of the worktrees whose HEAD names `branch`.
    pub fn worktrees_on(&self, branch: &RefName, call: &Call) -> Result<Vec<PathBuf>> {
        let listing = self.without_hooks(&["worktree", "list", "--porcelain", "-z"], call)?.bytes()?;
        Ok(parse_worktrees_on(&listing, branch))
    }

    /// Makes the index and the files of a new worktree those of HEAD.
    pub fn check_out_head(&self, call: &Call) -> Result<()> {
        self.check_out(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"], Vec::new(), call)
    }

    /// Writes every file of the index into an empty folder.
    pub fn check_out_index(&self, call: &Call) -> Result<()> {
        self.check_out(&["checkout-index", "--all", "--index"], Vec::new(), call)
    }

    /// Writes the index's files at `paths`, which are missing.
    pub fn check_out_paths(&self, paths: &[&RepoPathBuf], call: &Call) -> Result<()> {
        self.check_out(&["checkout-index", "--index", "-z", "--stdin"], text::as_records(paths), call)
    }

    fn check_out(&self, args: &[&str], input: Vec<u8>, call: &Call) -> Result<()> {
        let attempt = self.without_hooks(args, call)?.input(input).network_timeout().attempt()?;
        attempt.map(drop).map_err(|failed| match failed.into_error() {
            error if error.is_killed_git() || !self.index_lock_file().exists() => error,
            _ => self.index_lock_error(),
        })
    }

    /// Moves the index from the commit or tree `from` to `to`, and writes the files that change into `empty_dir`.
    /// Sparse rules apply.
    pub fn check_out_changes(&self, from: &str, to: &CommitId, empty_dir: &Path, call: &Call) -> Result<()> {
        self.writing_into(empty_dir, &["read-tree", "-m", "-u", "--no-recurse-submodules", from, to], call)?
            .run()
    }

    /// Writes the index's files at `paths` into `empty_dir`.
    pub fn check_out_into(&self, paths: &[&RepoPathBuf], empty_dir: &Path, call: &Call) -> Result<()> {
        let args = ["checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin"];
        self.writing_into(empty_dir, &args, call)?.input(text::as_records(paths)).run()
    }

    /// A command that takes `dir` for the work tree, while its filters run in the real one.
    fn writing_into<'a>(&self, dir: &Path, args: &[&str], call: &'a Call) -> Result<TimedCommand<'a>> {
        let config = self.config(call)?;
        let with_filters = |git: GitCommand| {
            let git = git.env("GITKEEL_WORK_TREE", self.root.as_path());
            let filters = config.smudge_filters();
            filters.fold(git, |git, (key, filter)| git.config(key, [IN_THE_WORK_TREE, filter].concat()))
        };
        Ok(self.over(dir).without_hooks(args, call)?.with(with_filters).network_timeout())
    }

    /// The bytes that a checkout of `commit` would write at `path`.
    pub fn checked_out_content(&self, commit: &CommitId, path: &RepoPath, call: &Call) -> Result<Vec<u8>> {
        let show = self
            .without_hooks(&["cat-file", "--filters"], call)?
            .arg([commit.as_bytes(), b":", path].concat());
        show.with(GitCommand::unlimited).network_timeout().bytes()
    }
}

fn parse_worktrees_on(listing: &[u8], branch: &RefName) -> Vec<PathBuf> {
    let mut dir = PathBuf::new();
    let mut found = Vec::new();
    for line in text::records(listing) {
        match line.split_once_str(" ") {
            Some((b"worktree", path)) => dir = Text::from(path).to_path_buf(),
            Some((b"branch", name)) if name == branch.as_bytes() => found.push(dir.clone()),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_worktree_on_the_branch_is_found() {
        let listing = b"worktree /a b\0HEAD c\0branch refs/heads/x\0\0worktree /c\0HEAD c\0detached\0\0\
            worktree /d\0HEAD c\0branch refs/heads/xy\0\0worktree /e\0HEAD c\0branch refs/heads/x\0locked\0\0";
        for (branch, expected) in [("x", vec!["/a b", "/e"]), ("xy", vec!["/d"]), ("z", vec![])] {
            let found = parse_worktrees_on(listing, &RefName::new(format!("refs/heads/{branch}")));
            assert_eq!(found, expected.into_iter().map(PathBuf::from).collect::<Vec<_>>(), "{branch}");
        }
    }
}
