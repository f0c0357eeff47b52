//! What a new worktree needs, besides its tracked files, before anyone can work in it.

use std::fs;
use std::path::Path;

use super::{copy, hooks};
use crate::disk::{self, permissions};
use crate::error::{IoContext, Result};
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::workspace::project::record::SourceKind;
use crate::workspace::submodules::update;
use crate::workspace::task::context::TaskContext;

/// Readies a new worktree, and gives warnings of what it lacks. After a crash this can be run again.
pub fn set_up(task: &mut TaskContext<'_>, copy: Option<&[Text]>) -> Result<Vec<String>> {
    let mut warnings = copy::copy_ignored_files(task, copy)?;
    warnings.extend(update::update_submodules(task)?);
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

/// Runs the hook and gives a warning if it fails. As with `git worktree add`, the hook is the user's folder's, and its
/// failure undoes nothing.
fn run_post_checkout(task: &TaskContext<'_>) -> Result<Option<String>> {
    let mut git = task.git.for_hooks();
    git.hooks_dir = hooks::in_linked_folder(task.project, &task.config);
    if !git.may_have_hook("post-checkout", task.call)? {
        return Ok(None);
    }
    let Some(tip) = task.resolve("HEAD")? else { return Ok(None) };
    let no_commit = tip.to_null();
    let output =
        git.run_hook("post-checkout", &[Text::from(&no_commit), Text::from(&tip), "1".into()], task.call);
    Ok(match task.call.unless_too_slow(output)? {
        Some(output) if output.succeeded() => None,
        Some(output) => Some(format!("warning: the post-checkout hook failed: {}", output.transcript())),
        None => Some("warning: the post-checkout hook timed out".into()),
    })
}
