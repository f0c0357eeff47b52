//! Changes a store while holding its lock: writes, removals and the counters. Everything here blocks.

use std::fs::File;
use std::io::{self, Write};

use foldhash::HashSet;

use super::counters::Counters;
use super::eviction::{Released, evict, shortfall};
use super::folder::{Format, INCOMING, OBJECTS, RECORDS, Store};
use super::inventory::{Inventory, InventoryCache, key_of};
use super::record::VERSION;
use crate::call::{Call, lock};

use crate::disk::{self, FileLock, permissions};
use crate::error::{IoContext, Result};
use crate::git::ContentId;

/// The store, locked against every other process and thread.
pub struct LockedStore<'a> {
    pub store: &'a Store,
    inventory: &'a InventoryCache,
    pub(super) call: &'a Call,
    pub(super) format: Format,
    lock: FileLock,
    /// `None` if the counters were missing or damaged, and must be counted again.
    counters: Option<Counters>,
    /// The checkpoints and the objects that this call needs, which must not be evicted.
    pub spared_checkpoints: Vec<String>,
    pub spared_objects: HashSet<ContentId>,
    /// The commits that checkpoints still build on, if a removal may have left a pin that none needs.
    pub(super) bases_left: Option<HashSet<ContentId>>,
}

impl<'a> LockedStore<'a> {
    pub fn new(
        store: &'a Store,
        inventory: &'a InventoryCache,
        lock: FileLock,
        call: &'a Call,
    ) -> Result<Self> {
        disk::if_present(disk::remove_file(store.dir.join(INCOMING))).during("clean up", &store.dir)?;
        let format = store.check()?.map_or_else(|| store.write_format(disk::random_name()?), Ok)?;
        for folder in [RECORDS, OBJECTS].map(|name| store.dir.join(name)) {
            permissions::create_private_directory(&folder).during("create", &folder)?;
        }
        let counters = Counters::read(lock.file());
        Ok(Self {
            store,
            inventory,
            call,
            format,
            lock,
            counters,
            spared_checkpoints: Vec::new(),
            spared_objects: HashSet::default(),
            bases_left: None,
        })
    }

    /// Has `write` fill an object and give its id. The caller has reserved the room.
    pub fn put_object<T>(
        &mut self,
        write: impl FnOnce(&mut File) -> io::Result<(ContentId, T)>,
    ) -> Result<T> {
        let (id, value) =
            self.store.put(|file| write(file).map(|(id, value)| (self.store.object(id), (id, value))))?;
        self.spared_objects.insert(id);
        Ok(value)
    }

    /// Waits until these objects and this record would survive a power cut.
    pub fn flush(&self, objects: &[ContentId], checkpoint: &str) -> Result<()> {
        let mut files: Vec<_> = objects.iter().map(|id| self.store.object(*id)).collect();
        files.push(self.store.record_file(checkpoint));
        disk::flush(&files, &[OBJECTS, RECORDS].map(|name| self.store.dir.join(name)), self.call)
    }

    fn set_counters(&mut self, counters: Counters) -> Result<()> {
        self.counters = Some(counters);
        counters.write(self.lock.file()).during("write to", &self.store.dir)
    }

    /// An id that sorts after every other, and is never given twice.
    pub fn new_id(&mut self) -> Result<String> {
        let mut counters = self.counters()?;
        let id = format!("{}-{}", counters.next_number, disk::random_name()?);
        counters.next_number += 1;
        self.set_counters(counters).map(|()| id)
    }

    /// Writes the record, which makes the checkpoint exist. The caller has reserved the room.
    pub fn put_record(&mut self, id: &str, bytes: &[u8]) -> Result<()> {
        // An earlier release would misread the record, so it must be made to refuse the store first.
        if self.format.version < VERSION {
            self.format = self.store.write_format(self.format.id.clone())?;
        }
        self.store.put(|file| file.write_all(bytes).map(|()| (self.store.record_file(id), ())))
    }

    fn counters(&mut self) -> Result<Counters> {
        match self.counters {
            Some(counters) => Ok(counters),
            None => self.remove(&[]).and_then(|_| self.counters()),
        }
    }

    /// The bytes that fit without evicting anything.
    pub fn free_bytes(&mut self) -> Result<u64> {
        Ok(self.store.max_bytes.saturating_sub(self.counters()?.used_bytes))
    }

    /// How many of `bytes` cannot be made room for.
    pub fn shortfall(&mut self, bytes: u64) -> Result<u64> {
        let mut missing = 0;
        if bytes > self.free_bytes()? {
            let (spared, max_bytes) = (self.spared_checkpoints.clone(), self.store.max_bytes);
            self.collect(|inventory| {
                missing = shortfall(inventory, &spared, bytes, max_bytes);
                Ok(Released::new())
            })?;
        }
        Ok(missing)
    }

    /// Makes room for `bytes`, and counts them as used. If there cannot be room, nothing is evicted.
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        let max_bytes = self.store.max_bytes;
        if self.counters()?.used_bytes.saturating_add(bytes) > max_bytes {
            let spared = self.spared_checkpoints.clone();
            self.collect(|inventory| evict(inventory, &spared, bytes, max_bytes))?;
        }
        let counters = self.counters()?;
        self.set_counters(Counters { used_bytes: counters.used_bytes + bytes, ..counters })
    }

    /// Removes these checkpoints, or none if one is unknown, and all that no other needs. Returns the bytes freed.
    pub fn remove(&mut self, ids: &[String]) -> Result<u64> {
        self.collect(|inventory| {
            if let Some(unknown) = ids.iter().find(|id| !inventory.checkpoints.contains_key(&key_of(id))) {
                return Err(Store::not_found(unknown));
            }
            let keys: HashSet<_> = ids.iter().map(|id| key_of(id)).collect();
            Ok(keys.into_iter().map(|key| (key.clone(), inventory.release(&key))).collect())
        })
    }

    /// Deletes the checkpoints that `release` takes out of the inventory, and the objects that are left unheld.
    fn collect(&mut self, release: impl FnOnce(&mut Inventory) -> Result<Released>) -> Result<u64> {
        let store = self.store;
        let mut inventory = lock(&self.inventory.0).take().unwrap_or_default();
        let was_recounted =
            inventory.update(store, self.counters.map(|counters| counters.used_bytes), self.call)?;
        let after_newest = inventory.checkpoints.last_key_value().map_or(1, |((last, _), _)| last + 1);
        self.spared_objects.iter().for_each(|id| inventory.add_reference(*id));
        let released = release(&mut inventory)?;

        // Records go first, so that a crash leaves no checkpoint without its objects.
        let records = released.iter().map(|((_, id), usage)| (store.record_file(id), usage.record_size));
        let garbage = inventory.take_garbage();
        let objects = garbage.iter().map(|(id, size)| (store.object(*id), *size));
        let mut freed_bytes = 0;
        for (file, size) in records.chain(objects) {
            freed_bytes +=
                disk::if_present(disk::remove_file(&file)).during("remove", &file)?.map_or(0, |()| size);
        }
        for (id, _) in &garbage {
            lock(&store.verified).remove(id);
        }
        let next_number = self.counters.map_or(0, |counters| counters.next_number).max(after_newest);
        self.set_counters(Counters { next_number, used_bytes: inventory.used_bytes })?;

        let bases: HashSet<_> =
            inventory.checkpoints.values().flat_map(|usage| usage.commits.clone()).collect();
        let frees_a_pin =
            released.iter().flat_map(|(_, usage)| &usage.commits).any(|base| !bases.contains(base));
        if was_recounted || frees_a_pin || self.bases_left.is_some() {
            self.bases_left = Some(bases);
        }
        self.spared_objects.iter().for_each(|id| inventory.remove_reference(*id));
        *lock(&self.inventory.0) = Some(inventory).filter(|inventory| !inventory.is_incomplete);
        Ok(freed_bytes)
    }
}
