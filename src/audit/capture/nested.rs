//! Searches a work tree for the repositories inside it, without git. Everything here blocks.

use std::path::Path;

use super::locate::RepositoryDirs;
use crate::call::Call;
use crate::disk;
use crate::error::{Error, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};

#[derive(Default)]
pub struct NestedRepositories {
    pub repositories: Vec<RepositoryDirs>,
    /// Directories that could not be listed, and so could hide a repository.
    pub unreadable: Vec<RepoPathBuf>,
}

enum SearchItem {
    Directory(RepoPathBuf),
    Repository(RepositoryDirs),
    Unreadable(RepoPathBuf),
}

/// Searches ignored directories too, since git obeys the config of a repository there all the same.
pub fn find(root: &Path, call: &Call) -> Result<NestedRepositories> {
    let mut nested = NestedRepositories::default();
    let mut level = vec![RepoPathBuf::default()];
    while !level.is_empty() {
        let items = disk::in_parallel(&std::mem::take(&mut level), 32, |batch| {
            call.check()?;
            Ok(batch
                .iter()
                .map(|directory| search_directory(root, directory))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect())
        })?;
        for item in items {
            match item {
                SearchItem::Directory(path) => level.push(path),
                SearchItem::Repository(dirs) => nested.repositories.push(dirs),
                SearchItem::Unreadable(path) => nested.unreadable.push(path),
            }
        }
    }
    nested.repositories.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(nested)
}

fn search_directory(root: &Path, directory: &RepoPath) -> Result<Vec<SearchItem>> {
    let on_disk = directory.on_disk(root);
    let entries = match disk::if_present(disk::entries(root, directory)) {
        Ok(entries) => entries.unwrap_or_default(),
        Err(error) if disk::is_out_of_reach(&error) => {
            return Ok(vec![SearchItem::Unreadable(directory.to_owned())]);
        }
        Err(cause) => return Err(Error::io("list", &on_disk, &cause)),
    };
    let is_marker = |path: &RepoPathBuf| {
        [&b".git"[..], b"HEAD"].iter().any(|marker| path.name().eq_ignore_ascii_case(marker))
    };
    let may_be_one = !directory.is_empty() && entries.iter().any(|(path, _)| is_marker(path));
    let dirs = if may_be_one { RepositoryDirs::at(directory.to_owned(), &on_disk)? } else { None };
    let inner = entries.into_iter().filter(|(path, kind)| kind.is_directory() && path.name() != b".git");
    Ok(inner.map(|(path, _)| SearchItem::Directory(path)).chain(dirs.map(SearchItem::Repository)).collect())
}
