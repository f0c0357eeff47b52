//! Checkpoints of a work tree, and an undo that saves whatever it destroys.

mod base;
mod bounds;
mod contents;
mod coverage;
mod diff;
mod exclusions;
mod job;
mod lfs;
mod open;
mod picture;
mod present;
mod restore;
mod save;
mod staging;
mod store;
mod survey;
mod widen;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::contents::Contents;
pub use self::diff::DiffRange;
use self::exclusions::Exclusions;
use self::job::Job;
use self::lfs::LfsFiles;
pub use self::open::{StoreOptions, pins_of_default_store};
pub use self::restore::{RestoreOptions, Restored};
use self::save::Draft;
pub use self::store::Checkpoint;
use self::store::Store;
pub use self::survey::Surveyor;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::diff::{DiffOptions, FileDiff};
use crate::disk::FileLock;
use crate::error::Result;
use crate::path;
use crate::probe::PathState;
use crate::repository::Repository;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;

/// A restore backs up all that a turn has added, which can be a whole folder of dependencies.
const RESTORE_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateOptions {
    label: Option<Text>,
    if_changed: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    freed_bytes: u64,
}

#[derive(Clone)]
pub struct Checkpoints {
    pub repository: Arc<Repository>,
    store: Arc<Store>,
    exclusions: Arc<Exclusions>,
}

impl Checkpoints {
    pub async fn create(
        &self,
        filter: SnapshotOptions,
        options: CreateOptions,
        call: &Call,
    ) -> Result<Checkpoint> {
        self.run(call, move |job| {
            let filter = filter.within(&job.worktree().root)?;
            let mut survey = job.survey_to_save(&filter)?;
            let if_changed = options.if_changed == Some(true);
            job.save(
                &mut survey,
                &Draft { label: options.label, options: filter, is_backup: false, if_changed },
            )
        })
        .await
    }

    pub async fn list(&self, call: &Call) -> Result<Vec<Arc<Checkpoint>>> {
        let store = self.store.clone();
        call.or_timeout(DEFAULT_TIMEOUT).reading(move |call| store.list(call)).await
    }

    pub async fn diff(&self, range: DiffRange, options: DiffOptions, call: &Call) -> Result<Vec<FileDiff>> {
        self.run(call, move |job| job.diff(&range, &options)).await
    }

    /// `None` if the checkpoint holds no file or symlink there.
    pub async fn read(&self, id: String, path: Text, call: &Call) -> Result<Option<Vec<u8>>> {
        self.run(call, move |job| {
            let path = path::within(&job.worktree().root, &path)?;
            let mut lfs = LfsFiles::new(job.worktree(), job.call);
            let state = job.load(&id)?.picture.recorded(&path);
            let content = state.map(|state| lfs.resolve(state)).transpose()?.and_then(PathState::content);
            let contents = Contents::gather(
                job.session.store,
                job.worktree(),
                content.into_iter(),
                lfs.files(),
                job.call,
            )?;
            content.map(|content| contents.read(content, &id, &path)).transpose()
        })
        .await
    }

    /// With `until`, a revert.
    pub async fn restore(
        &self,
        id: String,
        until: Option<String>,
        options: RestoreOptions,
        call: &Call,
    ) -> Result<Restored> {
        let worktree = self.repository.worktree.clone();
        if !worktree.has_repository && !options.is_dry_run() {
            // The store outlives its folder. If that cannot be made again, the restore finds it missing.
            let _ = call
                .or_timeout(DEFAULT_TIMEOUT)
                .blocking(move || std::fs::create_dir(&worktree.root))
                .await?;
        }
        self.run_within(RESTORE_TIMEOUT, call, move |job| job.restore(&id, until.as_deref(), &options)).await
    }

    pub async fn remove(&self, ids: Vec<String>, call: &Call) -> Result<Removed> {
        self.run(call, move |job| {
            let freed_bytes = job.session.remove(&ids)?;
            job.session.release_pins(job.worktree());
            Ok(Removed { freed_bytes })
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Job<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_within(DEFAULT_TIMEOUT, call, work).await
    }

    /// The default timeout starts with the turn: each call ahead has a limit of its own.
    async fn run_within<T: Send + 'static>(
        &self,
        default_timeout: Duration,
        call: &Call,
        work: impl FnOnce(&mut Job<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { repository, store, exclusions } = self.clone();
        let mut surveyor = call.wait(repository.surveyor.clone().lock_owned()).await?;
        let call = call.or_timeout(default_timeout);
        let checked = self.clone();
        let prepare =
            move || checked.repository.worktree.check_exists().and_then(|()| checked.store.prepare());
        let lock = FileLock::take(&call.blocking(prepare).await??, &call).await?;
        call.on_thread(move |call| {
            // Another worktree may have taken this one's place during the wait.
            repository.worktree.check_exists()?;
            let session = store.session(lock, call)?;
            work(&mut Job { repository: &repository, surveyor: &mut surveyor, session, exclusions, call })
        })
        .await
    }
}

/// Reads `bytes` as each kind of file in a store.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    drop(serde_json::from_slice::<store::Record>(bytes));
    drop(serde_json::from_slice::<Vec<(Text, Vec<staging::StagedEntry>)>>(bytes));
    if let Ok(rules) = serde_json::from_slice(bytes) {
        crate::ignore::GitRules::from_saved(&rules).ignores(b"src/deep/kept.log", false);
    }
    for (path, _) in serde_json::from_slice::<Vec<(Text, PathState)>>(bytes).unwrap_or_default() {
        path::is_safe(&path);
    }
}
