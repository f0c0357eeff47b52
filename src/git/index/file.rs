//! Reads the index from disk, and again only when it has changed. Everything here blocks.

use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use gix_hash::Kind;

use super::decode;
use super::entry::IndexEntry;
use super::stamp::IndexStamp;
use super::table::Index;
use crate::call::lock;
use crate::disk;
use crate::git::Repo;
use crate::repo_path::RepoPath;

/// A larger index is left to git alone.
const MAX_BYTES: u64 = 1 << 30;

/// Allocates at least 33 MiB for a large index. glibc keeps a smaller freed block for its thread, so each thread would
/// come to hold an index's worth. A larger block returns to the system, and its untouched pages cost nothing.
fn buffer_for(size: usize) -> Vec<u8> {
    let is_worth_it = cfg!(target_env = "gnu") && size > 1 << 20;
    let buffer = Vec::with_capacity(if is_worth_it { size.max(33 << 20) } else { size });
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(&buffer, size);
    buffer
}

/// Faulting small pages in takes longer than reading and parsing the index.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(buffer: &[u8], size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = buffer.as_ptr().align_offset(HUGE_PAGE);
    let length = size.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies in the buffer's allocation, and this advice changes no content.
        unsafe { libc::madvise(buffer.as_ptr().add(skipped).cast_mut().cast(), length, libc::MADV_HUGEPAGE) };
    }
}

impl Index {
    /// `None` if there is no such file, or only git can read it. A split index has its other part in `git_dir`.
    pub fn read(file: &Path, git_dir: &Path, kind: Kind) -> Option<Self> {
        let began = SystemTime::now();
        let mut file = disk::open_regular(file).ok()?;
        let stamp = IndexStamp::of(&file).ok()?;
        let size = file.metadata().ok().filter(|metadata| metadata.len() <= MAX_BYTES)?.len();
        // The file is not mapped, since someone who truncated it would end the host.
        let mut bytes = buffer_for(size.try_into().ok()?);
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        let read_shared =
            |id: &_| disk::read_start(&git_dir.join(format!("sharedindex.{id}")), MAX_BYTES).ok();
        Some(Self {
            is_stamp_reliable: stamp.is_reliable_from(began),
            stamp: Some(stamp),
            ..decode::decode(bytes, kind, read_shared)?
        })
    }

    /// Whether the work tree's index file is still the one that this was read from.
    pub fn is_current(&self, repo: &Repo) -> bool {
        self.is_stamp_reliable && !self.was_replaced(repo)
    }

    /// Whether the index file's stamp has changed. Unlike `is_current`, it trusts a stamp that is not reliable.
    pub fn was_replaced(&self, repo: &Repo) -> bool {
        !repo.try_index_stamp().is_ok_and(|stamp| stamp == self.stamp)
    }
}

impl Repo {
    fn try_index_stamp(&self) -> io::Result<Option<IndexStamp>> {
        disk::if_present(disk::open_regular(&self.index_file).and_then(|file| IndexStamp::of(&file)))
    }

    pub fn index_stamp(&self) -> Option<IndexStamp> {
        self.try_index_stamp().ok().flatten()
    }

    /// The index as it is now, which is empty if there is no file. `None` if only git can read it.
    pub fn index(&self) -> Option<Arc<Index>> {
        let kind = self.object_hash?;
        let mut known = lock(&self.index.0);
        let old = known.take().filter(|index| index.kind == kind);
        if old.as_ref().is_some_and(|index| index.is_current(self)) {
            *known = old;
            return known.clone();
        }
        let mut index = match self.try_index_stamp().ok()? {
            Some(_) => Index::read(&self.index_file, &self.git_dir, kind)?,
            None => Index::empty(kind),
        };
        if let Some(old) = old {
            index = index.following(&old);
        }
        Some(known.insert(Arc::new(index)).clone())
    }

    pub fn is_intent_to_add(&self, path: &RepoPath) -> bool {
        self.index().is_some_and(|index| index.get(path).is_some_and(IndexEntry::is_intent_to_add))
    }

    /// Reads the index again, whatever its stamp says.
    pub fn reread_index(&self) {
        let mut known = lock(&self.index.0);
        let follow = |old: Arc<Index>| {
            Index::read(&self.index_file, &self.git_dir, old.kind).map(|new| Arc::new(new.following(&old)))
        };
        *known = known.take().and_then(follow);
    }

    pub fn forget_index(&self) {
        // A reader stuck on a dead mount must not hold up closing.
        if let Ok(mut known) = self.index.0.try_lock() {
            *known = None;
        }
    }
}
