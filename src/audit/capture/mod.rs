//! Captures a state. Git never opens the repository, so nothing in it can run or stall git. Everything here blocks.

mod config;
mod files;
mod hooks;
mod locate;
mod managed_hooks;
mod nested;
mod noise;
mod refs;
mod repository;

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use self::config::CapturedConfig;
use self::locate::RepositoryDirs;
use self::repository::RepositoryReader;
use super::state::{AuditState, RepositoryState, VERSION};
use crate::audit::digest::digest;
use crate::call::Call;
use crate::disk;
use crate::error::{Code, Result};
use crate::git::Isolated;
use crate::path;
use crate::repo_path::RepoPath;
use crate::text::Text;

/// A capture is retried if a reftable file or a task is deleted while it is being read.
const ATTEMPTS: usize = 3;

pub fn capture(dir: &Path, git: &Isolated, call: &Call) -> Result<AuditState> {
    let top = RepositoryDirs::around(dir, &git.user_env)?;
    let worktrees = top.common_dir.join("worktrees");
    let has_gone = |(name, _): &(Text, _)| !path::join(&worktrees, name).exists();
    for _ in 1..ATTEMPTS {
        match capture_once(&top, git, call) {
            Err(error) if error.code == Code::Io => {}
            Ok(state) if state.repositories[0].tasks.iter().any(has_gone) => {}
            outcome => return outcome,
        }
    }
    capture_once(&top, git, call)
}

fn capture_once(top: &RepositoryDirs, git: &Isolated, call: &Call) -> Result<AuditState> {
    let reader = RepositoryReader { git, user: CapturedConfig::of_user(git, call)?, call };
    let mut modules = VecDeque::new();
    let search = || top.root.as_ref().map(|root| nested::find(root, call)).transpose();
    let (nested, first) = disk::both(search, || reader.repository(top, &mut modules));
    let nested = nested?.unwrap_or_default();
    let mut first = first?;
    first
        .others
        .extend(nested.unreadable.iter().map(|directory| (directory.as_prefix().into(), digest(b""))));

    let mut repositories = vec![first];
    let mut seen = BTreeSet::from([top.common_dir.clone()]);
    for dirs in nested.repositories {
        // For a linked worktree of a repository that is already captured, only its `.git` file is recorded.
        let is_new = seen.insert(dirs.common_dir.clone());
        let mut repository =
            if is_new { reader.repository(&dirs, &mut modules)? } else { RepositoryState::default() };
        repository.others.push((".git".into(), pointer(&dirs)));
        repositories.push(RepositoryState { name: dirs.name, ..repository });
    }
    // What remains in `modules` and has not been seen are submodules that are not checked out here.
    while let Some(mut dirs) = modules.pop_front() {
        if seen.insert(dirs.common_dir.clone()) {
            while repositories.iter().any(|known| known.name == dirs.name) {
                dirs.name = RepoPath::new(b".git/modules").join(&dirs.name);
            }
            repositories.push(reader.repository(&dirs, &mut modules)?);
        }
    }
    repositories[0]
        .others
        .extend(top.root.as_ref().map(|root| (".git".into(), files::digest_of(&root.join(".git")))));
    Ok(AuditState { version: VERSION, repositories })
}

fn pointer(dirs: &RepositoryDirs) -> String {
    files::digest_of(&dirs.root.as_ref().map_or(dirs.git_dir.clone(), |root| root.join(".git")))
}
