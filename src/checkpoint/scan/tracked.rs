//! Finds the id of each tracked file's raw bytes from the engine's sweep, reading as few files as it can. Blocks.

use std::ops::Range;
use std::time::SystemTime;

use super::prober::Prober;
use crate::call::lock;
use crate::disk::{self, FileKind, Stamp, Stat};
use crate::engine::{AttributesCursor, OnDisk, Reader, Visitor};
use crate::error::Result;
use crate::git::{ContentId, Index, IndexEntry, Mode, StatData};
use crate::probe::{HashedFile, PathState, Probed, cache_key};

const FILES_PER_BATCH: usize = 1024;

/// What the sweep has learned of a tracked file or symlink, with its position in the index.
pub enum SweptFile {
    Known(usize, Probed, HashedFile),
    /// The file's stat equals the index's to the nanosecond, so git has read these very bytes.
    Untouched(usize, Box<Stat>),
}

pub struct KnownIds<'a> {
    pub index: &'a Index,
    pub prober: &'a Prober<'a>,
}

impl Visitor for KnownIds<'_> {
    type Item = SweptFile;

    fn wants(&self, position: usize) -> bool {
        self.index.entry(position).mode().is_blob()
    }

    fn visit(&self, stages: Range<usize>, on_disk: OnDisk) -> Option<SweptFile> {
        let OnDisk::Present(stat) = on_disk else { return None };
        let entry = self.index.entry(stages.start);
        let key = cache_key(entry.path, Stamp::from(&stat));
        match self.prober.hashes.get(&key) {
            _ if !stat.kind.has_content() => None,
            Some(id) => Some(SweptFile::Known(
                stages.start,
                found(&stat, id),
                HashedFile { key, id, bytes_read: None },
            )),
            None => is_untouched(self.index, entry, &stat)
                .then(|| SweptFile::Untouched(stages.start, stat.into())),
        }
    }
}

/// Whether the file is certainly as git last read it. This is stricter than git, whatever the config says,
/// and is never true on Windows, where no timestamp shows every write.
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

/// The states that need no read, sorted by position in the index. The other tracked files must be probed.
pub fn states_without_reading(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    swept_files: Vec<SweptFile>,
) -> Result<Vec<(usize, Probed)>> {
    let mut known = Vec::with_capacity(swept_files.len());
    let mut untouched = Vec::new();
    let mut hashed_files = lock(prober.hashed_files);
    for file in swept_files {
        match file {
            SweptFile::Known(position, found, hashed) => {
                known.push((position, found));
                hashed_files.push(hashed);
            }
            SweptFile::Untouched(position, stat) => untouched.push((position, stat)),
        }
    }
    drop(hashed_files);
    known.append(&mut disk::in_parallel(&untouched, FILES_PER_BATCH, |batch| {
        take_from_index(prober, reader, batch)
    })?);
    known.sort_unstable_by_key(|(position, _)| *position);
    Ok(known)
}

/// Takes each untouched file's id from the index, where no conversion makes its blob differ from its bytes.
///
/// The sizes must match too, since other rules may have applied when git read the file, as before
/// `core.autocrlf` was turned off.
fn take_from_index(
    prober: &Prober<'_>,
    reader: &Reader<'_>,
    files: &[(usize, Box<Stat>)],
) -> Result<Vec<(usize, Probed)>> {
    prober.call.check()?;
    let objects = prober.engine.repo.local_objects();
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
    lock(prober.hashed_files).append(&mut hashed_files);
    Ok(known)
}
