//! The paths that `git ls-files` lists. Everything here blocks.

use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::git::pathspec::Selection;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text;

#[derive(Clone, Copy)]
pub enum FileSet {
    Tracked,
    /// Without the ignored files.
    TrackedAndUntracked,
    UntrackedAndIgnored,
}

impl Repo {
    /// The selected files, sorted. A nested repository is one path that ends in "/".
    pub fn list_files(&self, set: FileSet, selection: &Selection, call: &Call) -> Result<Vec<RepoPathBuf>> {
        if selection.is_nothing() {
            return Ok(Vec::new());
        }
        let flags: &[_] = match set {
            FileSet::Tracked => &["--cached"],
            FileSet::TrackedAndUntracked => &["--cached", "--others", "--exclude-standard"],
            FileSet::UntrackedAndIgnored => &["--others"],
        };
        let list =
            self.read(&["ls-files", "-z"]).args(flags).paths(selection.as_arguments().iter().flatten());
        Ok(parse_paths(&list.run(call)?.stdout, selection))
    }
}

/// Git lists a conflicted path once for each stage, and lists every path if the selection was too long to pass to it.
fn parse_paths(listing: &[u8], selection: &Selection) -> Vec<RepoPathBuf> {
    let mut paths: Vec<_> = text::records(listing)
        .map(RepoPath::new)
        .filter(|path| selection.contains(path))
        .map(RepoPathBuf::from)
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_selected_path_is_listed_once_and_in_order() {
        for (listing, selected, expected) in [
            ("", "", &[][..]),
            ("b\0a\0a\0a\0", "", &["a", "b"]),
            ("a/x\0ab\0a/repo/\0", "a", &["a/repo/", "a/x"]),
        ] {
            let expected: Vec<_> = expected.iter().copied().map(RepoPathBuf::from).collect();
            assert_eq!(parse_paths(listing.as_bytes(), &Selection::exactly([selected.into()])), expected);
        }
    }
}
