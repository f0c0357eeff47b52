//! Lets concurrent callers with one question share an answer, but never one begun before they asked.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::call::{Call, lock};
use crate::error::Result;

/// The newest answer, with the moment at which work on it began.
type Slot<V> = tokio::sync::Mutex<Option<(u64, Arc<V>)>>;

pub struct Sharing<K, V> {
    /// A slot lives only while someone is asking.
    slots: Mutex<HashMap<K, Weak<Slot<V>>>>,
    clock: AtomicU64,
}

impl<K, V> Default for Sharing<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default(), clock: AtomicU64::new(0) }
    }
}

impl<K: Hash + Eq, V> Sharing<K, V> {
    /// Failures are not shared: if one caller is aborted, the next does the work itself.
    pub async fn answer(
        &self,
        question: K,
        call: &Call,
        work: impl Future<Output = Result<V>>,
    ) -> Result<Arc<V>> {
        let asked = self.clock.fetch_add(1, Ordering::SeqCst);
        let slot = self.slot(question);
        let mut newest = call.wait(slot.lock()).await?;
        if let Some((_, answer)) = newest.as_ref().filter(|(begun, _)| *begun > asked) {
            return Ok(answer.clone());
        }
        let begun = self.clock.fetch_add(1, Ordering::SeqCst);
        let answer = Arc::new(work.await?);
        *newest = Some((begun, answer.clone()));
        Ok(answer)
    }

    fn slot(&self, question: K) -> Arc<Slot<V>> {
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
