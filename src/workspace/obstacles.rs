//! Finds the files that git does not track and that a move would overwrite.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::call::Call;
use crate::disk::{self, Spellings};
use crate::error::{IoContext, Result};
use crate::git::{Mode, RawChange};
use crate::repo_path::RepoPathBuf;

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
