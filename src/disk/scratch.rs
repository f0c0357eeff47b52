//! A private temporary directory that outlives neither its users nor, for long, a killed process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::call::lock;
use crate::error::{IoContext, Result};

const PREFIX: &str = "gitkeel-scratch-";
/// Locked for as long as the directory is in use. The system frees the lock when its holder dies.
const LOCK_FILE: &str = "in-use";
const ATTEMPTS: usize = 10;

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

    pub fn directory(&self) -> Result<ScratchFile> {
        let create = |name: ScratchFile| fs::create_dir(name.path()).map(|()| name);
        self.file().and_then(create).during("make a temporary directory in", &self.parent)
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
        // Another process may take a new directory for an abandoned one before it is locked, and remove it.
        for _ in 0..ATTEMPTS {
            let directory = builder.prefix(PREFIX).tempdir_in(parent)?;
            let path = directory.path().join(LOCK_FILE);
            if let Ok(lock) = File::create_new(&path)
                && lock.try_lock().is_ok()
                && path.exists()
            {
                return Ok(Self { _lock: lock, directory });
            }
        }
        Err(io::Error::other("no lock file could be made there"))
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path().join(LOCK_FILE);
        if entry.file_name().as_encoded_bytes().starts_with_str(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            // A process that was killed while making or removing its directory left no lock file.
            && let Ok(lock) = super::open_regular(&path).or_else(|_| File::create_new(&path))
            && lock.try_lock().is_ok()
        {
            // Another process may be removing it too.
            let _ = fs::remove_dir_all(entry.path());
            // On FUSE, NFS and some of Windows' file systems, an open file stays in its directory until it is closed.
            drop(lock);
            let _ = fs::remove_dir(entry.path());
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
        let _ = super::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path));
        // A git that is stopped just as it locks an index file leaves the lock beside it.
        let _ = super::remove_file(self.path.with_extension("lock"));
    }
}
