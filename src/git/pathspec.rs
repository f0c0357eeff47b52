//! The paths that a caller limits a command to, and how many of them one command line can take.

use std::collections::BTreeSet;
use std::path::Path;

use crate::error::Result;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::text::Text;

pub const MAX_ARGUMENTS: usize = 1000;
const MAX_ARGUMENT_BYTES: usize = if cfg!(windows) { 24_000 } else { 100_000 };
/// What each path costs besides its own bytes: `:(literal)`, and quotes on Windows or a pointer elsewhere.
const BYTES_AROUND_ARGUMENT: usize = 20;

/// Literal paths from the root, each with everything under it. The empty path selects the whole tree.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Selection(BTreeSet<RepoPathBuf>);

impl Selection {
    /// Takes a caller's paths, or `None` for everything. Blocks, since an absolute path can lead through symlinks.
    pub fn within(root: &Path, paths: Option<&[Text]>) -> Result<Self> {
        let Some(paths) = paths else { return Ok(Self::everything()) };
        let mut selected: BTreeSet<_> =
            paths.iter().map(|path| repo_path::within(root, path)).collect::<Result<_>>()?;
        // Both spellings name one file on macOS, and `core.precomposeUnicode` decides which of them git reports.
        if cfg!(target_os = "macos") {
            selected.extend(selected.iter().filter_map(|path| path.precomposed()).collect::<Vec<_>>());
        }
        Ok(Self(selected))
    }

    pub fn everything() -> Self {
        Self::exactly([RepoPathBuf::default()])
    }

    /// For paths that are already relative and normal.
    pub fn exactly(paths: impl IntoIterator<Item = RepoPathBuf>) -> Self {
        Self(paths.into_iter().collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.iter().map(|path| &**path)
    }

    /// Whether the directory is selected, or holds a path that is.
    pub fn touches(&self, directory: &RepoPath) -> bool {
        self.contains(directory) || self.names_path_under(directory)
    }

    pub fn names_path_under(&self, directory: &RepoPath) -> bool {
        let prefix = directory.as_prefix();
        self.0.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
    }

    /// The part of the selection that lies in `directory`, with paths relative to it.
    pub fn below(&self, directory: &RepoPath) -> Self {
        if self.contains(directory) {
            return Self::everything();
        }
        Self::exactly(self.paths().filter_map(|path| path.strip_directory(directory)).map(RepoPathBuf::from))
    }

    /// Whether this very path is among the selected ones.
    pub fn names(&self, path: &RepoPath) -> bool {
        self.0.contains(path)
    }

    pub fn is_everything(&self) -> bool {
        self.0.contains(RepoPath::ROOT)
    }

    pub fn is_nothing(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        !self.0.is_empty() && path.ancestors().chain([path]).any(|candidate| self.0.contains(candidate))
    }

    /// The paths to give git. `None` if everything or nothing is selected, or they do not fit a command line.
    pub fn as_arguments(&self) -> Option<Vec<RepoPathBuf>> {
        (!self.is_everything() && !self.is_nothing() && fit_as_arguments(self.0.iter()))
            .then(|| self.0.iter().cloned().collect())
    }
}

pub(super) fn fit_as_arguments<'a>(paths: impl ExactSizeIterator<Item = &'a RepoPathBuf>) -> bool {
    paths.len() <= MAX_ARGUMENTS
        && paths.map(|path| path.len() + BYTES_AROUND_ARGUMENT).sum::<usize>() <= MAX_ARGUMENT_BYTES
}
