//! What a watcher or git's file monitor knows of the paths that have changed since an earlier read.
//!
//! Everything here blocks.

use std::sync::Arc;

use super::Engine;
use super::inputs::Inputs;
use super::path_tree::PathTree;
use crate::call::{Call, lock};
use crate::error::Result;
use crate::git::{IndexEntry, MonitorReply, NO_TOKEN};
use crate::path;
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
    pub now: Option<ChangeToken>,
    /// The sorted paths that may have changed since the given token. A directory stands for everything under it.
    pub dirty: Vec<Text>,
    /// Ignored paths that were created or removed, if a watcher was asked. Checkpoints need them, and a status does
    /// not.
    pub dirty_ignored: Vec<Text>,
}

impl Observation {
    pub fn of_everything(inputs: Arc<Inputs>, now: Option<ChangeToken>) -> Self {
        Self { inputs, now, dirty: vec![Text::default()], dirty_ignored: Vec::new() }
    }

    pub fn scope(&self) -> PathTree {
        PathTree::of(self.dirty.iter().map(|path| &**path), self.inputs.settings.ignore_case)
    }
}

impl Engine {
    /// The inputs as they are now, with no help from a watcher.
    pub fn inputs(&self, call: &Call) -> Result<Arc<Inputs>> {
        let known = lock(&self.inputs).clone();
        let inputs = Inputs::load(&self.worktree, known, call)?;
        *lock(&self.inputs) = Some(inputs.clone());
        Ok(inputs)
    }

    /// What has changed since `since`, as far as a watcher can tell.
    pub fn observe(&self, since: Option<&ChangeToken>, call: &Call) -> Result<Observation> {
        for watch in self.watches() {
            if let Some(observation) = watch.observe(since, call)? {
                // Older inputs would keep an older index in memory.
                *lock(&self.inputs) = Some(observation.inputs.clone());
                return Ok(observation);
            }
        }
        Ok(Observation::of_everything(self.inputs(call)?, None))
    }

    /// Asks git's file monitor what has changed after `since`, if the repository has one running.
    ///
    /// On a first read every path counts as dirty, but the list says for each index entry whether the monitor shows it
    /// clean.
    pub(super) fn ask_monitor(
        &self,
        inputs: Arc<Inputs>,
        since: Option<&ChangeToken>,
    ) -> (Observation, Vec<bool>) {
        if !inputs.settings.builtin_monitor {
            return (Observation::of_everything(inputs, None), Vec::new());
        }
        let earlier = match since {
            Some(ChangeToken::Monitor { token, inputs }) => Some((token, inputs)),
            _ => None,
        };
        let in_index = earlier.is_none().then(|| inputs.index.fsmonitor()).flatten();
        let token = earlier.map(|(token, _)| &**token).or(in_index.as_ref().map(|(token, _)| *token));
        let Some(MonitorReply { token, paths }) = self.worktree.ask_monitor(token.unwrap_or(NO_TOKEN)) else {
            return (Observation::of_everything(inputs.clone(), None), Vec::new());
        };
        let now = Some(ChangeToken::Monitor { token, inputs: inputs.clone() });
        let mut observation = Observation::of_everything(inputs.clone(), now);
        match (paths, earlier, in_index) {
            (Some(paths), Some((_, earlier)), _) => {
                observation.dirty = inputs.paths_changed_since(earlier);
                observation.dirty.extend(paths.iter().map(|path| reach_of_change(path).into()));
                // The monitor says nothing of a submodule's git directory.
                observation.dirty.extend(inputs.index.submodules().map(Text::from));
                observation.dirty.sort();
                (observation, Vec::new())
            }
            (Some(paths), None, Some((_, unclean))) => (observation, known_clean(&inputs, &paths, &unclean)),
            _ => (observation, Vec::new()),
        }
    }
}

/// The file or directory whose status can be affected by a change to `path` on disk.
fn reach_of_change(path: &[u8]) -> &[u8] {
    let is_special = |candidate: &&[u8]| {
        let name = path::split(candidate).1;
        [".git", ".gitignore", ".gitattributes"]
            .iter()
            .any(|special| name.eq_ignore_ascii_case(special.as_bytes()))
    };
    path::ancestors(path).chain([path]).find(is_special).map_or(path, |special| path::split(special).0)
}

fn known_clean(inputs: &Inputs, changed: &[Text], unclean: &[usize]) -> Vec<bool> {
    let index = &inputs.index;
    let changed = PathTree::of(changed.iter().map(|path| &**path), inputs.settings.ignore_case);
    let is_clean = |entry: IndexEntry<'_>| {
        entry.stage() == 0
            && entry.mode().is_blob()
            && !entry.is_intent_to_add()
            && !changed.contains(entry.path)
    };
    let mut known: Vec<_> = index.entries(index.all()).map(is_clean).collect();
    for position in unclean {
        known[*position] = false;
    }
    known
}
