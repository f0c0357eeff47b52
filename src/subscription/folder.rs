//! A watched folder, which may become the root of a work tree, and stop being one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::call::{Call, lock};
use crate::disk::Stamps;
use crate::engine::Lease;
use crate::error::Result;
use crate::git::{GitSetup, OpenOptions, Repo, repository_at};
use crate::path;
use crate::process::Env;
use crate::repository::Repository;

/// No event tells when git has finished a `.git` that it has begun, or when a folder above this one has moved.
const UNFINISHED_CHECK: Duration = Duration::from_millis(50);
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub struct Folder {
    /// The folder with nothing tracked, and only its own `.gitignore` files.
    plain: Repo,
    setup: GitSetup,
    /// The git directory that was last tried, and if git refused it, the stamps of what could change its mind.
    tried: std::sync::Mutex<(Option<PathBuf>, Option<Stamps>)>,
    is_unfinished: AtomicBool,
}

/// All but `pause` block.
impl Folder {
    pub fn open(folder: &Path, options: OpenOptions, inherited: Env, call: &Call) -> Result<Self> {
        let (root, setup) = (path::existing_folder(folder)?, options.into_setup(inherited)?);
        // A watcher stores nothing, so the plain folder's own directory never exists.
        let unused = root.join(".git").join("gitkeel-folder");
        let plain = Repo::of_folder(root, unused, setup.clone(), call)?;
        Ok(Self { plain, setup, tried: std::sync::Mutex::default(), is_unfinished: false.into() })
    }

    pub fn as_plain(&self, call: &Call) -> Arc<Repository> {
        Repository::new(Lease::of(self.plain.clone()), self.plain.root.clone(), call)
    }

    /// How long to wait, while it is no repository, before looking again without an event.
    pub fn pause(&self) -> Duration {
        if self.is_unfinished.load(Ordering::Relaxed) { UNFINISHED_CHECK } else { IDLE_CHECK }
    }

    /// Whether its `.git` is another than the one last tried. Fails if the folder has gone.
    pub fn has_changed(&self) -> Result<bool> {
        self.plain.check_exists()?;
        let found = repository_at(&self.plain.root)?;
        let is_fresh = |time: std::time::SystemTime| time.elapsed().is_ok_and(|age| age < IDLE_CHECK);
        let began = self.plain.root.join(".git").symlink_metadata().and_then(|found| found.modified());
        self.is_unfinished.store(found.is_none() && began.is_ok_and(is_fresh), Ordering::Relaxed);
        let (tried, refused) = &*lock(&self.tried);
        Ok(found != *tried || refused.as_ref().is_some_and(Stamps::differ))
    }

    /// The repository whose root the folder is now, if any.
    pub fn as_repository(&self, call: &Call) -> Result<Option<Arc<Repository>>> {
        let root = &self.plain.root;
        let found = repository_at(root)?;
        *lock(&self.tried) = (found.clone(), None);
        let Some(git_dir) = found else { return Ok(None) };
        let stamps = Stamps::take([git_dir.join("config"), git_dir]);
        let lease = Lease::open(root, self.setup.clone(), call)
            .inspect_err(|_| lock(&self.tried).1 = Some(stamps))?;
        Ok((lease.repo.root == *root).then(|| Repository::new(lease, root.clone(), call)))
    }

    /// Has the next look count as a change, after a repository could not be followed.
    pub fn forget(&self) {
        *lock(&self.tried) = (Some(PathBuf::new()), None);
    }
}
