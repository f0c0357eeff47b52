//! Finds the work that a move or a merge would overwrite.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, Spellings};
use crate::error::{IoContext, Result};
use crate::git::{IndexEntry, Mode, RawChange, Repo, Selection};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{IgnoreSubmodules, StatusOptions, Untracked, has_entries};
use crate::workspace::worktree::status::{self, IndexCopy};

/// What is staged or untracked where `changes` write, and each of the `judged` tracked files that has changed, even
/// behind a flag.
pub fn changes_in_the_way(
    repo: &Repo,
    changes: &[RawChange],
    judged: &Selection,
    call: &Call,
) -> Result<BTreeSet<RepoPathBuf>> {
    let changing = Selection::exactly(changes.iter().map(|change| change.path.clone()));
    let index = repo.index_covering(&changing, call)?;
    let mut found = untracked_in_the_way(&repo.root, changes, call)?;
    for RawChange { path, before, after, .. } in changes {
        found.extend((index.staged_blob(path) != before.if_present()).then(|| path.clone()));
        let is_arriving = before.mode == Mode::NONE && after.mode != Mode::NONE;
        let staying = index.in_the_way(path).filter(|other| is_arriving && !changing.names(other));
        found.extend(staying.map(RepoPathBuf::from));
    }
    if judged.is_nothing() {
        return Ok(found);
    }
    let is_hidden = |path: &RepoPath| index.get(path).is_some_and(IndexEntry::is_hidden);
    let copy =
        changing.paths().any(is_hidden).then(|| IndexCopy::new(repo, &repo.scratch, call)).transpose()?;
    copy.as_ref().map_or(Ok(()), |copy| copy.reveal(&changing, call))?;
    let engine = status::engine(copy.as_ref().map_or(repo, |copy| &copy.git), call)?;
    let options = StatusOptions {
        untracked: Some(Untracked::No),
        ignore_submodules: Some(IgnoreSubmodules::All),
        ..StatusOptions::without_renames(None)
    };
    let status = engine.entries_in(judged.clone(), &options, &call.or_timeout(NETWORK_TIMEOUT))?;
    has_entries(&status)?;
    found.extend(status.entries.into_iter().map(|entry| entry.path));
    Ok(found)
}

/// The untracked and ignored files at the paths that `changes` concern, whichever way they are applied.
pub fn unknown_in_the_way(
    repo: &Repo,
    mut changes: Vec<RawChange>,
    call: &Call,
) -> Result<BTreeSet<RepoPathBuf>> {
    let index =
        repo.index_covering(&Selection::exactly(changes.iter().map(|change| change.path.clone())), call)?;
    changes.retain(|change| index.at(&change.path).is_empty());
    for change in &mut changes {
        change.after = change.after.if_present().unwrap_or(change.before);
        change.before.mode = Mode::NONE;
    }
    let mut found = untracked_in_the_way(&repo.root, &changes, call)?;
    found.retain(|path| index.at(path).is_empty());
    Ok(found)
}

/// The untracked files that `changes` would overwrite. Ignored files count, and so does a submodule that a file
/// replaces.
pub fn untracked_in_the_way(dir: &Path, changes: &[RawChange], call: &Call) -> Result<BTreeSet<RepoPathBuf>> {
    let mut leaving = HashMap::<RepoPathBuf, Vec<&RepoPathBuf>>::new();
    for change in changes.iter().filter(|change| change.before.mode.is_blob() && !change.after.mode.is_blob())
    {
        leaving.entry(change.path.folded()).or_default().push(&change.path);
    }
    let mut spellings = Spellings::new(dir);
    // Where the file system ignores case, a file that is leaving also answers to its other spellings.
    let mut is_leaving = |found: &RepoPathBuf| -> Result<bool> {
        for path in leaving.get(&found.folded()).into_iter().flatten() {
            if spellings.are_one_file(path, found)? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let mut found = BTreeSet::new();
    for change in
        changes.iter().filter(|change| !change.before.mode.is_blob() && change.after.mode != Mode::NONE)
    {
        call.check()?;
        let files = occupants(dir, change, call)?;
        if change.before.mode == Mode::GITLINK && !files.is_empty() {
            found.insert(change.path.clone());
        } else {
            for file in files {
                found.extend((!is_leaving(&file)?).then_some(file));
            }
        }
    }
    Ok(found)
}

/// The files at the change's path, under it, or where it needs a directory.
fn occupants(dir: &Path, change: &RawChange, call: &Call) -> Result<Vec<RepoPathBuf>> {
    for path in change.path.ancestors().skip(1).chain([&*change.path]) {
        let file = path.on_disk(dir);
        match disk::if_present(file.symlink_metadata()).during("look at", &file)? {
            None => return Ok(Vec::new()),
            Some(found) if !found.is_dir() => return Ok(vec![path.into()]),
            Some(_) => {}
        }
    }
    if change.after.mode == Mode::GITLINK {
        Ok(Vec::new())
    } else {
        disk::files_under(dir, &change.path, call)
    }
}
