//! Deletes a large folder on all cores.

use std::path::Path;
use std::{fs, io};

use super::{entries, in_parallel, open_dir};
use crate::repo_path::RepoPathBuf;

/// The folders this far down are shared out among the threads.
const DEPTH: usize = 3;

/// As `fs::remove_dir_all`, which takes what the threads have left, and gives any error.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    // The open directory keeps each removal inside it, even if a folder has become a symlink. On Windows it cannot.
    if cfg!(unix)
        && !root.is_symlink()
        && let Ok(top) = open_dir(root)
    {
        let mut folders = vec![RepoPathBuf::default()];
        for _ in 0..DEPTH {
            let inside = folders.iter().flat_map(|folder| entries(root, folder).unwrap_or_default());
            folders = inside.filter(|(_, kind)| kind.is_directory()).map(|(path, _)| path).collect();
        }
        let _ = in_parallel(&folders, 1, |batch| Ok(vec![top.remove_dir_all(batch[0].to_path_buf())]));
    }
    fs::remove_dir_all(root)
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symlink_at_any_depth_goes_without_its_target() {
        let place = tempfile::tempdir().unwrap();
        let [root, kept] = ["root", "kept"].map(|name| place.path().join(name));
        fs::create_dir_all(kept.join("a/b/c")).unwrap();
        for folder in ["", "a", "a/b", "a/b/c", "a/b/d", "a/b/d/e"].map(|name| root.join(name)) {
            fs::create_dir(&folder).unwrap();
            std::os::unix::fs::symlink(&kept, folder.join("link")).unwrap();
        }
        remove_tree(&root.join("link")).and_then(|()| remove_tree(&root)).unwrap();
        assert_eq!([root.exists(), kept.join("a/b/c").exists()], [false, true]);
    }
}
