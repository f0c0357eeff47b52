//! Finds the id of each tracked file's raw bytes from the engine's sweep, reading as few files as it can. Blocks.

use std::ops::Range;
use std::time::SystemTime;

use super::Looker;
use crate::call::lock;
use crate::disk::{self, FileKind, Stamp, Stat};
use crate::engine::{AttributesCursor, OnDisk, Reader, Visitor};
use crate::error::Result;
use crate::git::{ContentId, Index, IndexEntry, Mode, StatData};
use crate::probe::{HashedFile, PathState, Probed, cache_key};

const FILES_PER_BATCH: usize = 1024;

/// A tracked file or symlink, by its position in the index.
pub enum Seen {
    Known(usize, Probed, HashedFile),
    /// Its stat is to the nanosecond the one that git recorded, so git has read these very bytes.
    Untouched(usize, Box<Stat>),
}

pub struct KnownIds<'a> {
    pub index: &'a Index,
    pub looker: &'a Looker<'a>,
}

impl Visitor for KnownIds<'_> {
    type Item = Seen;

    fn wants(&self, position: usize) -> bool {
        self.index.entry(position).mode().is_blob()
    }

    fn visit(&self, stages: Range<usize>, on_disk: OnDisk) -> Option<Seen> {
        let OnDisk::Present(stat) = on_disk else { return None };
        let entry = self.index.entry(stages.start);
        let key = cache_key(entry.path, Stamp::from(&stat));
        match self.looker.hashes.get(&key) {
            _ if !stat.kind.has_content() => None,
            Some(id) => {
                Some(Seen::Known(stages.start, found(&stat, id), HashedFile { key, id, bytes_read: None }))
            }
            None => {
                is_untouched(self.index, entry, &stat).then(|| Seen::Untouched(stages.start, stat.into()))
            }
        }
    }
}

/// Stricter than git, whatever the config says. Windows records no time that shows every write.
pub fn is_untouched(index: &Index, entry: IndexEntry<'_>, stat: &Stat) -> bool {
    let recorded = entry.stat();
    cfg!(unix)
        && recorded == StatData::of(stat)
        && recorded.ctime.0.max(recorded.mtime.0) < index.written().0
        && entry.stage() == 0
        && !entry.is_hidden()
        && !entry.is_intent_to_add()
        && (entry.mode() == Mode::SYMLINK) == (stat.kind == FileKind::Symlink)
}

fn found(stat: &Stat, id: ContentId) -> Probed {
    let state = match stat.kind {
        FileKind::Symlink => PathState::Symlink { id },
        _ => PathState::File { mode: stat.permissions, id },
    };
    Probed { state, size: stat.size }
}

impl Looker<'_> {
    /// What is known to be at each position of the index. The other paths must be read.
    pub(super) fn settle(&self, reader: &Reader<'_>, seen: Vec<Seen>) -> Result<Vec<(usize, Probed)>> {
        let mut known = Vec::with_capacity(seen.len());
        let mut untouched = Vec::new();
        let mut hashed_files = lock(self.hashed_files);
        for seen in seen {
            match seen {
                Seen::Known(position, found, hashed) => {
                    known.push((position, found));
                    hashed_files.push(hashed);
                }
                Seen::Untouched(position, stat) => untouched.push((position, stat)),
            }
        }
        drop(hashed_files);
        known.append(&mut disk::in_parallel(&untouched, FILES_PER_BATCH, |batch| {
            self.take_from_index(reader, batch)
        })?);
        known.sort_unstable_by_key(|(position, _)| *position);
        Ok(known)
    }

    /// Where nothing converted a file, its blob is its bytes.
    ///
    /// The rules may have been other when git read it, as after `core.autocrlf` is turned off. The blob's size shows that.
    fn take_from_index(
        &self,
        reader: &Reader<'_>,
        files: &[(usize, Box<Stat>)],
    ) -> Result<Vec<(usize, Probed)>> {
        self.call.check()?;
        let objects = self.repository.worktree.objects();
        let mut attributes = AttributesCursor::new(reader);
        let mut known = Vec::new();
        let mut hashed_files = Vec::new();
        for (position, stat) in files {
            let entry = reader.inputs.index.entry(*position);
            if reader.converts_line_endings_at_most(entry.path, stat, &mut attributes)
                && objects.size(entry.id()) == Some(stat.size)
            {
                let id = ContentId(entry.id().to_owned());
                known.push((*position, found(stat, id)));
                let key = cache_key(entry.path, Stamp::from(&**stat));
                hashed_files.extend(stat.settled_by(SystemTime::now()).then_some(HashedFile {
                    key,
                    id,
                    bytes_read: Some(0),
                }));
            }
        }
        lock(self.hashed_files).append(&mut hashed_files);
        Ok(known)
    }
}
