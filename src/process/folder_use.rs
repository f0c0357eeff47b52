//! What the processes of this machine hold of a folder. Blocks.

use std::collections::HashSet;
use std::path::Path;

#[cfg(unix)]
use super::table;

#[derive(Default)]
pub struct FolderUse {
    /// Whether a process works in the folder or, on Linux, has one of its files open or mapped. Any doubt counts as yes.
    pub is_in_use: bool,
    /// On Linux, every inode that inotify watches, on any file system.
    pub watched_inodes: HashSet<u64>,
}

impl FolderUse {
    #[cfg(unix)]
    pub fn of(folder: &Path) -> Self {
        #[cfg_attr(not(target_os = "linux"), expect(unused_mut, reason = "only Linux shows watches"))]
        let mut watched_inodes = HashSet::new();
        let uses = |pid: i32| {
            #[cfg(target_os = "linux")]
            if note_descriptors(pid, folder, &mut watched_inodes) || table::has_mapped_under(pid, folder) {
                return true;
            }
            table::working_directory(pid, |dir| dir.starts_with(folder)).is_some()
        };
        let is_in_use = table::pids().map_or(true, |pids| pids.into_iter().any(uses));
        Self { is_in_use, watched_inodes }
    }

    /// Windows refuses to move a folder that is in use, and the caller has just moved this one.
    #[cfg(windows)]
    pub fn of(_folder: &Path) -> Self {
        Self::default()
    }
}

/// Collects the process's watches, and says whether it has something in `folder` open.
#[cfg(target_os = "linux")]
fn note_descriptors(pid: i32, folder: &Path, watched_inodes: &mut HashSet<u64>) -> bool {
    table::descriptors(pid).any(|(number, target)| {
        if target == Path::new("anon_inode:inotify") {
            watched_inodes.extend(table::watched_inodes(pid, &number));
        }
        target.starts_with(folder)
    })
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_only_mapped_is_in_use() {
        let program = std::env::current_exe().unwrap();
        assert!(table::has_mapped_under(std::process::id().cast_signed(), program.parent().unwrap()));
        assert!(!FolderUse::of(tempfile::tempdir().unwrap().path()).is_in_use);
    }
}
