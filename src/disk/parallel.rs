//! Spreads file system work over threads that end with it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;

const MAX_THREADS: usize = 8;

/// Runs `work` on each batch of `items`, and joins the results in order. A lone batch starts no thread.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    batch_size: usize,
    work: impl Fn(&[T]) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    if items.len() <= batch_size {
        return work(items);
    }
    let (batches, next): (Vec<_>, _) = (items.chunks(batch_size).collect(), AtomicUsize::new(0));
    let take_batches = || -> Result<Vec<_>> {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done: Result<_> =
            numbers.take_while(|at| *at < batches.len()).map(|at| Ok((at, work(batches[at])?))).collect();
        done.inspect_err(|_| next.store(batches.len(), Ordering::Relaxed))
    };
    let threads =
        std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(batches.len());
    let mut done = std::thread::scope(|scope| -> Result<_> {
        // If the system has no thread to spare, this one does it all.
        let helpers: Vec<_> = (1..threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, take_batches).ok())
            .collect();
        let mut done = take_batches()?;
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(done)
    })?;
    done.sort_by_key(|(at, _)| *at);
    Ok(done.into_iter().flat_map(|(_, results)| results).collect())
}

/// Runs the two at once.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (helper, second) = (scope.spawn(first), second());
        (helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
