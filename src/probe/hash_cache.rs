//! Remembers the id of each file's bytes for as long as the file's stamp stays the same.
//!
//! Git's index cannot do this job alone: its ids are of what filters made of the bytes.

use std::io::Write;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use gix_hash::{Kind, ObjectId};
use xxhash_rust::xxh3::xxh3_64;

use crate::disk::{self, Stamp, permissions};
use crate::git::ContentId;
use crate::repo_path::RepoPath;

pub type CacheKey = [u8; 16];

/// The cache is written only once it would save reading this many bytes, plus the next figure for each id
/// that it holds. Below that, writing costs more than it saves.
const WORTH_SAVING_BYTES: u64 = 8 << 20;
const WORTH_SAVING_BYTES_PER_ID: u64 = 300;
/// The cost of opening a file, as a number of bytes read.
const BYTES_PER_FILE: u64 = 8 << 10;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct HashCache {
    file: PathBuf,
    known: HashMap<CacheKey, ContentId>,
    unsaved_bytes: u64,
}

/// A file's id for the cache, and how many bytes were read for it. That is `None` if the id came from the cache.
#[derive(Clone, Copy)]
pub struct HashedFile {
    pub key: CacheKey,
    pub id: ContentId,
    pub bytes_read: Option<u64>,
}

pub fn cache_key(path: &RepoPath, stamp: Stamp) -> CacheKey {
    crate::text::digest(&(path, stamp)).to_le_bytes()
}

impl HashCache {
    /// Reads the saved cache. If that is missing or damaged, the cache starts empty, which only costs time.
    pub fn load(git_dir: &Path, kind: Kind) -> Self {
        let file = git_dir.join("gitkeel").join(format!("hashes-{kind}"));
        let bytes = disk::read_start(&file, MAX_FILE_BYTES).unwrap_or_default();
        let records =
            bytes.split_last_chunk().filter(|(records, sum)| xxh3_64(records).to_le_bytes() == **sum);
        let parse = |record: &[u8]| {
            let (key, id) = record.split_first_chunk()?;
            Some((*key, ContentId(ObjectId::try_from(id).ok()?)))
        };
        let records =
            records.unwrap_or((&[], &[0; 8])).0.chunks_exact(size_of::<CacheKey>() + kind.len_in_bytes());
        let mut known = HashMap::with_capacity_and_hasher(records.len(), RandomState::default());
        known.extend(records.filter_map(parse));
        Self { file, known, unsaved_bytes: 0 }
    }

    pub fn get(&self, key: &CacheKey) -> Option<ContentId> {
        self.known.get(key).copied()
    }

    /// If `covers_whole_tree`, the ids of all other files are stale and can be forgotten.
    pub fn remember(&mut self, hashed_files: &[HashedFile], covers_whole_tree: bool) {
        let forgets = covers_whole_tree && self.known.len() > hashed_files.len() + hashed_files.len() / 4;
        if forgets {
            self.known.clear();
        }
        for hashed in hashed_files.iter().filter(|hashed| forgets || hashed.bytes_read.is_some()) {
            self.known.insert(hashed.key, hashed.id);
            self.unsaved_bytes += hashed.bytes_read.map_or(0, |bytes| bytes + BYTES_PER_FILE);
        }
        if self.unsaved_bytes > WORTH_SAVING_BYTES + WORTH_SAVING_BYTES_PER_ID * self.known.len() as u64 {
            self.unsaved_bytes = 0;
            // A failure is ignored: the next process just hashes the files again.
            let _ = self.save();
        }
    }

    /// Writes in place, so that a kill leaves no temporary file behind. The checksum catches a torn write.
    fn save(&self) -> std::io::Result<()> {
        let mut bytes = Vec::new();
        for (key, id) in &self.known {
            bytes.extend_from_slice(key);
            bytes.extend_from_slice(id.0.as_bytes());
        }
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        self.file.parent().map_or(Ok(()), permissions::create_private_directory)?;
        disk::if_present(disk::remove_file(&self.file))?;
        permissions::private_file().create_new(true).open(&self.file)?.write_all(&bytes)
    }
}
