//! What a new worktree needs, besides its tracked files, before anyone can work in it.

use std::fs;
use std::path::{Path, PathBuf};

use super::context::TaskContext;
use super::record::SourceKind;
use super::{copy, submodule_update};
use crate::disk::{self, permissions};
use crate::error::{IoContext, Result};
use crate::repo_path::RepoPath;
use crate::text::Text;

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

/// Readies a new worktree, and gives warnings of what it lacks. After a crash this can be run again.
pub fn set_up(task: &mut TaskContext<'_>, copy: Option<&[Text]>) -> Result<Vec<String>> {
    let mut warnings = copy::copy_ignored_files(task, copy)?;
    warnings.extend(submodule_update::update_submodules(task)?);
    install_lfs_hooks(task)?;
    warnings.extend(run_post_checkout(task)?);
    task.record.needs_set_up = false;
    task.save().map(|()| warnings)
}

/// Git-crypt looks for its keys in each worktree's own git directory. They are copied, since a link would let
/// `git-crypt lock` in the task delete the user's.
pub fn copy_git_crypt_keys(task: &TaskContext<'_>, git_dir: &Path) -> Result<()> {
    let homes = task.project.linked.iter().map(|linked| &linked.git_dir).chain([&task.project.common_dir]);
    let Some(keys) = homes.map(|home| home.join("git-crypt/keys")).find(|keys| keys.is_dir()) else {
        return Ok(());
    };
    let target = git_dir.join("git-crypt/keys");
    permissions::create_private_directory(&target).during("create", &target)?;
    for name in disk::files_under(&keys, RepoPath::ROOT, task.call)? {
        let copy = name.on_disk(&target);
        fs::copy(name.on_disk(&keys), &copy).during("write", &copy)?;
    }
    Ok(())
}

/// Installs git-lfs's hooks now. It would otherwise do so during some task's first commit, and alarm other tasks'
/// audits.
fn install_lfs_hooks(task: &TaskContext<'_>) -> Result<()> {
    let TaskContext { project, git, config, .. } = task;
    let uses_lfs = project.common_dir.join("lfs").exists() && config.has("filter.lfs.clean");
    if uses_lfs && project.record.kind != SourceKind::Link && !config.has("core.hookspath") {
        git.install_lfs_hooks(task.call)?;
    }
    Ok(())
}

/// `core.hooksPath`, if it is relative and so names another folder in each worktree.
fn relative_hooks_path(task: &TaskContext<'_>) -> Option<PathBuf> {
    let value = task.config.get("core.hookspath").filter(|value| !matches!(***value, [] | [b'~' | b'%', ..]));
    value.map(Text::to_path_buf).filter(|path| !path.has_root())
}

/// Runs the hook and gives a warning if it fails. As with `git worktree add`, the hook is the user's folder's, and its
/// failure undoes nothing.
fn run_post_checkout(task: &TaskContext<'_>) -> Result<Option<String>> {
    let users_hooks = task.project.linked.as_ref().zip(relative_hooks_path(task));
    let users_hooks = users_hooks.map(|(linked, path)| linked.root.join(path));
    if users_hooks.is_none() && !task.git.may_have_hook("post-checkout", task.call)? {
        return Ok(None);
    }
    let Some(tip) = task.tip()? else { return Ok(None) };
    let no_commit = tip.to_null();
    let git = task.git.for_hooks();
    let output = git.run_hook(
        "post-checkout",
        &[&*no_commit, &tip, "1"].map(Text::from),
        users_hooks.as_deref(),
        task.call,
    );
    Ok(match task.call.unless_too_slow(output)? {
        Some(output) if output.succeeded() => None,
        Some(output) => Some(format!("warning: the post-checkout hook failed: {}", output.transcript())),
        None => Some("warning: the post-checkout hook timed out".into()),
    })
}

/// A warning if a commit here would miss hooks that run in the user's folder, as before husky is installed.
pub fn missing_hooks(task: &TaskContext<'_>) -> Option<String> {
    let path = relative_hooks_path(task)?;
    let own = task.dir().join(&path);
    let are_missing = match &task.project.linked {
        Some(linked) => COMMIT_HOOKS
            .iter()
            .any(|name| linked.root.join(&path).join(name).exists() && !own.join(name).exists()),
        None => !own.exists(),
    };
    let path = Text::from(path.as_path());
    are_missing.then(|| {
        format!(
            "warning: hooks did not run: the task lacks those of core.hooksPath, {path}. Install them there."
        )
    })
}
