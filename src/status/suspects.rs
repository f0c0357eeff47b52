//! A quick search for tracked files that look changed. Git's own always visits every file.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use gix_index::Entry;
use gix_index::entry::{Flags, Mode};

use super::selection::Selection;
use crate::call::{Call, lock};
use crate::disk::{self, Directory};
use crate::error::Result;
use crate::git::Index;
use crate::path;
use crate::text::Text;

const ENTRIES_PER_BATCH: usize = 512;
/// Files with only a new time are often merely touched, and git must read each to tell.
const MAX_TOUCHED: usize = 64;

struct Search<'a> {
    root: &'a Path,
    index: &'a Index,
    selection: &'a Selection,
    found_changed: AtomicBool,
    suspects: Mutex<Vec<Text>>,
}

/// Stops at the first file that is missing or has another size. Blocks.
pub fn find(root: &Path, index: &Index, selection: &Selection, call: &Call) -> Result<Vec<Text>> {
    let search = Search { root, index, selection, found_changed: false.into(), suspects: Mutex::default() };
    disk::in_parallel(index.entries(), ENTRIES_PER_BATCH, |batch| {
        call.check()?;
        if !search.found_changed.load(Ordering::Relaxed)
            && let Some(changed) = search.first_changed(batch)
        {
            search.found_changed.store(true, Ordering::Relaxed);
            *lock(&search.suspects) = vec![changed.into()];
        }
        Ok(Vec::<()>::new())
    })?;
    Ok(std::mem::take(&mut lock(&search.suspects)))
}

impl Search<'_> {
    fn first_changed(&self, batch: &[Entry]) -> Option<&[u8]> {
        let directory_of = |entry: &Entry| path::split(self.index.path(entry)).0;
        let everything = self.selection.is_everything();
        let is_watched = |entry: &&Entry| {
            entry.mode != Mode::COMMIT
                && entry.stage_raw() == 0
                && !entry.flags.intersects(Flags::ASSUME_VALID | Flags::SKIP_WORKTREE)
                && (everything || self.selection.contains(self.index.path(entry)))
        };
        for siblings in batch.chunk_by(|left, right| directory_of(left) == directory_of(right)) {
            let mut directory = None;
            for entry in siblings.iter().filter(is_watched) {
                let path = self.index.path(entry);
                let (parent, name) = path::split(path);
                let directory =
                    directory.get_or_insert_with(|| Directory::open(&path::on_disk(self.root, parent)));
                let Some(now) = directory.as_ref().ok().and_then(|directory| directory.stat(name).ok())
                else {
                    return Some(path);
                };
                // A recorded size of 0 can mean "unknown".
                if now.size != entry.stat.size && entry.stat.size != 0 {
                    return Some(path);
                }
                if now.size != entry.stat.size || now.modified_seconds != entry.stat.mtime.secs {
                    let mut suspects = lock(&self.suspects);
                    if suspects.len() < MAX_TOUCHED && !self.found_changed.load(Ordering::Relaxed) {
                        suspects.push(path.into());
                    }
                }
            }
        }
        None
    }
}
