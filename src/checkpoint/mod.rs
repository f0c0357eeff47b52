//! Checkpoints of a work tree, and an undo that saves whatever it destroys.

mod base;
mod contents;
mod diff;
mod job;
mod patch;
mod picture;
mod present;
mod restore;
mod save;
mod state;
mod store;
mod survey;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::contents::Contents;
pub use self::diff::{DiffOptions, FileDiff};
use self::job::Job;
pub use self::restore::{RestoreOptions, Restored};
use self::save::Draft;
pub use self::state::State;
pub use self::store::Checkpoint;
use self::store::Store;
use self::survey::Request;
pub use self::survey::{Probe, Surveyor};
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::disk::FileLock;
use crate::error::{Error, Result};
use crate::git::Worktree;
use crate::path;
use crate::repository::Repository;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;
use crate::wire::Amount;

const DEFAULT_DIR: &str = "gitkeel/checkpoints";
const DEFAULT_MAX_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoreOptions {
    dir: Option<Text>,
    max_bytes: Option<Amount>,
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
}

impl Checkpoints {
    /// Writes nothing: the store is made when it is first needed.
    pub async fn open(repository: Arc<Repository>, options: StoreOptions, call: &Call) -> Result<Self> {
        let given = options.dir.map(|dir| path::absolute("dir", &dir)).transpose()?;
        let max_bytes = options.max_bytes.map_or(DEFAULT_MAX_BYTES, Amount::count) as u64;
        let open = move || {
            let worktree = &repository.worktree;
            let dir = given
                .map_or_else(|| Ok(worktree.git_dir.join(DEFAULT_DIR)), |dir| outside(worktree, &dir))?;
            let store = Arc::new(Store::new(dir, max_bytes));
            store.check().map(|_| Self { repository, store })
        };
        call.or_timeout(DEFAULT_TIMEOUT).blocking(open).await?
    }

    pub async fn create(
        &self,
        options: SnapshotOptions,
        label: Option<Text>,
        call: &Call,
    ) -> Result<Checkpoint> {
        self.run(call, move |job| {
            let options = options.within(&job.worktree().root)?;
            let request =
                Request { options: &options, most_bytes: job.session.store.max_bytes, trusts_watcher: true };
            let mut survey = job.surveyor.survey(job.repository, &request, job.call)?;
            job.save(&mut survey, &Draft { label, options, is_backup: false })
        })
        .await
    }

    pub async fn list(&self, call: &Call) -> Result<Vec<Arc<Checkpoint>>> {
        let store = self.store.clone();
        call.or_timeout(DEFAULT_TIMEOUT).reading(move |call| store.list(call)).await
    }

    pub async fn diff(&self, options: DiffOptions, call: &Call) -> Result<Vec<FileDiff>> {
        self.run(call, move |job| job.diff(&options)).await
    }

    /// `None` if the checkpoint holds no file or symlink there.
    pub async fn read(&self, id: String, path: Text, call: &Call) -> Result<Option<Vec<u8>>> {
        self.run(call, move |job| {
            let path = path::within(&job.worktree().root, &path)?;
            let content = job.load(&id)?.picture.recorded(&path).and_then(State::content);
            let contents =
                Contents::gather(job.session.store, job.worktree(), content.into_iter(), job.call)?;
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
        self.run(call, move |job| job.restore(&id, until.as_deref(), options)).await
    }

    pub async fn remove(&self, ids: Vec<String>, call: &Call) -> Result<Removed> {
        self.run(call, move |job| {
            let freed_bytes = job.session.remove(&ids)?;
            job.session.release_pins(job.worktree());
            Ok(Removed { freed_bytes })
        })
        .await
    }

    /// The default timeout starts with the turn: each call ahead has a limit of its own.
    async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Job<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { repository, store } = self.clone();
        let mut surveyor = call.wait(repository.surveyor.clone().lock_owned()).await?;
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        let checked = self.clone();
        let prepare =
            move || checked.repository.worktree.check_exists().and_then(|()| checked.store.prepare());
        let lock = FileLock::take(&call.blocking(prepare).await??, &call).await?;
        call.on_thread(move |call| {
            // Another worktree may have taken this one's place during the wait.
            repository.worktree.check_exists()?;
            let session = store.session(lock, call)?;
            work(&mut Job { repository: &repository, surveyor: &mut surveyor, session, call })
        })
        .await
    }
}

/// The prefix of the refs that the store in this git directory keeps, if there is one. Blocks.
pub fn pins_of_default_store(git_dir: &Path) -> Option<String> {
    Store::new(git_dir.join(DEFAULT_DIR), 0).check().ok()?.map(|id| store::pins::prefix(&id))
}

/// `dir` without symlinks, unless it lies among the files that a restore may delete. Blocks.
fn outside(worktree: &Worktree, dir: &Path) -> Result<PathBuf> {
    let real = path::resolve(dir);
    if real.starts_with(&worktree.root) && !real.starts_with(&worktree.git_dir) {
        let dir = Text::from(dir);
        return Err(
            Error::invalid(format!("Invalid `dir`: {dir} is in the work tree that it would save.")).at(dir)
        );
    }
    Ok(real)
}

/// Reads `bytes` as each kind of file in a store.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    drop(serde_json::from_slice::<store::Record>(bytes));
    if let Ok(rules) = serde_json::from_slice(bytes) {
        crate::ignore::GitRules::from_saved(&rules).ignores(b"src/deep/kept.log", false);
    }
    for (path, state) in serde_json::from_slice::<Vec<(Text, State)>>(bytes).unwrap_or_default() {
        let side = |state, bytes| patch::Side { state, bytes: Some(bytes) };
        if path::is_safe(&path) {
            let by_git = |_: &[u8], _: &[u8]| Ok(Vec::new());
            drop(
                patch::Comparison::of(side(state, bytes), side(State::Unknown, &path), by_git)
                    .map(|comparison| comparison.patch(&path)),
            );
        }
    }
}
