//! The calls of one checkpoint store. Each waits for its turn, and then does its work on a blocking thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backup::{Backup, BackupRequest, save_backup};
use super::contents::ContentReader;
use super::context::Context;
use super::diff::{CheckpointRange, diff_checkpoint};
use super::exclusions::Exclusions;
use super::lfs::LfsFiles;
use super::merged::MergedFiles;
use super::open::{StoreOptions, store_dir};
use super::restore::{RestoreOptions, Restored, restore};
use super::save::{SaveRequest, save};
use super::store::{Checkpoint, InventoryCache, LockedStore, Store, release_pins};
use super::tree::CheckpointedTree;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::diff::{DiffOptions, FileDiff};
use crate::disk::FileLock;
use crate::error::Result;
use crate::probe::PathState;
use crate::repo_path;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;
use crate::trace::Source;
use crate::write::WriteTurn;

/// A checkpoint or a backup can have a whole store of small files to copy.
const SAVE_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateOptions {
    label: Option<Text>,
    if_changed: Option<bool>,
    pinned: Option<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    freed_bytes: u64,
}

#[derive(Clone)]
pub struct Checkpoints {
    tree: Arc<CheckpointedTree>,
    store: Arc<Store>,
    inventory: Arc<InventoryCache>,
    exclusions: Arc<Exclusions>,
}

impl Checkpoints {
    /// Opens a store for a repository's work tree. Nothing is written.
    pub async fn open(tree: Arc<CheckpointedTree>, options: StoreOptions, call: &Call) -> Result<Self> {
        let given = options.dir()?;
        let open = move || {
            let dir = store_dir(&tree.engine.repo, given)?;
            Self::new(tree, dir, options)
        };
        call.or_timeout(DEFAULT_TIMEOUT).blocking(open).await?
    }

    /// Opens the store in `dir`, which the caller has checked to be outside the saved files. Blocks.
    pub fn new(tree: Arc<CheckpointedTree>, dir: PathBuf, options: StoreOptions) -> Result<Self> {
        let store = Arc::new(Store::new(dir, options.max_bytes()));
        let exclusions = Arc::new(Exclusions::new(options.ignore)?);
        store.check()?;
        tree.add_object_folder(store.objects_folder());
        Ok(Self { tree, store, inventory: Arc::default(), exclusions })
    }

    /// Saves a backup in the work tree's default store. Blocks.
    pub fn back_up(tree: Arc<CheckpointedTree>, request: BackupRequest, call: &Call) -> Result<Backup> {
        let dir = store_dir(&tree.engine.repo, None)?;
        let options = StoreOptions::for_store_in(&dir);
        let save = |context: &mut Context<'_>| {
            save_backup(context, request, &LfsFiles::new(context.repo(), context.call))
        };
        call.block_on(Self::new(tree, dir, options)?.run_within(SAVE_TIMEOUT, call, save))
    }

    pub async fn create(
        &self,
        filter: SnapshotOptions,
        options: CreateOptions,
        call: &Call,
    ) -> Result<Checkpoint> {
        self.run_within(SAVE_TIMEOUT, call, move |context| {
            let filter = filter.within(&context.repo().root)?;
            let mut scan = context.scan_to_save(&filter)?;
            let if_changed = options.if_changed == Some(true);
            save(
                context,
                &mut scan,
                &SaveRequest {
                    label: options.label,
                    options: filter,
                    is_backup: false,
                    if_changed,
                    is_pinned: options.pinned == Some(true),
                    head_move: None,
                },
            )
        })
        .await
    }

    pub async fn list(&self, call: &Call) -> Result<Vec<Arc<Checkpoint>>> {
        let store = self.store.clone();
        call.or_timeout(DEFAULT_TIMEOUT).reading(move |call| store.list(call)).await
    }

    pub async fn diff(
        &self,
        range: CheckpointRange,
        options: DiffOptions,
        call: &Call,
    ) -> Result<Vec<FileDiff>> {
        self.run(call, move |context| diff_checkpoint(context, &range, &options)).await
    }

    /// `None` if the checkpoint holds no file or symlink there.
    pub async fn read(&self, id: String, path: Text, call: &Call) -> Result<Option<Vec<u8>>> {
        self.run(call, move |context| {
            let path = repo_path::within(&context.repo().root, &path)?;
            let mut lfs = LfsFiles::new(context.repo(), context.call);
            let state = context.load(&id)?.manifest.recorded(&path);
            let content = state.map(|state| lfs.resolve(state)).transpose()?.and_then(PathState::content);
            let contents =
                ContentReader::gather(context, content.into_iter(), &lfs, &MergedFiles::default())?;
            content.map(|content| contents.read(content, &id, &path)).transpose()
        })
        .await
    }

    /// Restores checkpoint `id`. With `until`, it reverts only what changed between the two checkpoints.
    pub async fn restore(
        &self,
        id: String,
        until: Option<String>,
        options: RestoreOptions,
        call: &Call,
    ) -> Result<Restored> {
        let repo = self.tree.engine.repo.clone();
        if !repo.has_repository && !options.is_dry_run() {
            // The folder may have been deleted, so it is made again. If that fails, the restore reports it as missing.
            let _ =
                call.or_timeout(DEFAULT_TIMEOUT).blocking(move || std::fs::create_dir(&repo.root)).await?;
        }
        // The turn comes before the store's lock, so that a restore which waits for a hook holds up no checkpoint.
        let turn = if options.is_dry_run() { None } else { Some(self.take_turn(call).await?) };
        self.run_within(SAVE_TIMEOUT, call, move |context| {
            restore(context, &id, until.as_deref(), &options, turn)
        })
        .await
    }

    pub async fn remove(&self, ids: Vec<String>, call: &Call) -> Result<Removed> {
        self.run(call, move |context| {
            let freed_bytes = context.locked.remove(&ids)?;
            release_pins(&context.locked, context.repo());
            Ok(Removed { freed_bytes })
        })
        .await
    }

    async fn take_turn(&self, call: &Call) -> Result<WriteTurn> {
        self.prepare(&call.or_timeout(DEFAULT_TIMEOUT)).await?;
        WriteTurn::take(&self.tree.engine.repo, call).await
    }

    /// Checks that the work tree is there, makes the store's folder, and gives its lock file.
    async fn prepare(&self, call: &Call) -> Result<PathBuf> {
        let Self { tree, store, .. } = self.clone();
        call.reading(move |call| tree.engine.repo.check_usable(call).and_then(|()| store.prepare())).await
    }

    async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        work: impl FnOnce(&mut Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_within(DEFAULT_TIMEOUT, call, work).await
    }

    /// Runs `work` once the store is locked. The default timeout starts only when the call's turn comes,
    /// since each call ahead of it has a limit of its own.
    async fn run_within<T: Send + 'static>(
        &self,
        default_timeout: Duration,
        call: &Call,
        work: impl FnOnce(&mut Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { tree, store, inventory, exclusions } = self.clone();
        let mut scanner = call.wait(tree.scanner().lock_owned()).await?;
        let call = call.or_timeout(default_timeout);
        let lock = FileLock::take(&self.prepare(&call).await?, &call).await?;
        call.on_thread(move |call| {
            // Another worktree may have taken this one's place during the wait.
            tree.engine.repo.check_usable(call)?;
            call.trace(|trace| trace.reach(Source::Memory));
            let locked = LockedStore::new(&store, &inventory, lock, call)?;
            work(&mut Context {
                engine: &tree.engine,
                opened_at: &tree.opened_at,
                scanner: &mut scanner,
                locked,
                exclusions,
                call,
            })
        })
        .await
    }
}
