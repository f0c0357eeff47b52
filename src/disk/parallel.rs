//! Spreads file system work over threads that end with it.
//!
//! A pool that outlived its work would let one dead mount stall the calls of every repository.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::thread;

use crate::call::lock;
use crate::error::{Error, Result};

const MAX_THREADS: usize = 8;

/// The number of cores, kept because finding it reads several files on Linux.
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

struct Queue<J> {
    state: Mutex<QueueState<J>>,
    changed: Condvar,
}

struct QueueState<J> {
    jobs: Vec<J>,
    /// Jobs that are being done, and so may yet add more.
    running: usize,
    idle_threads: usize,
    failure: Option<Error>,
}

impl<J> Queue<J> {
    /// Does jobs until none is left anywhere, or until `is_enough` says so of the number that wait.
    fn serve(&self, mut work: impl FnMut(J, &mut Vec<J>) -> Result<()>, is_enough: impl Fn(usize) -> bool) {
        let mut added = Vec::new();
        let mut state = lock(&self.state);
        while state.failure.is_none() && !is_enough(state.jobs.len()) {
            let Some(job) = state.jobs.pop() else {
                if state.running == 0 {
                    break;
                }
                state.idle_threads += 1;
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.idle_threads -= 1;
                continue;
            };
            state.running += 1;
            drop(state);
            // A panic must fail the whole queue, or the other threads would wait for this job for ever.
            let outcome = catch_unwind(AssertUnwindSafe(|| work(job, &mut added)))
                .unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref())));
            state = lock(&self.state);
            state.running -= 1;
            state.jobs.extend(added.drain(..).rev());
            state.failure = state.failure.take().or(outcome.err());
            if state.idle_threads > 0 {
                self.changed.notify_all();
            }
        }
    }
}

/// Does `jobs` and all that they add. Each thread works on a `T` of its own, and all of those are returned.
///
/// No thread is started until more than `few` jobs wait.
pub fn work_through<J: Send, T: Default + Send>(
    mut jobs: Vec<J>,
    few: usize,
    work: impl Fn(J, &mut T, &mut Vec<J>) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    jobs.reverse();
    let state = Mutex::new(QueueState { jobs, running: 0, idle_threads: 0, failure: None });
    let queue = Queue { state, changed: Condvar::new() };
    let serve = |mut output: T, most_waiting: usize| {
        queue.serve(|job, added| work(job, &mut output, added), |waiting| waiting > most_waiting);
        output
    };
    let output = serve(T::default(), few);
    let outputs = Mutex::new(Vec::new());
    let serve_to_end = |output| {
        let output = serve(output, usize::MAX);
        lock(&outputs).push(output);
    };
    let helpers = if lock(&queue.state).jobs.is_empty() { 0 } else { MAX_THREADS.min(*CORES) - 1 };
    with_helpers(helpers, &|| serve_to_end(T::default()), Box::new(|| serve_to_end(output)));
    let outputs = std::mem::take(&mut *lock(&outputs));
    lock(&queue.state).failure.take().map_or(Ok(outputs), Err)
}

/// Runs `work` on each batch of `items`, and joins the results in order. A lone batch starts no thread.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    batch_size: usize,
    work: impl Fn(&[T]) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    let batches: Vec<_> = items.chunks(batch_size).map(|batch| (batch, Mutex::new(Vec::new()))).collect();
    for_each_number(batches.len(), &|number| {
        let (batch, results) = &batches[number];
        work(batch).map(|done| *lock(results) = done)
    })?;
    Ok(batches.iter().flat_map(|(_, results)| std::mem::take(&mut *lock(results))).collect())
}

fn for_each_number(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    work_through((0..count).collect(), 1, |number, (): &mut (), _| work(number)).map(drop)
}

/// Runs the two at once, or in turn if the system has no thread to spare.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    let (first, first_result, mut second_result) = (Mutex::new(Some(first)), Mutex::new(None), None);
    let run_first_once = || {
        let first = lock(&first).take();
        if let Some(result) = first.map(|first| first()) {
            *lock(&first_result) = Some(result);
        }
    };
    with_helpers(1, &run_first_once, Box::new(|| second_result = Some(second())));
    run_first_once();
    lock(&first_result).take().zip(second_result).expect("both have run")
}

/// Runs `own` here, beside `help` on as many of `count` threads as the system can spare. It takes no type parameter,
/// so that the code which starts threads is compiled once.
fn with_helpers(count: usize, help: &(dyn Fn() + Sync), own: Box<dyn FnOnce() + '_>) {
    thread::scope(|scope| {
        let helpers: Vec<_> =
            (0..count).flat_map(|_| thread::Builder::new().spawn_scoped(scope, help)).collect();
        own();
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;

    fn count_tree(fails_at: u32) -> Result<usize> {
        let counts = work_through(vec![1_u32], 2, |node, count: &mut usize, added| {
            assert_ne!(node, fails_at);
            *count += 1;
            added.extend([2 * node, 2 * node + 1].into_iter().filter(|child| *child <= 5000));
            Ok(())
        });
        counts.map(|counts| counts.into_iter().sum())
    }

    #[test]
    fn every_added_job_is_done_once() {
        assert_eq!(count_tree(0).unwrap(), 5000);
    }

    #[test]
    fn a_panic_in_one_job_fails_the_work_and_leaves_no_thread_waiting() {
        assert_eq!(count_tree(777).unwrap_err().code, Code::Internal);
    }
}
