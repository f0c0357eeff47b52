//! Turns the answer of git's file monitor into an `Observation`. Everything here blocks.

use std::sync::Arc;

use super::observation::{ChangeToken, FilesToken, Observation};
use super::path_tree::PathTree;
use crate::engine::inputs::Inputs;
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
        return (Observation::of_everything(inputs), Vec::new());
    }
    let earlier = match since.map(|since| &since.files) {
        Some(FilesToken::Monitor(token)) => Some(&**token),
        _ => None,
    };
    let in_index = earlier.is_none().then(|| inputs.index.fsmonitor()).flatten();
    let token = earlier.or(in_index.as_ref().map(|(token, _)| *token));
    let Some(MonitorReply { token, paths }) = repo.ask_monitor(token.unwrap_or(NO_TOKEN)) else {
        return (Observation::of_everything(inputs.clone()), Vec::new());
    };
    let observe = |since, dirty| Observation::since(since, inputs.clone(), FilesToken::Monitor(token), dirty);
    match (paths, earlier, in_index) {
        (Some(paths), Some(_), _) => {
            // The monitor says nothing of a submodule's git directory.
            let dirty = paths.iter().map(|path| reach_of_change(path)).chain(inputs.index.submodules());
            (observe(since, dirty.map(RepoPathBuf::from).collect()), Vec::new())
        }
        (Some(paths), None, Some((_, unclean))) => {
            (observe(None, Vec::new()), known_clean(&inputs, &paths, &unclean))
        }
        _ => (observe(None, Vec::new()), Vec::new()),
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
