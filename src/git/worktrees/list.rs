//! The work trees of a repository. Everything here blocks.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use crate::call::Call;
use crate::error::Result;
use crate::git::names::BRANCHES;
use crate::git::refs::IfCertain;
use crate::git::{BranchName, Config, Head, Repo, linked_git_dirs, read_small};
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::{disk, path};

/// A rebase or a bisection detaches HEAD, and names in one of these the branch that it comes back to.
const RETURN_FILES: [&str; 4] =
    ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs", "BISECT_START"];

/// Whether an operation that is open in `git_dir` will return to `branch`, or move it.
pub fn comes_back_to(git_dir: &Path, branch: &BranchName) -> Result<bool> {
    let name = branch.to_ref();
    for file in RETURN_FILES {
        let content = read_small(&git_dir.join(file))?.unwrap_or_default();
        if content.lines().any(|line| line == name.as_bytes() || line == branch.as_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Serialize)]
pub struct ListedWorktree {
    pub(in crate::git) dir: Text,
    pub(in crate::git) head: Head,
    main: bool,
    pub(in crate::git) locked: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    missing: bool,
}

impl Repo {
    /// The main one is first. A bare repository has none.
    pub fn worktrees(&self, call: &Call) -> Result<Vec<ListedWorktree>> {
        let config = self.config(call)?;
        if let Some(worktrees) = self.worktrees_in_process(&config) {
            return Ok(worktrees);
        }
        let listing = self.read(&["worktree", "list", "--porcelain", "-z"]).run(call)?.stdout;
        let mut worktrees = Vec::new();
        for (position, record) in listing.split_str("\0\0").enumerate() {
            let field =
                |name: &str| record.split_str("\0").find_map(|line| line.strip_prefix(name.as_bytes()));
            let Some(dir) = field("worktree ").filter(|_| field("bare").is_none()) else { continue };
            let head = Head {
                branch: field("branch ").map(|name| name.strip_prefix(BRANCHES).unwrap_or(name).into()),
                commit: field("HEAD ").and_then(|id| ObjectId::from_hex(id).ok()).filter(|id| !id.is_null()),
            };
            let locked = field("locked").is_some();
            worktrees.push(self.describe(&path::from_git(dir), head, position == 0, locked, &config));
        }
        Ok(worktrees)
    }

    /// The folders of the worktrees whose HEAD names `branch`.
    pub fn worktrees_on(&self, branch: &BranchName, call: &Call) -> Result<Vec<PathBuf>> {
        let users =
            self.worktrees(call)?.into_iter().filter(|listed| listed.head.branch.as_ref() == Some(branch));
        Ok(users.map(|listed| listed.dir.to_path_buf()).collect())
    }

    /// Whether another worktree has `branch` checked out, or is rebasing or bisecting it.
    pub fn is_used_elsewhere(&self, branch: &BranchName, call: &Call) -> Result<bool> {
        for git_dir in linked_git_dirs(&self.common_dir)?.iter().chain([&self.common_dir]) {
            if *git_dir != self.git_dir && comes_back_to(git_dir, branch)? {
                return Ok(true);
            }
        }
        Ok(self.worktrees_on(branch, call)?.len() > usize::from(self.is_on_branch(&branch.to_ref(), call)?))
    }

    fn worktrees_in_process(&self, config: &Config) -> IfCertain<Vec<ListedWorktree>> {
        let common_dir = &self.common_dir;
        let refs = self.refs()?;
        // Versions of git differ on whether a linked worktree heeds the main one's own `core.bare`.
        let main_config = || read_small(&common_dir.join("config.worktree")).ok();
        if self.git_dir != *common_dir
            && main_config()?.is_some_and(|text| text.to_ascii_lowercase().contains_str("bare"))
        {
            return None;
        }
        let mut linked = Vec::new();
        let entries = disk::if_present(disk::entries(common_dir, RepoPath::new(b"worktrees"))).ok()?;
        for (name, _) in entries.into_iter().flatten() {
            let git_dir = name.on_disk(common_dir);
            let pointer = read_small(&git_dir.join("gitdir")).ok()??;
            let dir = path::from_git(pointer.strip_suffix(b"/.git\n")?);
            let dir = if dir.is_absolute() { dir } else { path::resolve(&git_dir.join(dir)) };
            linked.push(self.describe(
                &dir,
                refs.of_worktree(&name).head()?,
                false,
                git_dir.join("locked").exists(),
                config,
            ));
        }
        let ignores_case = config.is_true("core.ignorecase");
        linked.sort_by_cached_key(|worktree| {
            let dir = path::with_slashes(&worktree.dir.to_path_buf());
            if ignores_case { dir.to_ascii_lowercase() } else { dir.to_vec() }
        });
        if !config.is_true("core.bare") {
            let dir = common_dir.parent().filter(|_| common_dir.ends_with(".git")).unwrap_or(common_dir);
            linked
                .insert(0, self.describe(dir, refs.of_worktree(RepoPath::ROOT).head()?, true, false, config));
        }
        Some(linked)
    }

    fn describe(
        &self,
        listed: &Path,
        head: Head,
        main: bool,
        locked: bool,
        config: &Config,
    ) -> ListedWorktree {
        let dir = self.work_tree_listed_as(listed, config);
        let missing =
            !main && dir.join(".git").symlink_metadata().is_err_and(|error| disk::is_absence(&error));
        ListedWorktree { dir: dir.as_path().into(), head, main, locked, missing }
    }

    /// Git gives the git directory for a main work tree that does not hold it, such as a submodule's.
    fn work_tree_listed_as(&self, listed: &Path, config: &Config) -> PathBuf {
        let is_main = listed == self.common_dir || listed.join(".git") == self.common_dir;
        match config.get("core.worktree") {
            _ if is_main && self.git_dir == self.common_dir && self.root != self.git_dir => self.root.clone(),
            Some(dir) if listed == self.common_dir => path::resolve(&path::join(&self.common_dir, dir)),
            _ => listed.to_owned(),
        }
    }
}
