//! What a watcher or git's file monitor knows of the paths that have changed since an earlier read.

use std::sync::Arc;

use super::inputs::Inputs;
use super::path_tree::PathTree;
use crate::call::Call;
use crate::error::Result;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// A watcher that can name every change made before it is asked.
pub trait Watch: Send + Sync {
    /// The changes after `since`. `None` if the watcher cannot name them all just now, as when it is polling.
    fn observe(&self, since: Option<&ChangeToken>, call: &Call) -> Result<Option<Observation>>;
}

/// A point in time from which a watcher or git's file monitor can list the changes.
#[derive(Clone)]
pub enum ChangeToken {
    Watcher {
        id: u64,
        time: u64,
    },
    /// The monitor reports only work-tree files, so a change to the index or the config is found by comparing `inputs`.
    Monitor {
        token: Text,
        inputs: Arc<Inputs>,
    },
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
}

impl Observation {
    pub fn of_everything(inputs: Arc<Inputs>, next_token: Option<ChangeToken>) -> Self {
        Self { inputs, next_token, dirty: vec![RepoPathBuf::default()], dirty_ignored: Vec::new() }
    }

    /// Whether the root is dirty, and so every path.
    pub fn is_everything_dirty(&self) -> bool {
        self.dirty.first().is_some_and(|path| path.is_empty())
    }

    pub fn scope(&self) -> PathTree {
        PathTree::of(self.dirty.iter().map(|path| &**path), self.inputs.settings.ignore_case)
    }
}
