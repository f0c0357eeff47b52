//! Bounds the threads that reads take, without letting one dead mount hold up the reads of other repositories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::lock;

/// A thread that is stuck keeps its place in its lane, so a dead mount collects no more than this.
const READS_PER_LANE: usize = 16;
const READS_IN_ALL: usize = 32;
/// If no read ends in this time, the running ones may be stuck, and stop counting towards `READS_IN_ALL`.
const PATIENCE: Duration = Duration::from_millis(250);
/// On a busy machine, threads that have finished are slow to come back to the pool, which then starts others. So the
/// waiting reads pause this long for each new thread.
const PAUSE_PER_THREAD: Duration = Duration::from_millis(1);
const MAX_PAUSES: u32 = 8;

static NEW_THREADS: AtomicU32 = AtomicU32::new(0);
static LANES: Mutex<BTreeMap<PathBuf, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());
static RUNNING: Mutex<Running> = Mutex::new(Running { count: 0, round: 0 });
static ENDED: Notify = Notify::const_new();
/// Keeps the waiting reads in order. Only its holder watches for a place.
static FRONT: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

struct Running {
    count: usize,
    /// Grows when the running reads stop counting.
    round: u64,
}

/// The places for the reads of one directory.
#[derive(Clone)]
pub struct Lane(Arc<Semaphore>);

/// The right to run one read on a thread.
pub struct Admission {
    _place: Option<OwnedSemaphorePermit>,
    round: u64,
}

impl Lane {
    pub fn of(directory: &Path) -> Self {
        let mut lanes = lock(&LANES);
        if let Some(places) = lanes.get(directory).and_then(Weak::upgrade) {
            return Self(places);
        }
        lanes.retain(|_, places| places.strong_count() > 0);
        let places = Arc::new(Semaphore::new(READS_PER_LANE));
        lanes.insert(directory.to_owned(), Arc::downgrade(&places));
        Self(places)
    }
}

impl Admission {
    /// `None` if the read must wait.
    pub fn now(lane: Option<&Lane>) -> Option<Self> {
        let place = lane.map(|lane| lane.0.clone().try_acquire_owned()).transpose().ok()?;
        let _front = FRONT.try_lock().ok()?;
        Some(Self { _place: place, round: count_one_more()? })
    }

    pub async fn wait(lane: Option<Lane>) -> Self {
        let place = match lane {
            Some(Lane(places)) => places.acquire_owned().await.ok(),
            None => None,
        };
        let _front = FRONT.lock().await;
        let new_threads = NEW_THREADS.swap(0, Ordering::Relaxed);
        if new_threads > 0 {
            tokio::time::sleep(PAUSE_PER_THREAD * new_threads.min(MAX_PAUSES)).await;
        }
        loop {
            if let Some(round) = count_one_more() {
                return Self { _place: place, round };
            }
            if tokio::time::timeout(PATIENCE, ENDED.notified()).await.is_err() {
                let mut running = lock(&RUNNING);
                *running = Running { count: 0, round: running.round + 1 };
            }
        }
    }
}

pub fn note_new_thread() {
    NEW_THREADS.fetch_add(1, Ordering::Relaxed);
}

/// The round in which the read counts. `None` if there is no room.
fn count_one_more() -> Option<u64> {
    let mut running = lock(&RUNNING);
    if running.count == READS_IN_ALL {
        return None;
    }
    running.count += 1;
    Some(running.round)
}

impl Drop for Admission {
    fn drop(&mut self) {
        let mut running = lock(&RUNNING);
        running.count -= usize::from(running.round == self.round);
        ENDED.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{RwLock, mpsc};

    use super::*;
    use crate::call::Scope;

    #[test]
    fn stuck_reads_take_a_bounded_number_of_threads_and_stall_no_other_directory() {
        let host = Scope::host().unwrap();
        let mount = Arc::new(RwLock::new(()));
        let dead = mount.write().unwrap();
        let (started, starts) = mpsc::channel();
        let (ended, ends) = mpsc::channel();
        for number in 0..600 {
            let (mount, started, ended) = (mount.clone(), started.clone(), ended.clone());
            let stuck = move |_: &_| {
                started.send(()).unwrap();
                drop(mount.read());
                Ok(())
            };
            let call = host.call().reading_from(Path::new(&format!("dead/{}", number % 3)));
            call.start_reading(stuck, move |outcome| ended.send(outcome).unwrap());
        }
        assert_eq!(starts.iter().take(3 * READS_PER_LANE).count(), 3 * READS_PER_LANE);

        let (answered, answer) = mpsc::channel();
        let alive = host.call().reading_from(Path::new("alive"));
        alive.start_reading(|_| Ok(1), move |outcome| answered.send(outcome).unwrap());
        assert_eq!(answer.recv().unwrap().unwrap(), 1);
        assert_eq!(starts.try_iter().count(), 0);

        drop(dead);
        assert!(ends.iter().take(600).all(|outcome| outcome.is_ok()));
    }
}
