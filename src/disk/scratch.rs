//! A private temporary directory that outlives neither its users nor, for long, a killed process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::call::lock;

const PREFIX: &str = "gitkeel-scratch-";
/// Locked for as long as the directory is in use. The system frees the lock when its holder dies.
const LOCK_FILE: &str = "in-use";

/// Hands out file names. The directory exists only while one of them is held.
pub struct Scratch {
    parent: PathBuf,
    directory: Mutex<Weak<LockedDirectory>>,
    names_given: AtomicU64,
}

struct LockedDirectory {
    _lock: File,
    directory: TempDir,
}

/// A name in the scratch directory. Whatever is there is removed on drop.
pub struct ScratchFile {
    path: PathBuf,
    _directory: Arc<LockedDirectory>,
}

impl Scratch {
    pub fn new(parent: PathBuf) -> Self {
        Self { parent, directory: Mutex::default(), names_given: AtomicU64::new(0) }
    }

    pub fn file(&self) -> io::Result<ScratchFile> {
        let mut current = lock(&self.directory);
        // A cleaner of temporary files may have removed it.
        let directory = match current.upgrade().filter(|locked| locked.directory.path().exists()) {
            Some(directory) => directory,
            None => Arc::new(LockedDirectory::create(&self.parent)?),
        };
        *current = Arc::downgrade(&directory);
        let name = self.names_given.fetch_add(1, Ordering::Relaxed).to_string();
        Ok(ScratchFile { path: directory.directory.path().join(name), _directory: directory })
    }
}

impl LockedDirectory {
    fn create(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix(PREFIX).tempdir_in(parent)?;
        // Locked before it has its name, so that no sweep can find it unlocked.
        let unnamed = directory.path().join("new");
        let lock = File::create(&unnamed)?;
        lock.lock()?;
        fs::rename(unnamed, directory.path().join(LOCK_FILE))?;
        Ok(Self { _lock: lock, directory })
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with_str(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && super::open_regular(&entry.path().join(LOCK_FILE)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            // Another process may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl ScratchFile {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        // What cannot be removed now goes with the directory.
        let _ = fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
    }
}
