//! Looks among the paths that git ignores: for secret files, which are held, and for inodes, by which a restore knows
//! one that has been moved. Blocks.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::call::{Call, lock};
use crate::checkpoint::bounds::is_version_control_folder;
use crate::disk::{self, FileKind, Stamp, Stat};
use crate::error::Result;
use crate::git::{Index, Repo};
use crate::local::{LocalFiles, MAX_SECRET_BYTES, is_dependency_folder_with, is_dependency_name, may_be_key};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// An ignored folder is searched from the top until this many entries have been seen. A folder of keys is small, and
/// a build's output must not cost each checkpoint a walk.
const ENTRIES_PER_FOLDER: usize = 200;
const PATHS_PER_BATCH: usize = 512;

/// An inode, and the size of a file so new that one made after the checkpoint could have the same time of birth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Inode(pub u64, pub Option<u64>);

/// Whether each file that was read is a key, by its path and its stamp.
#[derive(Default)]
pub struct KeyCache(Mutex<HashMap<u128, bool>>);

#[derive(Default)]
pub struct IgnoredFiles {
    pub secrets: Vec<RepoPathBuf>,
    /// Those of what the search met inside folders.
    pub inodes: Vec<Inode>,
}

/// `unlisted` are the outermost ignored paths of `repo`.
pub fn search_ignored<'p>(
    repo: &Repo,
    index: &Index,
    unlisted: impl Iterator<Item = &'p RepoPathBuf>,
    keys: &KeyCache,
    call: &Call,
) -> Result<IgnoredFiles> {
    let (folders, files): (Vec<_>, Vec<_>) = unlisted
        .filter(|path| !is_version_control_folder(path) && path.without_slash().is_safe())
        .partition(|path| path.ends_with(b"/"));
    if folders.is_empty() && files.is_empty() {
        return Ok(IgnoredFiles::default());
    }
    let inside = disk::in_parallel(&folders, 8, |batch| {
        call.check().map(|()| {
            batch.iter().flat_map(|folder| first_entries(&repo.root, folder.without_slash())).collect()
        })
    })?;
    let local = LocalFiles::new(repo, index)?;
    let is_secret = |path: &&RepoPathBuf| {
        let has_name = local.has_secret_path(path);
        let is_candidate = (has_name || may_be_key(path.name())) && index.spellings(path, true).is_empty();
        let stat = is_candidate.then(|| Stat::of(&path.on_disk(&repo.root)).ok()).flatten();
        stat.is_some_and(|stat| stat.kind.has_content() && (has_name || keys.is_key(&local, path, &stat)))
    };
    let secrets =
        files.into_iter().chain(inside.iter().map(|(path, _)| path)).filter(is_secret).cloned().collect();
    Ok(IgnoredFiles { secrets, inodes: inside.into_iter().filter_map(|(_, inode)| inode).collect() })
}

impl KeyCache {
    const MAX_ENTRIES: usize = 100_000;

    fn is_key(&self, local: &LocalFiles<'_>, path: &RepoPath, stat: &Stat) -> bool {
        if stat.kind != FileKind::File || stat.size > MAX_SECRET_BYTES {
            return false;
        }
        let mut known = lock(&self.0);
        if known.len() > Self::MAX_ENTRIES {
            known.clear();
        }
        let key = text::digest(&(path, Stamp::from(stat)));
        let is_settled = stat.settled_by(SystemTime::now());
        let is_key = known.get(&key).copied().unwrap_or_else(|| local.is_secret(path));
        known.extend(is_settled.then_some((key, is_key)));
        is_key
    }
}

/// The entries nearest the top of `folder`. It enters no dependency folder and no repository.
fn first_entries(root: &Path, folder: &RepoPath) -> Vec<(RepoPathBuf, Option<Inode>)> {
    let mut found = Vec::new();
    let mut pending = VecDeque::from([RepoPathBuf::from(folder)]);
    while found.len() < ENTRIES_PER_FOLDER
        && let Some(directory) = pending.pop_front()
    {
        if is_dependency_name(directory.name()) || is_version_control_folder(&directory) {
            continue;
        }
        let Ok(listing) = directory.on_disk(root).read_dir() else { continue };
        let describe = |entry: DirEntry| {
            let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
            (
                directory.join(&Text::from(Path::new(&entry.file_name()))),
                is_directory,
                inode_in_listing(&entry),
            )
        };
        let mut entries: Vec<_> = listing.flatten().take(10 * ENTRIES_PER_FOLDER).map(describe).collect();
        let has = |name: &str| entries.iter().any(|(path, ..)| path.name() == name.as_bytes());
        if has(".git") || (has("HEAD") && has("objects")) || is_dependency_folder_with(&directory, has) {
            continue;
        }
        entries.sort();
        for (path, is_directory, inode) in entries.into_iter().filter(|(path, ..)| path.is_safe()) {
            pending.extend(is_directory.then(|| path.clone()));
            found.push((path, inode));
        }
    }
    found
}

#[cfg(unix)]
#[expect(clippy::unnecessary_wraps, reason = "a listing has no inodes on Windows")]
fn inode_in_listing(entry: &DirEntry) -> Option<Inode> {
    Some(Inode(std::os::unix::fs::DirEntryExt::ino(entry), None))
}

#[cfg(windows)]
fn inode_in_listing(_: &DirEntry) -> Option<Inode> {
    None
}

pub fn inodes_of(root: &Path, paths: &[&RepoPathBuf], call: &Call) -> Result<Vec<Inode>> {
    let now = SystemTime::now();
    let inode = |path: &&RepoPathBuf| {
        let stat = Stat::of(&path.without_slash().on_disk(root)).ok()?;
        Some(Inode(stat.inode, (!stat.settled_by(now)).then_some(stat.size)))
    };
    disk::in_parallel(paths, PATHS_PER_BATCH, |batch| {
        call.check().map(|()| batch.iter().filter_map(inode).collect())
    })
}
