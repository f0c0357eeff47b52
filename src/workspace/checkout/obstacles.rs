//! The files that git does not track and that a move would overwrite. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::call::Call;
use crate::disk::{self, Stamp};
use crate::error::{IoContext, Result};
use crate::git::{Mode, RawChange};
use crate::path;
use crate::text::Text;

/// Ignored files count, and so does all of a submodule that a file is to replace.
pub fn untracked_in_the_way(dir: &Path, changes: &[RawChange], call: &Call) -> Result<BTreeSet<Text>> {
    let mut leaving = HashMap::<Text, Vec<&Text>>::new();
    for change in changes.iter().filter(|change| change.before.mode.is_blob() && !change.after.mode.is_blob())
    {
        leaving.entry(path::fold(&change.path)).or_default().push(&change.path);
    }
    let stamp = |path: &[u8]| path::on_disk(dir, path).symlink_metadata().ok().as_ref().map(Stamp::from);
    // Where the file system ignores case, a file that is leaving also answers to its other spellings.
    let is_leaving = |found: &Text| {
        let spellings = leaving.get(&path::fold(found));
        spellings.into_iter().flatten().any(|path| *path == found || stamp(path) == stamp(found))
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
            found.extend(files.into_iter().filter(|file| !is_leaving(file)));
        }
    }
    Ok(found)
}

/// The files at the change's path, under it, or where it needs a directory.
fn occupants(dir: &Path, change: &RawChange, call: &Call) -> Result<Vec<Text>> {
    for path in path::ancestors(&change.path).skip(1).chain([&*change.path]) {
        let file = path::on_disk(dir, path);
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
