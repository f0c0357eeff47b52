//! Whether a repository is still where git found it, and still one that git accepts. Everything here blocks.

use std::path::Path;

use super::layout::{common_dir_of, has_stores, leads_to, repository_at};
use crate::call::{Call, lock};
use crate::disk::Stat;
use crate::error::{Code, Error, Result};
use crate::git::repo::Acceptance;
use crate::git::{Config, GitCommand, Repo};
use crate::path;
use crate::text::{self, Text};

/// The settings by which git decides where a work tree is, and whether it may be used.
const LOCATING_KEYS: [&str; 5] =
    ["core.bare", "core.worktree", "core.repositoryformatversion", "extensions.", "safe."];

impl Repo {
    /// Fails if the repository has gone, or if git would now refuse it for its owner.
    pub fn check_usable(&self, call: &Call) -> Result<()> {
        self.check_exists()?;
        let Some(accepted) = *lock(&self.accepted) else { return Ok(()) };
        let owners =
            self.foreign_owners().map_or(Ok(0), |ids| Result::Ok(judged(ids, &*self.config(call)?)))?;
        if owners != accepted.owners && self.discoverable {
            // Git judges the owner only of a repository that it finds by itself.
            GitCommand::new(&self.git, &["rev-parse", "--git-dir"], &self.root, &self.env).run(call)?;
            *lock(&self.accepted) = Some(Acceptance { owners, ..accepted });
        }
        Ok(())
    }

    /// Whether git would find this repository again from `dir`, whose nearest `.git` is at the root.
    pub fn is_still_found_from(&self, dir: &Path, call: &Call) -> bool {
        let ceilings = self.env.get("GIT_CEILING_DIRECTORIES").map(Text::to_os_string).unwrap_or_default();
        let is_in_tree = |ceiling: std::path::PathBuf| path::resolve(&ceiling).starts_with(&self.root);
        let may_stop_early =
            dir != self.root && !ceilings.is_empty() && std::env::split_paths(&ceilings).any(is_in_tree);
        let is_at = |found: &Path, known: &Path| found == known || path::resolve(found) == known;
        let has_same_layout = || {
            let git_dir = repository_at(&self.root).ok()??;
            Some(is_at(&git_dir, &self.git_dir) && is_at(&common_dir_of(&git_dir).ok()?, &self.common_dir))
        };
        let Some(accepted) = *lock(&self.accepted) else { return false };
        !may_stop_early
            && has_same_layout() == Some(true)
            && self.config(call).is_ok_and(|config| self.acceptance(&config) == accepted)
    }

    pub(in crate::git) fn note_accepted(&self, config: &Config) {
        *lock(&self.accepted) = Some(self.acceptance(config));
    }

    /// Takes over what git has just said of `found`, which is the same repository.
    pub fn learn_from(&self, found: &Self) {
        let accepted = *lock(&found.accepted);
        if accepted.is_some() {
            *lock(&self.accepted) = accepted;
        }
    }

    fn acceptance(&self, config: &Config) -> Acceptance {
        Acceptance {
            owners: self.foreign_owners().map_or(0, |ids| judged(ids, config)),
            settings: config
                .digest(|key| LOCATING_KEYS.iter().any(|start| key.starts_with(start.as_bytes()))),
        }
    }

    /// The owners of the paths that git checks, unless they are all this user. Windows gives no owner in a stat.
    fn foreign_owners(&self) -> Option<[Option<u32>; 3]> {
        #[cfg(unix)]
        let user = rustix::process::geteuid().as_raw();
        #[cfg(windows)]
        let user = 0;
        let owners =
            [&self.root, &self.root.join(".git"), &self.git_dir].map(|it| Some(Stat::of(it).ok()?.uid));
        owners.iter().flatten().any(|owner| *owner != user).then_some(owners)
    }

    pub fn check_exists(&self) -> Result<()> {
        if self.exists()? {
            return Ok(());
        }
        let root = Text::from(self.root.as_path());
        let what = if self.has_repository { "repository" } else { "folder" };
        Err(Error::new(Code::NotARepository, format!("The {what} at {root} has been moved or deleted."))
            .at(root))
    }

    /// Fails if git, started at the root, would find another repository there.
    pub fn check_not_replaced(&self) -> Result<()> {
        let is_replaced = self.discoverable
            && repository_at(&self.root)?.is_some()
            && !leads_to(&self.root, &self.git_dir)?;
        if is_replaced { self.check_exists() } else { Ok(()) }
    }

    /// Whether the work tree and its repository are still where they were found.
    pub fn exists(&self) -> Result<bool> {
        if !self.has_repository {
            return Ok(self.root.symlink_metadata().is_ok_and(|found| found.is_dir()));
        }
        Ok(self.git_dir.join("HEAD").symlink_metadata().is_ok()
            && has_stores(&self.common_dir)
            && if self.discoverable { leads_to(&self.root, &self.git_dir)? } else { self.root.exists() })
    }
}

/// Git accepts another user's repository only as `safe.directory` allows.
fn judged(owners: [Option<u32>; 3], config: &Config) -> u128 {
    text::digest(&(owners, config.digest(|key| key.starts_with(b"safe."))))
}
