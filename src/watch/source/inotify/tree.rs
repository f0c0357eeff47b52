//! One work tree's share of inotify: a watch on each directory, and the mounts in and above it. Everything here blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use rustix::fs::inotify::WatchFlags;
use rustix::io::Errno;

use super::mounts::{MountTable, read_mounts};
use super::queue::{Heard, Inotify, InotifyWatch, WRITES, explain, watch_limit};
use super::sentry::{DISMISSED, FileSentry};
use crate::call::lock;
use crate::disk;
use crate::engine::{Coverage, Sentry};
use crate::git::Repo;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::watch::source::contract::{EventSource, OVERFLOWED, Placed, Unavailable, Wake, check_is_local};
use crate::watch::source::path_events::{PathEvent, PathEvents};

/// Each engine that reads through this source can have one.
const MAX_SENTRIES: usize = 16;

struct InotifySource {
    root: PathBuf,
    inotify: Arc<Inotify>,
    inbox: Arc<Inbox>,
    directories: HashMap<RepoPathBuf, InotifyWatch>,
    /// By the path of their repository.
    git_dirs: HashMap<RepoPathBuf, Vec<InotifyWatch>>,
    unwatched: Vec<InotifyWatch>,
    /// How many watches the user may have.
    limit: usize,
    /// The mounts at or above the root have the empty path. `None` if the system does not tell.
    mounts: Option<BTreeSet<(RepoPathBuf, u128)>>,
    mounts_version: Option<u64>,
    sentries: Vec<(usize, Arc<dyn Sentry>)>,
}

struct Inbox {
    path_events: Mutex<PathEvents>,
    activity: Arc<AtomicU64>,
    wake: Wake,
}

pub fn start_source(repo: &Repo, wake: Wake) -> Result<Box<dyn EventSource>, Unavailable> {
    check_is_local(&repo.root)?;
    let inotify = Inotify::shared()?;
    let mounts_version = inotify.mounts.as_ref().map(MountTable::version);
    Ok(Box::new(InotifySource {
        root: repo.root.clone(),
        inbox: Arc::new(Inbox { path_events: Mutex::default(), activity: Arc::default(), wake }),
        directories: HashMap::default(),
        git_dirs: HashMap::default(),
        unwatched: Vec::new(),
        limit: watch_limit(),
        mounts: mounts_version.and_then(|_| mounts_of(&repo.root)),
        mounts_version,
        sentries: Vec::new(),
        inotify,
    }))
}

fn mounts_of(root: &Path) -> Option<BTreeSet<(RepoPathBuf, u128)>> {
    let place = |(point, mounted): (PathBuf, u128)| match point.strip_prefix(root) {
        Ok(inside) => Some((repo_path::normalize(inside)?, mounted)),
        Err(_) => root.starts_with(&point).then(|| (RepoPathBuf::default(), mounted)),
    };
    Some(read_mounts()?.into_iter().filter_map(place).collect())
}

impl Inbox {
    fn receive(&self, directory: &RepoPath, heard: Heard<'_>) {
        self.activity.fetch_add(1, Ordering::SeqCst);
        let mut path_events = lock(&self.path_events);
        if path_events.is_empty() {
            (self.wake)();
        }
        match heard {
            Heard::Change(Some(name), kind) => path_events.add(directory.join(name), kind),
            Heard::Change(None, kind) => path_events.add(directory.into(), kind),
            Heard::Overflow => path_events.lose(OVERFLOWED.into()),
        }
    }
}

impl InotifySource {
    /// Keeps this process within half of the user's watches. The rest are for their editor and their build.
    fn check_quota(&self, wanted: usize) -> Result<(), Unavailable> {
        if self.inotify.watch_count() + wanted <= self.limit / 2 {
            return Ok(());
        }
        Err(format!(
            "The work tree needs more than half of the {} inotify watches allowed. \
             Raise the sysctl fs.inotify.max_user_watches, or add large directories to .gitignore.",
            self.limit
        ))
    }

    fn add(
        &self,
        directory: &Path,
        hear: impl Fn(Heard<'_>) + Send + Sync + 'static,
    ) -> Result<Result<InotifyWatch, Placed>, Unavailable> {
        let watch = match self.inotify.watch(directory, WRITES | WatchFlags::ONLYDIR, hear) {
            Ok(watch) => watch,
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(Err(Placed::Gone)),
            Err(Errno::ACCESS | Errno::PERM | Errno::NAMETOOLONG) => return Ok(Err(Placed::Uncovered)),
            Err(error) => return Err(explain(error)),
        };
        self.check_quota(0).map(|()| Ok(watch))
    }
}

impl EventSource for InotifySource {
    fn coverage(&self) -> Coverage {
        if self.mounts.is_some() { Coverage::Files } else { Coverage::Hints }
    }

    fn sync(&mut self) -> bool {
        true
    }

    /// A mount that has come or gone is an event at its path.
    fn take(&mut self) -> PathEvents {
        self.inotify.drain();
        let mut path_events = std::mem::take(&mut *lock(&self.inbox.path_events));
        let version = self.inotify.mounts.as_ref().map(MountTable::version);
        // A mount moves with the directory that holds it, and the system does not count that as a change of mounts.
        let is_replaced =
            |directory: &RepoPath| path_events.paths.get(directory) >= Some(&PathEvent::Replaced);
        let may_have_moved = self.mount_points().iter().any(|point| point.ancestors().any(is_replaced));
        if std::mem::replace(&mut self.mounts_version, version) != version || may_have_moved {
            let old = std::mem::replace(&mut self.mounts, mounts_of(&self.root));
            match (&old, &self.mounts) {
                (Some(old), Some(new)) => {
                    for (path, _) in old.symmetric_difference(new) {
                        path_events.add(path.clone(), PathEvent::Replaced);
                    }
                }
                _ => path_events.lose("The list of mounts could not be read.".into()),
            }
        }
        path_events
    }

    fn watch(&mut self, directory: &RepoPath) -> Result<Placed, Unavailable> {
        let on_disk = directory.on_disk(&self.root);
        let (inbox, path) = (self.inbox.clone(), directory.to_owned());
        Ok(match self.add(&on_disk, move |heard| inbox.receive(&path, heard))? {
            Ok(watch) => {
                self.directories.insert(directory.into(), watch);
                let is_remote =
                    self.mount_points().contains(&directory) && disk::remote_file_system(&on_disk).is_some();
                if is_remote { Placed::Uncovered } else { Placed::Watched }
            }
            Err(placed) => placed,
        })
    }

    fn watch_git_dir(&mut self, directory: &RepoPath, git_dir: &Path) -> Result<(), Unavailable> {
        let mut watches = Vec::new();
        for folder in [git_dir, &git_dir.join("info")] {
            let wake = self.inbox.wake.clone();
            watches.extend(self.add(folder, move |_| wake())?);
        }
        self.git_dirs.insert(directory.into(), watches);

        Ok(())
    }

    fn unwatch(&mut self, directories: &[RepoPathBuf]) {
        for directory in directories {
            self.unwatched.extend(self.directories.remove(directory));
            self.unwatched.extend(self.git_dirs.remove(directory).into_iter().flatten());
        }
    }

    fn drop_unwatched(&mut self) {
        self.unwatched = Vec::new();
    }

    fn mount_points(&self) -> Vec<&RepoPath> {
        self.mounts.iter().flatten().map(|(point, _)| &**point).filter(|point| !point.is_empty()).collect()
    }

    fn post_sentry(&mut self, owner: usize, files: &[PathBuf]) -> Option<Weak<dyn Sentry>> {
        // The old sentry is dropped last, so that the watches which both need are not made anew.
        let posted = self
            .check_quota(2 * files.len())
            .ok()
            .and_then(|()| FileSentry::post(self.inotify.clone(), files, self.inbox.activity.clone()));
        self.sentries.retain(|(other, _)| *other != owner);
        self.sentries.truncate(MAX_SENTRIES - 1);
        Some(Arc::downgrade(&self.sentries.insert_mut(0, (owner, Arc::new(posted?))).1))
    }

    fn alert_sentries(&self) {
        self.inbox.activity.fetch_add(1, Ordering::SeqCst);
    }
}

impl Drop for InotifySource {
    fn drop(&mut self) {
        self.inbox.activity.fetch_add(DISMISSED, Ordering::SeqCst);
    }
}
