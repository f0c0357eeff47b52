//! Chooses the checkpoints to evict when the store is full, the oldest first.

use super::inventory::{AgeKey, CheckpointUsage, Inventory};
use crate::error::{Code, Error, Result};

/// Each eviction lists the store, so a few more checkpoints go than must, until 1/50 of it is free.
const SLACK_DIVISOR: u64 = 50;

/// In a store of small checkpoints that slack could cost many, so at most 1/10 of them go for it.
const MOST_FOR_SLACK_DIVISOR: usize = 10;

pub type Released = Vec<(AgeKey, CheckpointUsage)>;

/// Releases the oldest checkpoints until there is room for `bytes`.
pub fn evict(inventory: &mut Inventory, spared: &[String], bytes: u64, max_bytes: u64) -> Result<Released> {
    let oldest: Vec<_> =
        inventory.checkpoints.keys().filter(|(_, id)| !spared.contains(id)).cloned().collect();
    let most_for_slack = inventory.checkpoints.len() / MOST_FOR_SLACK_DIVISOR;
    let needed = |inventory: &Inventory| inventory.used_bytes.saturating_add(bytes);
    let mut oldest = oldest.into_iter();
    let mut evicted = Released::new();
    while needed(inventory) > max_bytes {
        let key = oldest.next().ok_or_else(|| full(needed(inventory), max_bytes))?;
        evicted.push((key.clone(), inventory.release(&key)));
    }
    for key in oldest.take(if evicted.is_empty() { 0 } else { most_for_slack }) {
        let usage = inventory.release(&key);
        if max_bytes - needed(inventory) > max_bytes / SLACK_DIVISOR {
            inventory.add(key, usage);
            break;
        }
        evicted.push((key, usage));
    }
    Ok(evicted)
}

fn full(needed: u64, max_bytes: u64) -> Error {
    let remedy = "Raise `maxBytes`, or take fewer files with `paths`.";
    Error::new(Code::StoreFull, format!("This needs {needed} bytes in a store of {max_bytes}. {remedy}"))
}
