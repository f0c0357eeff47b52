//! Joins the staged and the unstaged half into the entries that git would print. Pure.

use bstr::ByteSlice;

use super::inputs::Inputs;
use super::staged::change::StagedChange;
use super::unstaged::changes::UnstagedChange;
use crate::git::{Blob, ContentId, Index, IndexEntry, Mode};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Details, Entry, Kind, Selection, StatusCode, TrackedState};

/// Both lists are sorted by path. Conflicts come last, as in git.
pub fn tracked<'a>(
    index: &Index,
    staged: impl Iterator<Item = &'a StagedChange>,
    unstaged: impl Iterator<Item = &'a UnstagedChange>,
    details: bool,
) -> Vec<Entry> {
    let mut staged = staged.peekable();
    let mut entries = Vec::new();
    let mut conflicts = Vec::new();
    let changed = |staged, unstaged| changed(index, staged, unstaged, details);
    for unstaged in unstaged {
        while let Some(alone) = staged.next_if(|staged| staged.path < unstaged.path) {
            entries.push(changed(Some(alone), None));
        }
        let staged = staged.next_if(|staged| staged.path == unstaged.path);
        match unstaged.code {
            StatusCode::Unmerged => conflicts.push(conflict(index, unstaged, details)),
            _ => entries.push(changed(staged, Some(unstaged))),
        }
    }
    entries.extend(staged.map(|alone| changed(Some(alone), None)));
    entries.append(&mut conflicts);
    entries
}

fn changed(
    index: &Index,
    staged: Option<&StagedChange>,
    unstaged: Option<&UnstagedChange>,
    details: bool,
) -> Entry {
    let path = staged
        .map(|staged| &staged.path)
        .or(unstaged.map(|unstaged| &unstaged.path))
        .cloned()
        .unwrap_or_default();
    // An intent-to-add entry counts as absent from the index while its file is on disk.
    let compared =
        unstaged.filter(|unstaged| unstaged.code != StatusCode::Added).and_then(|_| index.get(&path));
    let compared = compared.map(IndexEntry::blob);
    let in_index = staged.and_then(|staged| staged.index).or(compared);
    let in_head = staged.map_or(in_index, |staged| staged.head);
    let on_disk = unstaged.map_or(mode_of(in_index), |unstaged| unstaged.mode);
    let kind = match staged.map(|staged| staged.code) {
        Some(StatusCode::Renamed) => Kind::Renamed,
        Some(StatusCode::Copied) => Kind::Copied,
        _ => Kind::Changed,
    };
    let is_submodule = [mode_of(in_head), mode_of(in_index), on_disk].contains(&Mode::GITLINK);
    let tracked = TrackedState {
        index: staged.map_or(StatusCode::Unchanged, |staged| staged.code),
        worktree: unstaged.map_or(StatusCode::Unchanged, |unstaged| unstaged.code),
        submodule: is_submodule.then(|| unstaged.and_then(|unstaged| unstaged.submodule).unwrap_or_default()),
        origin: staged.and_then(|staged| staged.origin.clone()),
        details: details.then(|| details_of(index, &[in_head, in_index], on_disk)),
    };
    Entry::new(kind, path, Some(Box::new(tracked)))
}

fn conflict(index: &Index, unstaged: &UnstagedChange, details: bool) -> Entry {
    use StatusCode::{Added, Deleted, Unmerged};
    let stages = [1, 2, 3].map(|stage| {
        index.entries(index.at(&unstaged.path)).find(|entry| entry.stage() == stage).map(IndexEntry::blob)
    });
    let (ours, theirs) = match stages.map(|stage| stage.is_some()) {
        [true, false, false] => (Deleted, Deleted),
        [false, true, false] => (Added, Unmerged),
        [true, true, false] => (Unmerged, Deleted),
        [false, false, true] => (Unmerged, Added),
        [true, false, true] => (Deleted, Unmerged),
        [false, true, true] => (Added, Added),
        _ => (Unmerged, Unmerged),
    };
    let tracked = TrackedState {
        index: ours,
        worktree: theirs,
        submodule: unstaged.submodule,
        origin: None,
        details: details.then(|| details_of(index, &stages, unstaged.mode)),
    };
    Entry::new(Kind::Unmerged, unstaged.path.clone(), Some(Box::new(tracked)))
}

fn mode_of(side: Option<Blob>) -> Mode {
    side.map_or(Mode::NONE, |blob| blob.mode)
}

fn details_of(index: &Index, sides: &[Option<Blob>], on_disk: Mode) -> Details {
    Details {
        modes: sides.iter().copied().map(mode_of).chain([on_disk]).collect(),
        objects: sides
            .iter()
            .map(|side| ContentId(side.map_or(index.hash_kind().null(), |blob| blob.id)))
            .collect(),
    }
}

/// Collapses the sorted untracked `files` as `git status -unormal` does: a selected directory with no tracked file
/// becomes one entry.
pub fn collapse<'a>(
    files: impl Iterator<Item = &'a RepoPathBuf>,
    inputs: &Inputs,
    selection: &Selection,
) -> Vec<RepoPathBuf> {
    let Inputs { index, settings, .. } = inputs;
    let mut shown: Vec<RepoPathBuf> = Vec::new();
    for file in files {
        if shown.last().is_some_and(|last| last.ends_with(b"/") && file.starts_with(last)) {
            continue;
        }
        let is_one_entry = |directory: &RepoPath| {
            selection.contains(directory)
                && !selection.names_path_under(directory)
                && !index.has_directory(directory, settings.ignore_case)
        };
        let end = file.find_iter("/").find(|end| is_one_entry(file.first_bytes(*end)));
        shown.push(end.map_or_else(|| file.clone(), |end| file[..=end].into()));
    }
    // Git leaves out a directory that stands where a tracked file did.
    shown.retain(|path| !path.ends_with(b"/") || index.at(path.without_slash()).is_empty());
    shown
}
