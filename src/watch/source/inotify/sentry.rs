//! Notices any change to what some paths lead to, so that a call can know them unchanged without a stat.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use foldhash::HashSet;
use rustix::fs::inotify::WatchFlags;

use super::queue::{Heard, Inotify, InotifyWatch, WRITES};
use crate::disk::{self, FileKind, Stat};
use crate::engine::Sentry;

/// Writes are left out, since a directory on the way can be as busy as `/tmp`.
const NAME_CHANGES: WatchFlags = WRITES.difference(WatchFlags::MODIFY.union(WatchFlags::CLOSE_WRITE));
const MAX_SYMLINKS: usize = 40;
/// Added to a tree's activity once nobody counts it any more.
pub const DISMISSED: u64 = 1 << 62;

pub struct FileSentry {
    inotify: Arc<Inotify>,
    watches: Vec<InotifyWatch>,
    has_heard: Arc<AtomicBool>,
    mounts_version: u64,
    tree_activity: Arc<AtomicU64>,
}

impl FileSentry {
    /// `None` if some change could give no event. A path that ends in "/." stands for a directory but not for its
    /// names. Blocks.
    pub fn post(inotify: Arc<Inotify>, files: &[PathBuf], tree_activity: Arc<AtomicU64>) -> Option<Self> {
        let mounts_version = inotify.mounts.as_ref()?.version();
        let mut sentry =
            Self { inotify, watches: Vec::new(), has_heard: Arc::default(), mounts_version, tree_activity };
        let mut watched = HashSet::default();
        for file in files.iter().filter(|file| !file.as_os_str().is_empty()) {
            sentry.follow(file, &mut watched)?;
        }
        Some(sentry)
    }

    /// Resolves `file` as the kernel would. Each name is watched before it is looked at.
    fn follow(&mut self, file: &Path, watched: &mut HashSet<PathBuf>) -> Option<()> {
        let names_of = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut names = file.is_absolute().then(|| names_of(file))?;
        let mut reached = PathBuf::new();
        let mut symlinks = 0;
        while let Some(name) = names.pop() {
            let next = match name.as_bytes() {
                b"." => continue,
                b".." => reached.parent().unwrap_or(&reached).to_owned(),
                _ => reached.join(&name),
            };
            if !matches!(name.as_bytes(), b"/" | b"..") && watched.insert(next.clone()) {
                self.watch(&reached, NAME_CHANGES, Some(name))?;
            }
            let Some(stat) = disk::if_present(Stat::of(&next)).ok()? else { return Some(()) };
            match stat.kind {
                FileKind::Directory => reached = next,
                // A watch on the file itself also hears of writes through its other names.
                FileKind::File => return self.watch(&next, WRITES, None),
                FileKind::Symlink if symlinks < MAX_SYMLINKS => {
                    symlinks += 1;
                    names.extend(names_of(&next.read_link().ok()?));
                }
                FileKind::Symlink | FileKind::Special => return None,
            }
        }
        if file.as_os_str().as_bytes().ends_with(b"/.") {
            Some(())
        } else {
            self.watch(&reached, WRITES, None)
        }
    }

    fn watch(&mut self, path: &Path, events: WatchFlags, only: Option<OsString>) -> Option<()> {
        let has_heard = self.has_heard.clone();
        let hear = move |heard: Heard<'_>| match (heard, &only) {
            // Some file systems fold case, in ways that differ beyond ASCII.
            (Heard::Change(Some(name), _), Some(only))
                if name.is_ascii() && !name.eq_ignore_ascii_case(only.as_bytes()) => {}
            _ => has_heard.store(true, Ordering::SeqCst),
        };
        self.watches.push(self.inotify.watch(path, events, hear).ok()?);
        disk::remote_file_system(path).is_none().then_some(())
    }
}

impl Sentry for FileSentry {
    fn activity(&self) -> Option<u64> {
        self.inotify.drain();
        let activity = self.tree_activity.load(Ordering::SeqCst);
        let has_same_mounts = self.inotify.mounts.as_ref()?.version() == self.mounts_version;
        (has_same_mounts && activity < DISMISSED && !self.has_heard.load(Ordering::SeqCst))
            .then_some(activity)
    }
}
