//! Turns the answer of git's file monitor into an `Observation`. Everything here blocks.

use std::sync::Arc;

use super::inputs::Inputs;
use super::observation::{ChangeToken, Observation};
use super::path_tree::PathTree;
use crate::git::{IndexEntry, MonitorReply, NO_TOKEN, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Asks git's file monitor what has changed after `since`, if the repository has one running.
///
/// On a first read every path counts as dirty, but the list says for each index entry whether the monitor shows it
/// clean.
pub fn ask_monitor(
    repo: &Repo,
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
    let Some(MonitorReply { token, paths }) = repo.ask_monitor(token.unwrap_or(NO_TOKEN)) else {
        return (Observation::of_everything(inputs.clone(), None), Vec::new());
    };
    let now = Some(ChangeToken::Monitor { token, inputs: inputs.clone() });
    let mut observation = Observation::of_everything(inputs.clone(), now);
    match (paths, earlier, in_index) {
        (Some(paths), Some((_, earlier)), _) => {
            observation.dirty = inputs.paths_changed_since(earlier);
            observation.dirty.extend(paths.iter().map(|path| reach_of_change(path).into()));
            // The monitor says nothing of a submodule's git directory.
            observation.dirty.extend(inputs.index.submodules().map(RepoPathBuf::from));
            observation.dirty.sort();
            (observation, Vec::new())
        }
        (Some(paths), None, Some((_, unclean))) => (observation, known_clean(&inputs, &paths, &unclean)),
        _ => (observation, Vec::new()),
    }
}

/// The file or directory whose status can be affected by a change to `path` on disk.
fn reach_of_change(path: &RepoPath) -> &RepoPath {
    let is_special = |candidate: &&RepoPath| {
        let name = candidate.name();
        [".git", ".gitignore", ".gitattributes"]
            .iter()
            .any(|special| name.eq_ignore_ascii_case(special.as_bytes()))
    };
    path.ancestors().chain([path]).find(is_special).map_or(path, RepoPath::parent)
}

fn known_clean(inputs: &Inputs, changed: &[RepoPathBuf], unclean: &[usize]) -> Vec<bool> {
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
