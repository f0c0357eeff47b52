//! Keeps the store within its size, by dropping what nothing refers to and then the oldest checkpoints.

use std::fs;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::record::number_of;
use super::{FORMAT, Ledger, OBJECTS, Session, Store};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::ContentId;

const LEDGER_BYTES: u64 = 42;
/// Making room reads every record, so small checkpoints go until this share of the store is free.
const SLACK_DIVISOR: u64 = 50;

/// All that is in the store, and what keeps it there.
struct Inventory {
    /// Oldest first: the id, the record's size, and the objects that it names.
    checkpoints: Vec<(String, u64, Vec<ContentId>)>,
    sizes: HashMap<ContentId, u64>,
    /// The contents that each chunk of an overlay names.
    chunks: HashMap<ContentId, Vec<ContentId>>,
    holders: HashMap<ContentId, usize>,
    /// Of what is held.
    used_bytes: u64,
}

impl Inventory {
    fn take(store: &Store, spared: &HashSet<ContentId>) -> Result<Self> {
        let folder = store.dir.join(OBJECTS);
        let mut sizes = HashMap::default();
        for entry in folder.read_dir().during("list", &folder)? {
            let entry = entry.during("list", &folder)?;
            if let Some(id) = ContentId::parse(entry.file_name().as_encoded_bytes()) {
                sizes.insert(id, size(&entry.path())?);
            }
        }
        let used_bytes = LEDGER_BYTES + size(&store.dir.join(FORMAT))?;
        let mut inventory = Self {
            checkpoints: Vec::new(),
            sizes,
            chunks: HashMap::default(),
            holders: HashMap::default(),
            used_bytes,
        };
        for id in store.ids()? {
            let mut objects = Vec::new();
            if let Some(record) = store.try_record(&id)? {
                for chunk in record
                    .overlay
                    .iter()
                    .filter(|chunk| !inventory.chunks.contains_key(chunk))
                    .collect::<Vec<_>>()
                {
                    let entries = store.chunk(*chunk)?.unwrap_or_default();
                    inventory
                        .chunks
                        .insert(*chunk, entries.iter().filter_map(|(_, state)| state.content()).collect());
                }
                objects = [record.overlay, vec![record.rules]].concat();
            }
            let record_size = size(&store.record_file(&id))?;
            inventory.used_bytes += record_size;
            inventory.checkpoints.push((id, record_size, objects));
        }
        let named = inventory.checkpoints.iter().flat_map(|(_, _, objects)| objects);
        for id in named.chain(spared).copied().collect::<Vec<_>>() {
            inventory.hold(id);
        }
        Ok(inventory)
    }

    fn hold(&mut self, id: ContentId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let holders = self.holders.entry(id).or_default();
            *holders += 1;
            if *holders == 1 {
                self.used_bytes += self.sizes.get(&id).unwrap_or(&0);
                pending.extend(self.chunks.get(&id).into_iter().flatten());
            }
        }
    }

    /// Works out what is left without the checkpoint at `at`. Nothing is deleted yet.
    fn release(&mut self, at: usize) {
        let (_, record_size, objects) = &self.checkpoints[at];
        self.used_bytes -= record_size;
        let mut pending = objects.clone();
        while let Some(id) = pending.pop() {
            let holders = self.holders.entry(id).or_insert(1);
            *holders -= 1;
            if *holders == 0 {
                self.used_bytes -= self.sizes.get(&id).unwrap_or(&0);
                pending.extend(self.chunks.get(&id).into_iter().flatten());
            }
        }
    }
}

fn size(path: &Path) -> Result<u64> {
    Ok(path.symlink_metadata().during("read", path)?.len())
}

impl Session<'_> {
    pub(super) fn ledger(&mut self) -> Result<Ledger> {
        match self.ledger {
            Some(ledger) => Ok(ledger),
            None => self.remove(&[]).and_then(|_| self.ledger()),
        }
    }

    /// Makes room for `bytes`, and counts them as used. If there cannot be room, nothing is evicted.
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        if self.ledger()?.used_bytes.saturating_add(bytes) > self.store.max_bytes {
            self.evict(bytes)?;
        }
        let ledger = self.ledger()?;
        self.set_ledger(Ledger { used_bytes: ledger.used_bytes + bytes, ..ledger })
    }

    fn evict(&mut self, bytes: u64) -> Result<()> {
        let (mut inventory, max_bytes) =
            (Inventory::take(self.store, &self.spared_objects)?, self.store.max_bytes);
        let is_spared = |at: &usize| self.spared_checkpoints.contains(&inventory.checkpoints[*at].0);
        let oldest: Vec<_> = (0..inventory.checkpoints.len()).filter(|at| !is_spared(at)).collect();
        let free = |inventory: &Inventory| max_bytes.checked_sub(inventory.used_bytes.saturating_add(bytes));
        let (mut oldest, mut evicted) = (oldest.into_iter(), Vec::new());
        while free(&inventory).is_none() {
            let at =
                oldest.next().ok_or_else(|| full(inventory.used_bytes.saturating_add(bytes), max_bytes))?;
            inventory.release(at);
            evicted.push(at);
        }
        for at in oldest.take(if evicted.is_empty() { 0 } else { inventory.checkpoints.len() / 10 }) {
            inventory.release(at);
            if free(&inventory) > Some(max_bytes / SLACK_DIVISOR) {
                inventory.used_bytes += inventory.checkpoints[at].1;
                inventory.checkpoints[at].2.clone().into_iter().for_each(|id| inventory.hold(id));
                break;
            }
            evicted.push(at);
        }
        self.delete(&inventory, &evicted).map(drop)
    }

    /// Removes these checkpoints, or none if one is unknown, and all that no other needs. Returns the bytes freed.
    pub fn remove(&mut self, ids: &[String]) -> Result<u64> {
        let mut inventory = Inventory::take(self.store, &self.spared_objects)?;
        let positions: HashMap<_, _> =
            inventory.checkpoints.iter().zip(0..).map(|((id, ..), at)| (id, at)).collect();
        let position = |id: &String| positions.get(id).copied().ok_or_else(|| Store::not_found(id));
        let removed: Vec<_> = ids.iter().map(position).collect::<Result<HashSet<_>>>()?.into_iter().collect();
        for at in &removed {
            inventory.release(*at);
        }
        self.delete(&inventory, &removed)
    }

    /// Records go first, so that a crash leaves no checkpoint without its objects.
    fn delete(&mut self, inventory: &Inventory, released: &[usize]) -> Result<u64> {
        let records = released.iter().map(|at| &inventory.checkpoints[*at]);
        let records = records.map(|(id, size, _)| (self.store.record_file(id), *size));
        let unheld = inventory
            .sizes
            .iter()
            .filter(|(id, _)| inventory.holders.get(id).is_none_or(|count| *count == 0));
        let mut freed_bytes = 0;
        for (file, size) in records.chain(unheld.map(|(id, size)| (self.store.object(*id), *size))) {
            fs::remove_file(&file).during("remove", &file)?;
            freed_bytes += size;
        }
        self.has_collected = true;
        let after_newest =
            inventory.checkpoints.last().and_then(|(id, ..)| number_of(id)).map_or(1, |last| last + 1);
        let next_number = self.ledger.map_or(0, |ledger| ledger.next_number).max(after_newest);
        self.set_ledger(Ledger { next_number, used_bytes: inventory.used_bytes })?;
        Ok(freed_bytes)
    }
}

fn full(needed: u64, max_bytes: u64) -> Error {
    let remedy = "Raise `maxBytes`, or take fewer files with `paths`.";
    Error::new(Code::StoreFull, format!("This needs {needed} bytes in a store of {max_bytes}. {remedy}"))
}
