//! Limiting a status to the paths that a caller named.
//!
//! `git status` takes paths only as arguments, and compares each with every file. A long list is
//! therefore applied here, to a status of the whole tree.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::types::{Details, Entry, Kind, StatusCode, Submodule, Tracked};
use crate::call::Call;
use crate::error::Result;
use crate::git::Worktree;
use crate::path;
use crate::text::Text;

pub const MAX_ARGUMENTS: usize = 1000;
const MAX_ARGUMENT_BYTES: usize = if cfg!(windows) { 24_000 } else { 100_000 };
/// The pathspec's prefix, with quotes or a pointer.
const BYTES_AROUND_ARGUMENT: usize = 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Selection(BTreeSet<Text>);

impl Selection {
    pub async fn of(worktree: &Arc<Worktree>, paths: Option<Vec<Text>>, call: &Call) -> Result<Self> {
        let Some(paths) = paths else { return Ok(Self::everything()) };
        let worktree = worktree.clone();
        call.blocking(move || Self::within(&worktree.root, Some(&paths))).await?
    }

    /// Blocks, since an absolute path can lead through symlinks.
    pub fn within(root: &Path, paths: Option<&[Text]>) -> Result<Self> {
        let Some(paths) = paths else { return Ok(Self::everything()) };
        let mut selected: BTreeSet<_> =
            paths.iter().map(|path| path::within(root, path)).collect::<Result<_>>()?;
        // Both spellings name one file on macOS, and `core.precomposeUnicode` decides which of them git reports.
        if cfg!(target_os = "macos") {
            selected.extend(selected.iter().filter_map(|path| path::precomposed(path)).collect::<Vec<_>>());
        }
        Ok(Self(selected))
    }

    pub fn everything() -> Self {
        Self::exactly([Text::default()])
    }

    /// For paths that are already relative and normal.
    pub fn exactly(paths: impl IntoIterator<Item = Text>) -> Self {
        Self(paths.into_iter().collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|path| &**path)
    }

    /// Whether the directory is selected, or holds a path that is.
    pub fn touches(&self, directory: &[u8]) -> bool {
        self.contains(directory) || self.names_path_under(directory)
    }

    pub fn names_path_under(&self, directory: &[u8]) -> bool {
        let prefix = path::join(directory, b"");
        self.0.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
    }

    /// What is selected in `directory`, by paths from there.
    pub fn below(&self, directory: &[u8]) -> Self {
        if self.contains(directory) {
            return Self::everything();
        }
        Self::exactly(self.paths().filter_map(|path| path::strip_directory(path, directory)).map(Text::from))
    }

    pub fn is_everything(&self) -> bool {
        self.0.contains(&b""[..])
    }

    pub fn is_nothing(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        !self.0.is_empty() && path::ancestors(path).chain([path]).any(|candidate| self.0.contains(candidate))
    }

    /// The paths, if git can be given them.
    pub fn as_arguments(&self) -> Option<Vec<Text>> {
        (!self.is_everything() && !self.is_nothing() && fit_as_arguments(self.0.iter()))
            .then(|| self.0.iter().cloned().collect())
    }

    /// What git would have listed for these paths. A rename with one end outside is an addition or a deletion.
    pub fn filter(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut kept: Vec<_> = entries
            .into_iter()
            .filter_map(|entry| {
                match (self.contains(&entry.path), entry.original_path().map(|path| self.contains(path))) {
                    (true, None | Some(true)) => Some(entry),
                    (true, Some(false)) => Some(as_addition(entry)),
                    (false, Some(true)) if entry.kind == Kind::Renamed => as_deletion(entry),
                    (false, _) => None,
                }
            })
            .collect();
        kept.sort_by(|left, right| left.order().cmp(&right.order()));
        kept
    }
}

pub fn fit_as_arguments<'a>(paths: impl ExactSizeIterator<Item = &'a Text>) -> bool {
    paths.len() <= MAX_ARGUMENTS
        && paths.map(|path| path.len() + BYTES_AROUND_ARGUMENT).sum::<usize>() <= MAX_ARGUMENT_BYTES
}

const HEAD: usize = 0;
const INDEX: usize = 1;
const WORKTREE: usize = 2;

fn is_staged_rename(tracked: &Tracked) -> bool {
    matches!(tracked.index, StatusCode::Renamed | StatusCode::Copied)
}

/// Zeroes the mode and the object id of the sides where the path does not exist.
fn clear_sides(tracked: &mut Tracked, sides: &[usize]) {
    if let Some(Details { modes, objects }) = &mut tracked.details {
        for &side in sides {
            for field in modes.get_mut(side).into_iter().chain(objects.get_mut(side)) {
                *field = vec![b'0'; field.len()].into();
            }
        }
    }
}

fn as_addition(mut entry: Entry) -> Entry {
    entry.kind = Kind::Changed;
    if let Some(tracked) = &mut entry.tracked {
        tracked.origin = None;
        if is_staged_rename(tracked) {
            tracked.index = StatusCode::Added;
            clear_sides(tracked, &[HEAD]);
        } else {
            tracked.worktree = StatusCode::Added;
            clear_sides(tracked, &[HEAD, INDEX]);
        }
    }
    entry
}

fn as_deletion(entry: Entry) -> Option<Entry> {
    let mut tracked = entry.tracked?;
    let path = tracked.origin.take()?.original_path;
    tracked.submodule = tracked.submodule.map(|_| Submodule::default());
    if is_staged_rename(&tracked) {
        (tracked.index, tracked.worktree) = (StatusCode::Deleted, StatusCode::Unchanged);
        clear_sides(&mut tracked, &[INDEX, WORKTREE]);
    } else {
        tracked.worktree = StatusCode::Deleted;
        clear_sides(&mut tracked, &[WORKTREE]);
    }
    Some(Entry::new(Kind::Changed, path, Some(tracked)))
}
