//! Opening a store, of a repository's work tree or of a plain folder. It writes nothing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::Checkpoints;
use super::exclusions::Exclusions;
use super::store::{Store, pins};
use crate::call::{Call, DEFAULT_TIMEOUT, lock};
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{OpenOptions, Worktree, is_git_dir};
use crate::ignore::IgnoreOptions;
use crate::path;
use crate::process::Env;
use crate::repository::Repository;
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_DIR: &str = "gitkeel/checkpoints";
const DEFAULT_MAX_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoreOptions {
    dir: Option<Text>,
    max_bytes: Option<Amount>,
    ignore: Option<IgnoreOptions>,
}

impl StoreOptions {
    fn dir(&self) -> Result<Option<PathBuf>> {
        self.dir.as_ref().map(|dir| path::absolute("dir", dir)).transpose()
    }
}

impl Checkpoints {
    pub async fn open(repository: Arc<Repository>, options: StoreOptions, call: &Call) -> Result<Self> {
        let given = options.dir()?;
        let open = move || {
            let Worktree { root, git_dir, .. } = &*repository.worktree;
            let dir = given.map_or_else(|| git_dir.join(DEFAULT_DIR), |dir| path::resolve(&dir));
            if !dir.starts_with(git_dir) {
                check_outside(root, &dir)?;
            }
            Self::new(repository, dir, options)
        };
        call.or_timeout(DEFAULT_TIMEOUT).blocking(open).await?
    }

    /// `git` gives the git to run, and `options` the store.
    pub async fn open_folder(
        folder: PathBuf,
        git: OpenOptions,
        options: StoreOptions,
        inherited: Env,
        call: &Call,
    ) -> Result<Self> {
        let missing =
            || Error::invalid("Invalid `dir`: name a folder for the store, outside the one to save.");
        let given = options.dir()?.ok_or_else(missing)?;
        let open = move |call: &Call| {
            let root = existing_folder(&folder)?;
            let dir = path::resolve(&given);
            let worktree = Worktree::of_folder(root, dir.clone(), git, inherited, call)?;
            check_folder(&worktree)?;
            check_outside(&worktree.root, &dir)?;
            let opened_at = worktree.root.clone();
            Self::new(Repository::new(worktree, opened_at, call), dir, options)
        };
        call.or_timeout(DEFAULT_TIMEOUT).reading(open).await
    }

    /// Blocks.
    fn new(repository: Arc<Repository>, dir: PathBuf, options: StoreOptions) -> Result<Self> {
        let exclusions = Arc::new(Exclusions::new(options.ignore)?);
        let store =
            Arc::new(Store::new(dir, options.max_bytes.map_or(DEFAULT_MAX_BYTES, Amount::count) as u64));
        store.check()?;
        lock(&repository.checkpoint_contents).insert(store.objects_folder());
        Ok(Self { repository, store, exclusions })
    }
}

/// The prefix of the refs that the store in this git directory keeps, if there is one. Blocks.
pub fn pins_of_default_store(git_dir: &Path) -> Option<String> {
    Store::new(git_dir.join(DEFAULT_DIR), 0).check().ok()?.map(|format| pins::prefix(&format.id))
}

/// Without symlinks. Blocks.
fn existing_folder(folder: &Path) -> Result<PathBuf> {
    let real = disk::if_present(crate::path::real(folder)).during("open", folder)?;
    let name = Text::from(folder);
    let missing = || Error::new(Code::NotARepository, format!("{name} is not a folder.")).at(name.clone());
    real.filter(|real| real.is_dir()).ok_or_else(missing)
}

/// Blocks.
fn check_folder(worktree: &Worktree) -> Result<()> {
    let root = &worktree.root;
    let reason = if root.parent().is_none() {
        "is the root of the file system, where a restore would roll back the files of every program"
    } else if worktree.is_home() {
        "is the home directory, where a restore would roll back the files of every program"
    } else if is_git_dir(root) || root.iter().any(|name| name == ".git") {
        "is part of a git directory, which a restore never touches"
    } else {
        return Ok(());
    };
    let name = Text::from(root.as_path());
    Err(Error::invalid(format!("Invalid `folder`: {name} {reason}. Pass a project's folder.")).at(name))
}

/// A store must not lie among the files that a restore may delete.
fn check_outside(root: &Path, dir: &Path) -> Result<()> {
    if !dir.starts_with(root) {
        return Ok(());
    }
    let dir = Text::from(dir);
    Err(Error::invalid(format!("Invalid `dir`: {dir} is in the work tree that it would save.")).at(dir))
}
