//! What all the checkpoint stores of one work tree share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::open::default_object_folder;
use super::scan::Scanner;
use crate::call::lock;
use crate::engine::Engine;

pub struct CheckpointedTree {
    pub(super) engine: Arc<Engine>,
    /// The directory that the caller named, which may lie below the root.
    pub(super) opened_at: PathBuf,

    object_folders: Mutex<BTreeSet<PathBuf>>,
}

impl CheckpointedTree {
    pub fn new(engine: Arc<Engine>, opened_at: PathBuf) -> Self {
        Self { engine, opened_at, object_folders: Mutex::default() }
    }

    /// All handles of the work tree share it, and their stores' calls take turns with it.
    pub(super) fn scanner(&self) -> Arc<tokio::sync::Mutex<Scanner>> {
        self.engine.attachment()
    }

    pub(super) fn add_object_folder(&self, folder: PathBuf) {
        lock(&self.object_folders).insert(folder);
    }

    /// The folder of saved contents of the default store, and of each that has been opened. Each file there is named by its id.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let mut folders = lock(&self.object_folders).clone();
        folders.insert(default_object_folder(&self.engine.repo.git_dir));
        folders.into_iter().collect()
    }
}
