//! All that is in a store, and what keeps it there. It outlives a call, so that a removal reads only what is new.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::record::number_of;
use super::{FORMAT, OBJECTS, Store};
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::ContentId;

const LEDGER_BYTES: u64 = 42;

/// A checkpoint's number and id, by which the oldest sorts first.
pub type Key = (u64, String);

pub fn key_of(id: &str) -> Key {
    (number_of(id).unwrap_or_default(), id.into())
}

/// What one checkpoint keeps in the store. A damaged record keeps nothing but itself.
#[derive(Default)]
pub struct Holding {
    pub record_size: u64,
    pub base: Option<ContentId>,
    /// The objects that name no others.
    lists: Vec<ContentId>,
    chunks: Vec<ContentId>,
}

#[derive(Default)]
pub struct Inventory {
    pub checkpoints: BTreeMap<Key, Holding>,
    /// Of the records, the objects that are held, and the store's own files.
    pub used_bytes: u64,
    /// For each chunk of an overlay or an index: how many checkpoints name it, and the contents that it names.
    chunks: HashMap<ContentId, (usize, Vec<ContentId>)>,
    holders: HashMap<ContentId, usize>,
    /// An object that only git has is not among these.
    sizes: HashMap<ContentId, u64>,
    /// The objects that may have no holder.
    released: Vec<ContentId>,
    /// Whether a record or a chunk could not be read. It may be mended, so this inventory must not be used again.
    pub is_incomplete: bool,
}

impl Inventory {
    /// Catches up with the records on disk. Returns whether it had to list the objects too.
    ///
    /// The ledger is raised before each write, so no object is unaccounted for if `ledger_bytes` adds up.
    pub fn update(&mut self, store: &Store, ledger_bytes: Option<u64>, call: &Call) -> Result<bool> {
        let is_first = self.used_bytes == 0;
        let present: HashSet<Key> = store.ids()?.iter().map(|id| key_of(id)).collect();
        let gone: Vec<_> = self.checkpoints.keys().filter(|key| !present.contains(key)).cloned().collect();
        for key in present {
            if !self.checkpoints.contains_key(&key) {
                call.check()?;
                let holding = self.read(store, &key.1, !is_first)?;
                self.add(key, holding);
            }
        }
        for key in &gone {
            self.release(key);
        }
        let is_accounted_for = !is_first && ledger_bytes == Some(self.used_bytes);
        if !is_accounted_for {
            self.measure_all(store, call)?;
        }
        Ok(!is_accounted_for)
    }

    fn read(&mut self, store: &Store, id: &str, measures: bool) -> Result<Holding> {
        let record_size = size(&store.record_file(id))?.unwrap_or_default();
        let Some(record) = store.try_record(id)? else {
            self.is_incomplete = true;
            return Ok(Holding { record_size, ..Holding::default() });
        };
        let lists: Vec<_> = record.rules.into_iter().chain(record.unlisted).collect();
        let mut named = lists.clone();
        let mut chunks = Vec::new();
        for (chunk, is_of_index) in Store::chunks_of(&record) {
            if let Entry::Vacant(unknown) = self.chunks.entry(chunk) {
                let contents = store.contents_of(chunk, is_of_index)?;
                self.is_incomplete |= contents.is_none();
                named.extend(contents.iter().flatten().chain([&chunk]));
                unknown.insert((0, contents.unwrap_or_default()));
            }
            chunks.push(chunk);
        }
        for id in named.into_iter().filter(|id| measures && !self.holders.contains_key(id)) {
            self.sizes.extend(size(&store.object(id))?.map(|size| (id, size)));
        }
        Ok(Holding { record_size, base: record.base, lists, chunks })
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
            self.sizes.keys().partition(|id| self.holders.contains_key(id));
        self.released = unheld;
        self.used_bytes = LEDGER_BYTES
            + size(&store.dir.join(FORMAT))?.unwrap_or_default()
            + held.iter().map(|id| self.sizes[id]).sum::<u64>()
            + self.checkpoints.values().map(|holding| holding.record_size).sum::<u64>();
        Ok(())
    }

    pub fn add(&mut self, key: Key, holding: Holding) {
        self.used_bytes += holding.record_size;
        for id in self.count_chunks(&holding, 1, 0) {
            self.hold(id);
        }
        self.checkpoints.insert(key, holding);
    }

    /// Works out what is left without the checkpoint. Nothing is deleted yet.
    pub fn release(&mut self, key: &Key) -> Holding {
        let holding = self.checkpoints.remove(key).unwrap_or_default();
        self.used_bytes -= holding.record_size;
        for id in self.count_chunks(&holding, -1, 1) {
            self.let_go(id);
        }
        holding
    }

    /// Changes the count of each chunk. Gives the lists, and the objects of the chunks whose count was `turning_point`.
    fn count_chunks(&mut self, holding: &Holding, change: isize, turning_point: usize) -> Vec<ContentId> {
        let mut objects = holding.lists.clone();
        for chunk in &holding.chunks {
            let (count, contents) = self.chunks.entry(*chunk).or_default();
            if *count == turning_point {
                objects.extend(contents.iter().chain([chunk]));
            }
            *count = count.saturating_add_signed(change);
        }
        objects
    }

    pub fn hold(&mut self, id: ContentId) {
        let holders = self.holders.entry(id).or_default();
        *holders += 1;
        if *holders == 1 {
            self.used_bytes += self.sizes.get(&id).unwrap_or(&0);
        }
    }

    pub fn let_go(&mut self, id: ContentId) {
        let Entry::Occupied(mut holders) = self.holders.entry(id) else { return };
        *holders.get_mut() -= 1;
        if *holders.get() == 0 {
            holders.remove();
            self.used_bytes -= self.sizes.get(&id).unwrap_or(&0);
            self.released.push(id);
        }
    }

    /// Forgets the objects that nothing holds, and gives those that are on disk with their sizes.
    pub fn take_garbage(&mut self) -> Vec<(ContentId, u64)> {
        let mut garbage = Vec::new();
        for id in std::mem::take(&mut self.released).into_iter().filter(|id| !self.holders.contains_key(id)) {
            self.chunks.remove(&id);
            garbage.extend(self.sizes.remove(&id).map(|size| (id, size)));
        }
        garbage
    }
}

fn size(path: &Path) -> Result<Option<u64>> {
    Ok(disk::if_present(path.symlink_metadata()).during("read", path)?.map(|metadata| metadata.len()))
}
