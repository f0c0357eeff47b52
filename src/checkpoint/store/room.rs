//! Keeps the store within its size, by dropping what nothing refers to and then the oldest checkpoints.

use foldhash::HashSet;

use super::inventory::{Holding, Inventory, Key, key_of};
use super::{Ledger, Session, Store};
use crate::call::lock;
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};

/// Making room lists the store, so small checkpoints go until this share of it is free.
const SLACK_DIVISOR: u64 = 50;

type Released = Vec<(Key, Holding)>;

impl Session<'_> {
    pub(super) fn ledger(&mut self) -> Result<Ledger> {
        match self.ledger {
            Some(ledger) => Ok(ledger),
            None => self.remove(&[]).and_then(|_| self.ledger()),
        }
    }

    /// Makes room for `bytes`, and counts them as used. If there cannot be room, nothing is evicted.
    pub fn reserve(&mut self, bytes: u64) -> Result<()> {
        let max_bytes = self.store.max_bytes;
        if self.ledger()?.used_bytes.saturating_add(bytes) > max_bytes {
            let spared = self.spared_checkpoints.clone();
            self.collect(|inventory| evict(inventory, &spared, bytes, max_bytes))?;
        }
        let ledger = self.ledger()?;
        self.set_ledger(Ledger { used_bytes: ledger.used_bytes + bytes, ..ledger })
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
        let mut inventory = lock(&store.inventory).take().unwrap_or_default();
        let was_recounted =
            inventory.update(store, self.ledger.map(|ledger| ledger.used_bytes), self.call)?;
        let after_newest = inventory.checkpoints.last_key_value().map_or(1, |((last, _), _)| last + 1);
        self.spared_objects.iter().for_each(|id| inventory.hold(*id));
        let released = release(&mut inventory)?;

        // Records go first, so that a crash leaves no checkpoint without its objects.
        let records = released.iter().map(|((_, id), holding)| (store.record_file(id), holding.record_size));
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
        let next_number = self.ledger.map_or(0, |ledger| ledger.next_number).max(after_newest);
        self.set_ledger(Ledger { next_number, used_bytes: inventory.used_bytes })?;

        let bases: HashSet<_> = inventory.checkpoints.values().filter_map(|holding| holding.base).collect();
        let frees_a_pin =
            released.iter().filter_map(|(_, holding)| holding.base).any(|base| !bases.contains(&base));
        if was_recounted || frees_a_pin || self.bases_left.is_some() {
            self.bases_left = Some(bases);
        }
        self.spared_objects.iter().for_each(|id| inventory.let_go(*id));
        *lock(&store.inventory) = Some(inventory).filter(|inventory| !inventory.is_incomplete);
        Ok(freed_bytes)
    }
}

/// Releases the oldest checkpoints until there is room for `bytes`.
fn evict(inventory: &mut Inventory, spared: &[String], bytes: u64, max_bytes: u64) -> Result<Released> {
    let oldest: Vec<_> =
        inventory.checkpoints.keys().filter(|(_, id)| !spared.contains(id)).cloned().collect();
    let most_for_slack = inventory.checkpoints.len() / 10;
    let needed = |inventory: &Inventory| inventory.used_bytes.saturating_add(bytes);
    let mut oldest = oldest.into_iter();
    let mut evicted = Released::new();
    while needed(inventory) > max_bytes {
        let key = oldest.next().ok_or_else(|| full(needed(inventory), max_bytes))?;
        evicted.push((key.clone(), inventory.release(&key)));
    }
    for key in oldest.take(if evicted.is_empty() { 0 } else { most_for_slack }) {
        let holding = inventory.release(&key);
        if max_bytes - needed(inventory) > max_bytes / SLACK_DIVISOR {
            inventory.add(key, holding);
            break;
        }
        evicted.push((key, holding));
    }
    Ok(evicted)
}

fn full(needed: u64, max_bytes: u64) -> Error {
    let remedy = "Raise `maxBytes`, or take fewer files with `paths`.";
    Error::new(Code::StoreFull, format!("This needs {needed} bytes in a store of {max_bytes}. {remedy}"))
}
