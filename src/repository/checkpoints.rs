//! Opens a checkpoint store on a repository handle, or on a plain folder, which gets a handle of its own.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use super::handle::Repository;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::checkpoint::{Checkpoints, StoreOptions, open_plain_folder};
use crate::engine::Lease;
use crate::error::Result;
use crate::git::OpenOptions;
use crate::process::Env;

#[derive(Clone)]
pub struct CheckpointStore {
    /// Dropping a handle stops its calls, so the store and each of its calls keep the handle alive.
    pub repository: Arc<Repository>,
    checkpoints: Checkpoints,
}

impl CheckpointStore {
    pub async fn open(repository: Arc<Repository>, options: StoreOptions, call: &Call) -> Result<Self> {
        let checkpoints = Checkpoints::open(repository.checkpointed.clone(), options, call).await?;
        Ok(Self { repository, checkpoints })
    }

    /// `git` says which git to run, and `options` where the store is.
    pub async fn open_folder(
        folder: PathBuf,
        git: OpenOptions,
        options: StoreOptions,
        inherited: Env,
        call: &Call,
    ) -> Result<Self> {
        let given = options.required_dir()?;
        let open = move |call: &Call| {
            let (repo, dir) = open_plain_folder(&folder, &given, git, inherited, call)?;
            let opened_at = repo.root.clone();
            let repository = Repository::new(Lease::of(repo), opened_at, call);
            let checkpoints = Checkpoints::new(repository.checkpointed.clone(), dir, options)?;
            Ok(Self { repository, checkpoints })
        };
        call.or_timeout(DEFAULT_TIMEOUT).reading(open).await
    }
}

impl Deref for CheckpointStore {
    type Target = Checkpoints;

    fn deref(&self) -> &Checkpoints {
        &self.checkpoints
    }
}
