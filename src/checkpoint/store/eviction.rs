//! Chooses the checkpoints to evict when the store is full, and in which order.

use super::inventory::{AgeKey, CheckpointUsage, Inventory, Rank};
use crate::error::{Code, Error, Result};

/// Each eviction lists the store, so a few more checkpoints go than must, until 1/50 of it is free.
const SLACK_DIVISOR: u64 = 50;

/// In a store of small checkpoints that slack could cost many, so at most 1/10 of them go for it.
const MOST_FOR_SLACK_DIVISOR: usize = 10;

pub type Released = Vec<(AgeKey, CheckpointUsage)>;

/// Ordinary checkpoints come before backups, and older ones first. The newest stays, and so does the newest that is
/// no backup.
fn in_order(inventory: &Inventory, spared: &[String]) -> Vec<(Rank, AgeKey)> {
    let all = || inventory.checkpoints.iter();
    let newest = [all().next_back(), all().rfind(|(_, usage)| usage.rank != Rank::Backup)];
    let stays =
        |key: &AgeKey| spared.contains(&key.1) || newest.iter().flatten().any(|(newest, _)| *newest == key);
    let mut order: Vec<_> = all()
        .filter(|(key, usage)| usage.rank != Rank::Pinned && !stays(key))
        .map(|(key, usage)| (usage.rank, key.clone()))
        .collect();
    order.sort();
    order
}

/// Releases checkpoints until no more than `limit` bytes are used, or none is left to release.
fn release_down_to(
    inventory: &mut Inventory,
    order: &mut impl Iterator<Item = (Rank, AgeKey)>,
    limit: u64,
) -> Released {
    let mut released = Released::new();
    while inventory.used_bytes > limit
        && let Some((_, key)) = order.next()
    {
        let usage = inventory.release(&key);
        released.push((key, usage));
    }
    released
}

/// How many of `bytes` would not fit even after evicting. The inventory stays as it is.
pub fn shortfall(inventory: &mut Inventory, spared: &[String], bytes: u64, max_bytes: u64) -> u64 {
    let mut order = in_order(inventory, spared).into_iter();
    let released = release_down_to(inventory, &mut order, max_bytes.saturating_sub(bytes));
    let shortfall = inventory.used_bytes.saturating_add(bytes).saturating_sub(max_bytes);
    for (key, usage) in released {
        inventory.add(key, usage);
    }
    shortfall
}

/// Releases checkpoints until there is room for `bytes`.
pub fn evict(inventory: &mut Inventory, spared: &[String], bytes: u64, max_bytes: u64) -> Result<Released> {
    let most_for_slack = inventory.checkpoints.len() / MOST_FOR_SLACK_DIVISOR;
    let needed = |inventory: &Inventory| inventory.used_bytes.saturating_add(bytes);
    let mut order = in_order(inventory, spared).into_iter();
    let mut evicted = release_down_to(inventory, &mut order, max_bytes.saturating_sub(bytes));
    if needed(inventory) > max_bytes {
        return Err(full(needed(inventory), max_bytes));
    }
    let ordinary = order.take_while(|(rank, _)| *rank == Rank::Ordinary);
    for (_, key) in ordinary.take(if evicted.is_empty() { 0 } else { most_for_slack }) {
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
    let remedy = "Raise `maxBytes`, or `remove` the checkpoints that are pinned or newest.";
    Error::new(Code::StoreFull, format!("This needs {needed} bytes in a store of {max_bytes}. {remedy}"))
}
