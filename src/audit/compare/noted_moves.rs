//! Checks whether the moves that the ledger notes explain a ref's change. Pure.

use std::collections::BTreeSet;

use super::history::{FromTo, object_ids};
use crate::audit::change::AuditChange;
use crate::ledger::LedgerEntry;
use crate::text::Text;

/// A ref's change, and the ledger's moves of that ref.
pub struct NotedMoves<'a> {
    pub change: &'a AuditChange,
    pub entries: Vec<&'a LedgerEntry>,
}

impl<'a> NotedMoves<'a> {
    /// The values that the ref may have had before the move at `position`, each with the move that gave it. There are
    /// several because the ledger notes a move before it is tried, and it may have failed.
    fn values_before(&self, position: usize) -> impl Iterator<Item = (Option<usize>, Option<&'a Text>)> {
        let earlier =
            (position.saturating_sub(3)..position).map(|at| (Some(at), self.entries[at].to.as_ref()));
        earlier.chain([(None, self.change.from.as_ref())])
    }

    /// The value that each move starts from, followed by the ref's value now.
    fn targets(&self) -> impl Iterator<Item = Option<&'a Text>> {
        self.entries.iter().map(|entry| entry.from.as_ref()).chain([self.change.to.as_ref()])
    }

    /// The steps between the noted moves. Those that are fast-forwards need no entry in the ledger.
    pub fn gaps(&self) -> Vec<FromTo> {
        let targets = self.targets().enumerate().filter(|_| !self.entries.is_empty());
        targets
            .flat_map(|(position, target)| {
                self.values_before(position)
                    .filter(move |(_, value)| *value != target)
                    .filter_map(move |(_, value)| object_ids(value, target))
            })
            .collect()
    }

    /// Whether noted moves and `fast_forwards` lead all the way from the ref's old value to its new one.
    pub fn explain_change(&self, fast_forwards: &BTreeSet<FromTo>) -> bool {
        let mut is_reached: Vec<bool> = Vec::new();
        for (position, target) in self.targets().enumerate() {
            let leads_there = |(entry, value): (Option<usize>, Option<&Text>)| {
                entry.is_none_or(|entry| is_reached[entry])
                    && (value == target
                        || value.is_none()
                        || object_ids(value, target).is_some_and(|ends| fast_forwards.contains(&ends)))
            };
            is_reached.push(self.values_before(position).any(leads_there));
        }
        is_reached.last() == Some(&true)
    }
}
