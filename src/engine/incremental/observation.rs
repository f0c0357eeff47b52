//! What a watcher or git's file monitor knows of the paths that have changed since an earlier read.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use super::path_tree::PathTree;
use crate::call::Call;
use crate::engine::inputs::{Inputs, InputsVersion};
use crate::error::Result;
use crate::git::Repo;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// What a source of events vouches for, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Events may come late or never, as on macOS.
    Hints,
    /// Every earlier change that a directory's listing would show, as on Windows.
    Listings,
    /// Every earlier change, as with inotify.
    Files,
}

/// A watcher of a work tree and its submodules.
pub trait Watch: Send + Sync {
    /// The changes in the work tree of `repo` after `since`. `None` if the watcher cannot give what the caller `needs`
    /// just now, as when it is polling.
    fn observe(
        &self,
        repo: &Repo,
        since: Option<LogPosition>,
        needs: Coverage,
        call: &Call,
    ) -> Result<Option<WatchedChanges>>;

    /// Has the watcher compare what it knows with the disk before it answers again.
    fn distrust(&self) {}

    /// A sentry for the work tree and `files`. It takes the place of the last one for `repo`, and ends with the watcher.
    fn post_sentry(&self, _repo: &Repo, _files: &[PathBuf]) -> Option<Weak<dyn Sentry>> {
        None
    }
}

/// Proves that nothing has happened without touching a file system, so that the JavaScript thread may ask.
pub trait Sentry: Send + Sync {
    /// A count that grows with every change in the work tree. `None` once one of the sentry's files may have changed.
    fn activity(&self) -> Option<u64>;
}

/// A moment in one watcher's log of changes.
#[derive(Clone, Copy)]
pub struct LogPosition {
    pub log: u64,
    pub time: u64,
}

pub struct WatchedChanges {
    pub now: LogPosition,
    /// The repository, with the options that the watcher reads it with.
    pub repo: Arc<Repo>,
    /// The inputs by which the watcher decides which paths matter.
    pub inputs: Arc<Inputs>,
    pub dirty: Vec<RepoPathBuf>,
    pub dirty_ignored: Vec<RepoPathBuf>,
    /// The git files of the repositories inside this one. `None` if some path is not covered by events.
    pub inner_files: Option<Vec<PathBuf>>,
}

/// A moment from which a later read can ask what has changed.
#[derive(Clone)]
pub struct ChangeToken {
    pub(in crate::engine) inputs: InputsVersion,
    pub(in crate::engine) files: FilesToken,
}

#[derive(Clone)]
pub(in crate::engine) enum FilesToken {
    Watcher(LogPosition),
    Monitor(Text),
}

pub struct Observation {
    pub inputs: Arc<Inputs>,
    /// The token for the next read to ask from. `None` if there is no watcher or monitor.
    pub next_token: Option<ChangeToken>,
    /// The sorted paths that may have changed since the given token. A directory stands for everything under it.
    pub dirty: Vec<RepoPathBuf>,
    /// Ignored paths that were created or removed, if a watcher was asked. Checkpoints need them, and a status does
    /// not.
    pub dirty_ignored: Vec<RepoPathBuf>,
    /// The watcher that answered and its `inner_files`, if its events cover every path.
    pub(in crate::engine) covered_by: Option<(Arc<dyn Watch>, Vec<PathBuf>)>,
}

impl Observation {
    pub fn of_everything(inputs: Arc<Inputs>) -> Self {
        let dirty = vec![RepoPathBuf::default()];
        Self { inputs, next_token: None, dirty, dirty_ignored: Vec::new(), covered_by: None }
    }

    /// Adds to the `dirty` files those that a change of the index, the config or the shared rules has reached.
    pub(in crate::engine) fn since(
        token: Option<&ChangeToken>,
        inputs: Arc<Inputs>,
        now: FilesToken,
        mut dirty: Vec<RepoPathBuf>,
    ) -> Self {
        match token {
            Some(token) => dirty.extend(inputs.paths_changed_since(token.inputs)),
            None => dirty.push(RepoPathBuf::default()),
        }
        dirty.sort();
        let next_token = Some(ChangeToken { inputs: inputs.version(), files: now });
        Self { next_token, dirty, ..Self::of_everything(inputs) }
    }

    /// Whether the root is dirty, and so every path.
    pub fn is_everything_dirty(&self) -> bool {
        self.dirty.first().is_some_and(|path| path.is_empty())
    }

    pub fn scope(&self) -> PathTree {
        PathTree::of(self.dirty.iter().map(|path| &**path), self.inputs.settings.ignore_case)
    }
}
