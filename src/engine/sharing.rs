//! Lets concurrent callers with the same question share one answer. A caller never gets an answer whose work began
//! before it asked, since that could miss its own writes.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::OwnedMutexGuard;

use crate::call::lock;

/// The newest answer, with the moment at which work on it began.
type AnswerSlot<V> = tokio::sync::Mutex<Option<(u64, Arc<V>)>>;

pub struct Sharing<K, V> {
    /// A slot lives only while someone is asking.
    slots: Mutex<HashMap<K, Weak<AnswerSlot<V>>>>,
}

impl<K, V> Default for Sharing<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

/// One caller's claim on an answer that is begun after `asked`.
pub struct Ticket<V> {
    slot: Arc<AnswerSlot<V>>,
    asked: u64,
}

/// The right to work out the next answer. Failures are not shared: if this is dropped, the next caller does the work.
pub struct WorkPermit<V> {
    newest: OwnedMutexGuard<Option<(u64, Arc<V>)>>,
    begun: u64,
}

pub enum TicketOutcome<V> {
    Answer(Arc<V>),
    Work(WorkPermit<V>),
}

impl<V> Ticket<V> {
    /// `None` while another caller is working.
    pub fn try_next(&self) -> Option<TicketOutcome<V>> {
        self.slot.clone().try_lock_owned().ok().map(|newest| self.given(newest))
    }

    pub async fn next(self) -> TicketOutcome<V> {
        self.given(self.slot.clone().lock_owned().await)
    }

    fn given(&self, newest: OwnedMutexGuard<Option<(u64, Arc<V>)>>) -> TicketOutcome<V> {
        match &*newest {
            Some((begun, answer)) if *begun > self.asked => TicketOutcome::Answer(answer.clone()),
            _ => TicketOutcome::Work(WorkPermit { newest, begun: now() }),
        }
    }
}

impl<V> WorkPermit<V> {
    pub fn share(mut self, answer: V) -> Arc<V> {
        self.newest.insert((self.begun, Arc::new(answer))).1.clone()
    }
}

fn now() -> u64 {
    static CLOCK: AtomicU64 = AtomicU64::new(0);
    CLOCK.fetch_add(1, Ordering::SeqCst)
}

impl<K: Hash + Eq, V> Sharing<K, V> {
    pub fn ask(&self, question: K) -> Ticket<V> {
        Ticket { asked: now(), slot: self.slot(question) }
    }

    fn slot(&self, question: K) -> Arc<AnswerSlot<V>> {
        let mut slots = lock(&self.slots);
        slots.retain(|_, slot| slot.strong_count() > 0);
        let known = slots.entry(question).or_default();
        known.upgrade().unwrap_or_else(|| {
            let slot = Arc::default();
            *known = Arc::downgrade(&slot);
            slot
        })
    }
}
