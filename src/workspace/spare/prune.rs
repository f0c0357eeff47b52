//! Deletes from a checkout whatever is not as gitkeel wrote it. It follows no symlink.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use super::baseline::Baseline;
use crate::call::Call;
use crate::disk::{self, Directory, Stat, permissions};
use crate::error::{IoContext, Result};
use crate::git::Selection;
use crate::repo_path::RepoPathBuf;

/// So few directories are not worth a thread.
const FEW_DIRECTORIES: usize = 8;

/// All that a directory has besides its entries.
#[derive(PartialEq, Eq)]
struct Rights {
    mode_and_owners: [u32; 3],
    attributes: Vec<Vec<u8>>,
    flags: u32,
}

impl Rights {
    fn of(dir: &Path, stat: &Stat) -> io::Result<Self> {
        Ok(Self {
            mode_and_owners: [stat.permissions, stat.uid, stat.gid],
            attributes: permissions::extended_attributes(dir)?,
            flags: permissions::inode_flags(dir),
        })
    }
}

/// What goes even if it is untouched.
pub struct Unwanted {
    pub outdated: Selection,
    /// A watcher of the earlier task would hear of the next one's work.
    pub watched_inodes: HashSet<u64>,
}

impl Unwanted {
    pub fn nothing() -> Self {
        Self { outdated: Selection::exactly([]), watched_inodes: HashSet::new() }
    }
}

#[derive(Default)]
struct Found {
    /// Positions in the index.
    untouched: Vec<usize>,
    /// The directories in which no file has stayed.
    emptied: Vec<RepoPathBuf>,
}

/// Says for each entry of the baseline whether its file has stayed. A directory goes too if it has other rights than
/// `fresh` has. If that is the root, nothing is looked at.
pub fn prune(
    root: &Path,
    baseline: &Baseline,
    Unwanted { outdated, watched_inodes }: &Unwanted,
    fresh: &Path,
    call: &Call,
) -> Result<Vec<bool>> {
    let index = &baseline.index;
    let mut has_stayed = vec![false; index.all().len()];
    let usual = Stat::of(fresh).and_then(|stat| Rights::of(fresh, &stat)).during("look at", fresh)?;
    let is_unwatched = |stat: &Stat| !watched_inodes.contains(&stat.inode);
    let is_usual = |dir: &Path| {
        Stat::of(dir).is_ok_and(|stat| {
            is_unwatched(&stat) && Rights::of(dir, &stat).is_ok_and(|rights| rights == usual)
        })
    };
    if !is_usual(root) {
        return Ok(has_stayed);
    }
    let top = Directory::open(root).during("open", root)?;
    let visit =
        |directory: RepoPathBuf, found: &mut Found, pending: &mut Vec<RepoPathBuf>| -> io::Result<()> {
            let below = (!directory.is_empty()).then(|| top.open_below(&directory)).transpose()?;
            let open = below.as_ref().unwrap_or(&top);
            let files_before = found.untouched.len();
            for (name, kind) in open.list()?.iter() {
                let path = directory.join(name);
                if kind.is_directory() {
                    let dir = path.on_disk(root);
                    let is_wanted = !index.under(&path).is_empty() && !outdated.names(&path);
                    if is_wanted && is_usual(&dir) {
                        pending.push(path);
                    } else {
                        fs::remove_dir_all(dir)?;
                    }
                    continue;
                }
                let stays = |position: &usize| {
                    !outdated.names(&path)
                        && open.stat(name).is_ok_and(|stat| {
                            is_unwatched(&stat) && baseline.is_untouched(index.entry(*position), &stat)
                        })
                };
                match index.at(&path).next().filter(stays) {
                    Some(position) => found.untouched.push(position),
                    None => disk::remove_file(path.on_disk(root))?,
                }
            }
            found.emptied.extend(
                (found.untouched.len() == files_before && !directory.is_empty()).then_some(directory),
            );
            Ok(())
        };
    let found =
        disk::work_through(vec![RepoPathBuf::default()], FEW_DIRECTORIES, |directory, found, pending| {
            call.check()?;
            visit(directory, found, pending).during("clear", root)
        })?;
    let mut emptied = Vec::new();
    for Found { untouched, emptied: more } in found {
        for position in untouched {
            has_stayed[position] = true;
        }
        emptied.extend(more);
    }
    emptied.sort();
    for directory in
        emptied.iter().rev().filter(|directory| !has_stayed[index.under(directory)].contains(&true))
    {
        fs::remove_dir(directory.on_disk(root)).during("clear", root)?;
    }
    Ok(has_stayed)
}
