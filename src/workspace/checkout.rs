//! The work trees of the repository: who has a branch checked out, and what would be in the way of moving it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::job::Job;
use super::names;
use crate::call::NETWORK_TIMEOUT;
use crate::engine::Engine;
use crate::error::Result;
use crate::git::{Operation, Runner, Worktree, repository_at};
use crate::status::{IgnoreSubmodules, Status, StatusOptions, Untracked};
use crate::text::Text;
use crate::{disk, path};

pub enum Checkout {
    /// With git in it.
    At(PathBuf, Runner),
    /// In the middle of a merge, a rebase or the like; or its folder is away.
    Busy,
}

impl Job<'_> {
    /// The git directory of each linked worktree.
    pub fn linked_git_dirs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let common_dir = self.project.common_dir.clone();
        disk::list(&common_dir, b"worktrees").map(move |(name, _)| path::on_disk(&common_dir, &name))
    }

    pub fn checkout_of(&self, branch: &str) -> Result<Option<Checkout>> {
        let full = names::head(branch);
        // A rebase or a bisection detaches HEAD, and comes back to the branch when it ends.
        let returns_to_it = |git_dir: PathBuf| {
            let files = [
                "rebase-merge/head-name",
                "rebase-apply/head-name",
                "rebase-merge/update-refs",
                "BISECT_START",
            ];
            let mut contents =
                files.iter().filter_map(|name| disk::read_start(&git_dir.join(name), 1 << 20).ok());
            contents.any(|content| {
                content.lines().any(|line| line == full.as_bytes() || line == branch.as_bytes())
            })
        };
        if self.linked_git_dirs().chain([self.project.common_dir.clone()]).any(returns_to_it) {
            return Ok(Some(Checkout::Busy));
        }
        let (mut dir, mut found) = (PathBuf::new(), Vec::new());
        for line in self.git(&["worktree", "list", "--porcelain", "-z"]).records()? {
            match line.split_once_str(" ") {
                Some((b"worktree", path)) => dir = Text::from(path).to_path_buf(),
                Some((b"branch", name)) if name == full.as_bytes() => found.push(dir.clone()),
                _ => {}
            }
        }
        Ok(found.first().map(|dir| match repository_at(dir) {
            Some(git_dir)
                if found.len() == 1
                    && Operation::from_files(&git_dir).is_none()
                    && !git_dir.join("index.lock").exists() =>
            {
                Checkout::At(dir.clone(), self.git.within(dir, &git_dir))
            }
            _ => Checkout::Busy,
        }))
    }

    /// Each path that differs between two commits, with git's letter for how.
    pub fn changes(&self, from: Option<&str>, to: &str) -> Result<Vec<(u8, Text)>> {
        let from = from.map_or_else(|| self.empty_tree(), |from| Ok(from.into()))?;
        let records =
            self.git(&["diff-tree", "-r", "-z", "--no-renames", "--name-status", &from, to]).records()?;
        Ok(records.as_chunks().0.iter().map(|[letter, path]| (letter[0], path.clone())).collect())
    }

    /// The tracked paths that differ from HEAD, staged or not.
    pub fn local_changes(&self, git: &Runner) -> Result<Vec<Text>> {
        let options = StatusOptions {
            untracked: Some(Untracked::No),
            ignore_submodules: Some(IgnoreSubmodules::All),
            ..StatusOptions::without_renames(None)
        };
        let entries = self.entries_of(git.worktree(self.call)?, &options)?.entries;
        let mut paths: Vec<_> = entries.into_iter().map(|entry| entry.path).collect();
        paths.sort();
        Ok(paths)
    }

    /// A status without the upstream, which would cost a process.
    pub fn entries_of(&self, worktree: Worktree, options: &StatusOptions) -> Result<Status> {
        Engine::new(worktree.into()).entries(options, &self.call.or_timeout(NETWORK_TIMEOUT))
    }
}

/// The files that `changes` would overwrite and that git does not track, ignored ones included.
pub fn untracked_in_the_way(dir: &Path, changes: &[(u8, Text)]) -> Vec<Text> {
    let leaving: BTreeSet<&[u8]> =
        changes.iter().filter(|(letter, _)| *letter == b'D').map(|(_, path)| &**path).collect();
    let is_directory =
        |path: &[u8]| path::on_disk(dir, path).symlink_metadata().ok().map(|found| found.is_dir());
    let mut found = BTreeSet::new();
    for (_, arriving) in changes.iter().filter(|(letter, _)| *letter == b'A') {
        let mut on_the_way = path::ancestors(arriving).skip(1).chain([&**arriving]);
        let mut pending = match on_the_way
            .find_map(|path| Some((path, is_directory(path))).filter(|(_, kind)| *kind != Some(true)))
        {
            Some((_, None)) => Vec::new(),
            Some((path, _)) => vec![(Text::from(path), false)],
            None => vec![(arriving.clone(), true)],
        };
        while let Some((path, is_directory)) = pending.pop() {
            if is_directory {
                pending.extend(disk::list(dir, &path));
            } else if !leaving.contains(&*path) {
                found.insert(path);
            }
        }
    }
    found.into_iter().collect()
}
