//! The hooks that are files, wherever git might look for them.

use super::config::NamedPath;
use super::files;
use super::locate::RepositoryDirs;
use crate::audit::state::Hook;
use crate::call::Call;
use crate::error::Result;
use crate::git::{Isolated, follow_pointer};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

/// Every file in `.git/hooks` but the samples, and each file in `hook_paths` whose name could be a hook's.
pub fn find(dirs: &RepositoryDirs, hook_paths: &[Text], git: &Isolated, call: &Call) -> Result<Vec<Hook>> {
    let own = NamedPath { path: dirs.common_dir.join("hooks"), name: ".git/hooks".into() };
    let mut hooks = read(&own, |name, _| name.ends_with(b".sample"), call)?;
    for value in hook_paths.iter().filter(|value| !value.is_empty()) {
        for start in starts(dirs)? {
            let is_no_hook = |name: &RepoPath, is_directory| is_directory || !is_hook_name(name);
            hooks.extend(read(&start.follow(value, git, call)?, is_no_hook, call)?);
        }
    }
    Ok(hooks)
}

/// The directories that a relative `core.hooksPath` can start from: each worktree's root, and for a push the git
/// directory.
pub(super) fn starts(dirs: &RepositoryDirs) -> Result<Vec<NamedPath>> {
    let mut starts = Vec::from_iter(dirs.root.clone().map(|path| NamedPath { path, name: Text::default() }));
    starts.push(NamedPath { path: dirs.common_dir.clone(), name: ".git".into() });
    for (name, git_dir) in dirs.worktree_dirs()?.into_iter().filter(|(prefix, _)| !prefix.is_empty()) {
        let dot_git = follow_pointer(&git_dir, "gitdir", "")?.unwrap_or(git_dir);
        starts.extend(dot_git.parent().map(|root| NamedPath { path: root.to_owned(), name: name.into() }));
    }
    Ok(starts)
}

pub(super) fn is_hook_name(name: &[u8]) -> bool {
    name.strip_suffix(b".exe")
        .unwrap_or(name)
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
}

fn read(
    directory: &NamedPath,
    leaves_out: impl FnMut(&RepoPath, bool) -> bool,
    call: &Call,
) -> Result<Vec<Hook>> {
    let hook = |name: RepoPathBuf| {
        call.check()?;
        let digest = files::digest_of(&name.on_disk(&directory.path));
        Ok(Hook { directory: directory.name.clone(), name: name.into(), digest })
    };
    files::walk(&directory.path, leaves_out, call)?.into_iter().map(hook).collect()
}
