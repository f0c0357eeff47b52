//! A store's options, and the checks of its folder and of the folder that it saves. Nothing is written.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::store::{Store, pin_prefix};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::{OpenOptions, Repo, is_git_dir};
use crate::ignore::IgnoreOptions;
use crate::path;
use crate::process::Env;
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_DIR: &str = "gitkeel/checkpoints";
const DEFAULT_MAX_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoreOptions {
    dir: Option<Text>,
    max_bytes: Option<Amount>,
    pub(super) ignore: Option<IgnoreOptions>,
}

impl StoreOptions {
    /// For a call that does not know the store's limit. One that is past the default has a larger one, and loses nothing.
    pub(super) fn for_store_in(dir: &Path) -> Self {
        let bytes = Store::new(dir.to_owned(), 0).counted_bytes();
        let is_larger = bytes > DEFAULT_MAX_BYTES as u64;
        Self { dir: None, max_bytes: is_larger.then_some(Amount::UNLIMITED), ignore: None }
    }

    pub(super) fn dir(&self) -> Result<Option<PathBuf>> {
        self.dir.as_ref().map(|dir| path::absolute("dir", dir)).transpose()
    }

    /// The store's folder, for a plain folder, which has no default place for one.
    pub fn required_dir(&self) -> Result<PathBuf> {
        let missing =
            || Error::invalid("Invalid `dir`: name a folder for the store, outside the one to save.");
        self.dir()?.ok_or_else(missing)
    }

    pub(super) fn max_bytes(&self) -> u64 {
        self.max_bytes.map_or(DEFAULT_MAX_BYTES, Amount::count) as u64
    }
}

/// The real path of the store of a repository's work tree: the `given` one, or else the default. Blocks.
pub fn store_dir(repo: &Repo, given: Option<PathBuf>) -> Result<PathBuf> {
    let Repo { root, git_dir, .. } = repo;
    let dir = given.map_or_else(|| git_dir.join(DEFAULT_DIR), |dir| path::resolve(&dir));
    if !dir.starts_with(git_dir) {
        check_outside(root, &dir)?;
    }
    Ok(dir)
}

/// Opens a plain folder as a work tree, and returns it with the real path of its store. Blocks.
pub fn open_plain_folder(
    folder: &Path,
    store: &Path,
    git: OpenOptions,
    inherited: Env,
    call: &Call,
) -> Result<(Repo, PathBuf)> {
    let root = path::existing_folder(folder)?;
    let dir = path::resolve(store);
    let repo = Repo::of_folder(root, dir.clone(), git.into_setup(inherited)?, call)?;
    check_folder(&repo)?;
    check_outside(&repo.root, &dir)?;
    Ok((repo, dir))
}

pub(super) fn default_object_folder(git_dir: &Path) -> PathBuf {
    Store::new(git_dir.join(DEFAULT_DIR), 0).objects_folder()
}

/// The prefix of the refs that the store in this git directory keeps, if there is one. Blocks.
pub fn pins_of_default_store(git_dir: &Path) -> Option<String> {
    Store::new(git_dir.join(DEFAULT_DIR), 0).check().ok()?.map(|format| pin_prefix(&format.id))
}

/// Refuses a folder in which a restore would do harm. Blocks.
fn check_folder(repo: &Repo) -> Result<()> {
    let root = &repo.root;
    let reason = if root.parent().is_none() {
        "is the root of the file system, where a restore would roll back the files of every program"
    } else if repo.is_home() {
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
