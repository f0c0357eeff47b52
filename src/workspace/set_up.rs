//! What a new worktree needs, besides its tracked files, before anyone can work in it. Everything here blocks.

use std::fs;
use std::path::{Path, PathBuf};

use super::job::Job;
use super::record::Kind;
use crate::disk::{self, permissions};
use crate::error::{IoContext, Result};
use crate::path;
use crate::text::Text;

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

impl Job<'_> {
    /// Readies a new worktree, and gives warnings of what it lacks. After a crash this can be run again.
    pub fn set_up(&mut self, copy: Option<&[Text]>) -> Result<Vec<String>> {
        let mut warnings = self.copy_ignored_files(copy)?;
        warnings.extend(self.update_submodules()?);
        self.install_lfs_hooks()?;
        warnings.extend(self.run_post_checkout()?);
        self.record.needs_set_up = false;
        self.save().map(|()| warnings)
    }

    /// Git-crypt looks for its keys in each worktree's own git directory. They are copied, since a link would let
    /// `git-crypt lock` in the task delete the user's.
    pub fn copy_git_crypt_keys(&self, git_dir: &Path) -> Result<()> {
        let homes =
            self.project.linked.iter().map(|linked| &linked.git_dir).chain([&self.project.common_dir]);
        let Some(keys) = homes.map(|home| home.join("git-crypt/keys")).find(|keys| keys.is_dir()) else {
            return Ok(());
        };
        let target = git_dir.join("git-crypt/keys");
        permissions::create_private_directory(&target).during("create", &target)?;
        for name in disk::files_under(&keys, b"", self.call)? {
            let copy = path::on_disk(&target, &name);
            fs::copy(path::on_disk(&keys, &name), &copy).during("write", &copy)?;
        }
        Ok(())
    }

    /// Git-lfs would otherwise install its hooks during some task's first commit, and alarm the audits of the others.
    fn install_lfs_hooks(&self) -> Result<()> {
        let Self { project, git, .. } = self;
        let uses_lfs = project.common_dir.join("lfs").exists() && git.config.has("filter.lfs.clean");
        if uses_lfs && project.record.kind != Kind::Link && !git.config.has("core.hookspath") {
            git.install_lfs_hooks(self.call)?;
        }
        Ok(())
    }

    /// `core.hooksPath`, if it is relative and so names another folder in each worktree.
    fn relative_hooks_path(&self) -> Option<PathBuf> {
        let value =
            self.git.config.get("core.hookspath").filter(|value| !matches!(***value, [] | [b'~' | b'%', ..]));
        value.map(Text::to_path_buf).filter(|path| !path.has_root())
    }

    /// As with `git worktree add`, the hook is that of the user's folder, and its failure undoes nothing.
    fn run_post_checkout(&self) -> Result<Option<String>> {
        if !self.git.config.may_have_hook("post-checkout", &self.project.common_dir) {
            return Ok(None);
        }
        let Some(tip) = self.tip()? else { return Ok(None) };
        let users_hooks = self.project.linked.as_ref().zip(self.relative_hooks_path());
        let users_hooks = users_hooks.map(|(linked, path)| linked.root.join(path));
        let no_commit = "0".repeat(tip.len());
        let git = self.git.at(&self.dir());
        let output =
            git.run_hook("post-checkout", &[&no_commit, &tip, "1"], users_hooks.as_deref(), self.call);
        Ok(match self.call.unless_too_slow(output)? {
            Some(output) if output.succeeded() => None,
            Some(output) => Some(format!("warning: the post-checkout hook failed: {}", output.transcript())),
            None => Some("warning: the post-checkout hook timed out".into()),
        })
    }

    /// A warning if a commit here would miss hooks that run in the user's folder, as before husky is installed.
    pub fn missing_hooks(&self) -> Option<String> {
        let path = self.relative_hooks_path()?;
        let own = self.dir().join(&path);
        let are_missing = match &self.project.linked {
            Some(linked) => COMMIT_HOOKS
                .iter()
                .any(|name| linked.root.join(&path).join(name).exists() && !own.join(name).exists()),
            None => !own.exists(),
        };
        let path = Text::from(path.as_path());
        are_missing.then(|| format!("warning: hooks did not run: the task lacks those of core.hooksPath, {path}. Install them there."))
    }
}
