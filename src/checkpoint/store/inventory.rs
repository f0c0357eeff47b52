//! Counts the references to each object of a store. The counts outlive a call, so that a removal reads only
//! new records.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Mutex;

use foldhash::{HashMap, HashSet};

use super::folder::{FORMAT, OBJECTS, Store};
use super::lists::{chunks_of, contents_of};
use super::record::{Checkpoint, number_of};
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::ContentId;

const COUNTERS_BYTES: u64 = 42;

/// A checkpoint's number and id, by which the oldest sorts first.
pub type AgeKey = (u64, String);

pub fn key_of(id: &str) -> AgeKey {
    (number_of(id).unwrap_or_default(), id.into())
}

/// The order of eviction.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    #[default]
    Ordinary,
    /// It may be the only copy of what a restore has overwritten.
    Backup,
    Pinned,
}

/// What one checkpoint keeps in the store. A damaged record keeps nothing but itself.
#[derive(Default)]
pub struct CheckpointUsage {
    pub record_size: u64,
    pub commits: Vec<ContentId>,
    pub rank: Rank,
    /// The ignore rules, the unlisted paths and their inodes: objects that refer to no others.
    lists: Vec<ContentId>,
    chunks: Vec<ContentId>,
}

/// Keeps the inventory between calls. It is empty before the first removal, and after one that failed.
#[derive(Default)]
pub struct InventoryCache(pub(super) Mutex<Option<Inventory>>);

#[derive(Default)]
pub struct Inventory {
    pub checkpoints: BTreeMap<AgeKey, CheckpointUsage>,
    /// The total size of the records, the objects that they refer to, and the store's own files.
    pub used_bytes: u64,
    /// For each chunk of an overlay or an index: how many checkpoints name it, and the contents that it names.
    chunks: HashMap<ContentId, (usize, Vec<ContentId>)>,
    references: HashMap<ContentId, usize>,
    /// The size of each object on disk. A content that only git has is not among these.
    sizes: HashMap<ContentId, u64>,
    /// The objects that may have lost their last reference.
    released: Vec<ContentId>,
    /// Whether a record or a chunk could not be read. It may be readable later, so this inventory must not be reused.
    pub is_incomplete: bool,
}

impl Inventory {
    /// Catches up with the records on disk. Returns whether it had to list the objects too.
    ///
    /// `counted_bytes` is raised before each write, so if it matches the count here, no stray object exists.
    pub fn update(&mut self, store: &Store, counted_bytes: Option<u64>, call: &Call) -> Result<bool> {
        let is_first = self.used_bytes == 0;
        let present: HashSet<AgeKey> = store.ids()?.iter().map(|id| key_of(id)).collect();
        let gone: Vec<_> = self.checkpoints.keys().filter(|key| !present.contains(key)).cloned().collect();
        for key in present {
            if !self.checkpoints.contains_key(&key) {
                call.check()?;
                let usage = self.read(store, &key.1, !is_first)?;
                self.add(key, usage);
            }
        }
        for key in &gone {
            self.release(key);
        }
        let is_accounted_for = !is_first && counted_bytes == Some(self.used_bytes);
        if !is_accounted_for {
            self.measure_all(store, call)?;
        }
        Ok(!is_accounted_for)
    }

    fn read(&mut self, store: &Store, id: &str, measures: bool) -> Result<CheckpointUsage> {
        let record_size = size(&store.record_file(id))?.unwrap_or_default();
        let Some(record) = store.try_record(id)? else {
            self.is_incomplete = true;
            return Ok(CheckpointUsage { record_size, ..CheckpointUsage::default() });
        };
        let lists: Vec<_> = record.rules.into_iter().chain(record.unlisted).chain(record.inodes).collect();
        let mut named = lists.clone();
        let mut chunks = Vec::new();
        for (chunk, is_of_index) in chunks_of(&record) {
            if let Entry::Vacant(unknown) = self.chunks.entry(chunk) {
                let contents = contents_of(store, chunk, is_of_index)?;
                self.is_incomplete |= contents.is_none();
                named.extend(contents.iter().flatten().chain([&chunk]));
                unknown.insert((0, contents.unwrap_or_default()));
            }
            chunks.push(chunk);
        }
        for id in named.into_iter().filter(|id| measures && !self.references.contains_key(id)) {
            self.sizes.extend(size(&store.object(id))?.map(|size| (id, size)));
        }
        let rank = match record.checkpoint {
            Checkpoint { pinned: true, .. } => Rank::Pinned,
            Checkpoint { backup: true, .. } => Rank::Backup,
            _ => Rank::Ordinary,
        };
        Ok(CheckpointUsage { record_size, commits: record.commits().collect(), rank, lists, chunks })
    }

    fn measure_all(&mut self, store: &Store, call: &Call) -> Result<()> {
        let folder = store.dir.join(OBJECTS);
        self.sizes.clear();
        for entry in folder.read_dir().during("list", &folder)? {
            call.check()?;
            let entry = entry.during("list", &folder)?;
            if let Some(id) = ContentId::parse(entry.file_name().as_encoded_bytes()) {
                self.sizes.insert(id, entry.metadata().during("list", &folder)?.len());
            }
        }
        let (held, unheld): (Vec<_>, Vec<_>) =
            self.sizes.keys().partition(|id| self.references.contains_key(id));
        self.released = unheld;
        self.used_bytes = COUNTERS_BYTES
            + size(&store.dir.join(FORMAT))?.unwrap_or_default()
            + held.iter().map(|id| self.sizes[id]).sum::<u64>()
            + self.checkpoints.values().map(|usage| usage.record_size).sum::<u64>();
        Ok(())
    }

    pub fn add(&mut self, key: AgeKey, usage: CheckpointUsage) {
        self.used_bytes += usage.record_size;
        for id in self.count_chunks(&usage, 1, 0) {
            self.add_reference(id);
        }
        self.checkpoints.insert(key, usage);
    }

    /// Drops the checkpoint's references. Nothing is deleted yet.
    pub fn release(&mut self, key: &AgeKey) -> CheckpointUsage {
        let usage = self.checkpoints.remove(key).unwrap_or_default();
        self.used_bytes -= usage.record_size;
        for id in self.count_chunks(&usage, -1, 1) {
            self.remove_reference(id);
        }
        usage
    }

    /// Adds `change` to the count of each of the checkpoint's chunks. Returns the objects whose own counts
    /// must follow: the lists, and those of each chunk whose count was `turning_point`.
    fn count_chunks(
        &mut self,
        usage: &CheckpointUsage,
        change: isize,
        turning_point: usize,
    ) -> Vec<ContentId> {
        let mut objects = usage.lists.clone();
        for chunk in &usage.chunks {
            let (count, contents) = self.chunks.entry(*chunk).or_default();
            if *count == turning_point {
                objects.extend(contents.iter().chain([chunk]));
            }
            *count = count.saturating_add_signed(change);
        }
        objects
    }

    pub fn add_reference(&mut self, id: ContentId) {
        let references = self.references.entry(id).or_default();
        *references += 1;
        if *references == 1 {
            self.used_bytes += self.sizes.get(&id).unwrap_or(&0);
        }
    }

    pub fn remove_reference(&mut self, id: ContentId) {
        let Entry::Occupied(mut references) = self.references.entry(id) else { return };
        *references.get_mut() -= 1;
        if *references.get() == 0 {
            references.remove();
            self.used_bytes -= self.sizes.get(&id).unwrap_or(&0);
            self.released.push(id);
        }
    }

    /// Forgets the objects that nothing refers to, and returns those that are on disk with their sizes.
    pub fn take_garbage(&mut self) -> Vec<(ContentId, u64)> {
        let mut garbage = Vec::new();
        for id in
            std::mem::take(&mut self.released).into_iter().filter(|id| !self.references.contains_key(id))
        {
            self.chunks.remove(&id);
            garbage.extend(self.sizes.remove(&id).map(|size| (id, size)));
        }
        garbage
    }
}

fn size(path: &Path) -> Result<Option<u64>> {
    Ok(disk::if_present(path.symlink_metadata()).during("read", path)?.map(|metadata| metadata.len()))
}
