//! Decides whether the first folder of a plain patch's path is only a prefix, where its own header cannot say. Pure.
//!
//! Git always drops it, while a patch that is written by hand often has none.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::file_patch::FilePatch;
use crate::repo_path::RepoPath;
use crate::text::Text;

/// Drops each first folder without which a file to patch `exists`, and with which it does not.
pub fn strip_prefixes_by_files(files: &mut [FilePatch], exists: impl Fn(&RepoPath) -> bool) {
    let doubtful = files.iter().filter(|file| file.may_have_prefix && !file.may_create());
    let prefixes = doubtful.filter_map(|file| {
        let path = &file.before.as_ref()?.path;
        let (prefix, rest) = path.split_once_str("/")?;
        (!exists(path) && exists(RepoPath::new(rest))).then(|| prefix.into())
    });
    let prefixes = prefixes.collect();
    strip_prefixes(files, &prefixes);
}

pub(super) fn strip_prefixes(files: &mut [FilePatch], prefixes: &BTreeSet<Text>) {
    for file in files.iter_mut().filter(|file| file.may_have_prefix) {
        for side in file.before.iter_mut().chain(&mut file.after) {
            if let Some((_, rest)) =
                side.path.split_once_str("/").filter(|(prefix, _)| prefixes.contains(&Text::from(*prefix)))
            {
                side.path = rest.into();
                file.may_have_prefix = false;
            }
        }
    }
}
