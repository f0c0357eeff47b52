//! Where work runs and what stops it.
//!
//! Work is never dropped halfway. It is told to stop, and winds down before it reports back.

mod admission;
mod erased;
mod threads;
mod transfer;

use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde::Deserialize;
use tokio::runtime::Runtime;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::admission::Lane;
use self::erased::{Done, Erased};
pub use self::transfer::{Transfer, Transfers};
use crate::error::{Code, Error, Result};
use crate::trace::Trace;
use crate::wire::Amount;

pub const QUICK_TIMEOUT: Duration = Duration::from_secs(5);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub const NETWORK_TIMEOUT: Duration = Duration::from_mins(2);
/// The user's hooks may run a whole test suite, and signing may wait for a passphrase.
pub const HOOK_TIMEOUT: Duration = Duration::from_mins(10);

/// The grace that children get once their host is exiting.
const EXIT_GRACE: Duration = Duration::from_secs(1);
const EXIT_WAIT: Duration = Duration::from_secs(3);
/// A call's thread may need a second one, so calls that filled the pool would wait for each other for ever.
const MAX_THREADS: usize = 1 << 16;

/// The scope around every host. One runtime serves them all, so no worker's end can take it away.
static PROCESS: LazyLock<std::io::Result<Scope>> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .max_blocking_threads(MAX_THREADS)
        .thread_name("gitkeel")
        .on_thread_start(admission::note_new_thread)
        .thread_keep_alive(Duration::from_secs(2))
        .enable_all()
        .build()?;
    #[cfg(unix)]
    close_on_exit();
    let exiting = CancellationToken::new();
    let trackers = [TaskTracker::new()].into();
    Ok(Scope {
        runtime: Box::leak(Box::new(runtime)),
        closed: exiting.clone(),
        exiting,
        trackers,
        lane: None,
    })
});

/// When Bun's main thread exits, nothing tells its workers. On Windows the job objects cover that.
#[cfg(unix)]
fn close_on_exit() {
    extern "C" fn close() {
        if let Ok(process) = &*PROCESS {
            process.exit();
        }
    }
    #[cfg(target_os = "linux")]
    unsafe extern "C" {
        fn at_quick_exit(handler: extern "C" fn()) -> libc::c_int;
    }
    // SAFETY: the handler stays valid, as napi keeps an addon loaded until the process ends.
    unsafe {
        libc::atexit(close);
        #[cfg(target_os = "linux")]
        at_quick_exit(close);
    }
}

/// Locks even after a panic, which has already failed the call that it happened in.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The lifetime of a host, or of a repository handle or a watcher within it.
#[derive(Clone)]
pub struct Scope {
    runtime: &'static Runtime,
    closed: CancellationToken,
    exiting: CancellationToken,
    /// This scope's tasks, then those of each scope around it.
    trackers: Arc<[TaskTracker]>,
    lane: Option<Lane>,
}

impl Scope {
    /// The lifetime of what all hosts share.
    pub fn process() -> Result<&'static Self> {
        PROCESS
            .as_ref()
            .map_err(|cause| Error::new(Code::Io, format!("Could not start gitkeel's threads: {cause}")))
    }

    pub fn host() -> Result<Self> {
        let host = Self::process()?.child();
        Ok(Self { exiting: host.closed.clone(), ..host })
    }

    /// The same scope, whose reads share a bounded number of threads with all other reads of `directory`.
    pub fn reading_from(self, directory: &Path) -> Self {
        Self { lane: Some(Lane::of(directory)), ..self }
    }

    pub fn child(&self) -> Self {
        let trackers = [TaskTracker::new()].into_iter().chain(self.trackers.iter().cloned()).collect();
        Self { closed: self.closed.child_token(), trackers, ..self.clone() }
    }

    /// Runs `work` to its end and hands `done` the outcome, a panic included.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        self.spawn_erased(
            Box::pin(async { work.await.map(Erased::new) }),
            Box::new(|outcome| done(outcome.map(Erased::into_inner))),
        );
    }

    fn spawn_erased(&self, work: Pin<Box<dyn Future<Output = Result<Erased>> + Send>>, done: Done) {
        let tracked: Vec<_> = self.trackers.iter().map(TaskTracker::token).collect();
        self.runtime.spawn(async move {
            done(tokio::spawn(work).await.unwrap_or_else(|panic| Err(panic.into())));
            drop(tracked);
        });
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.trackers[0].close();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Resolves once the scope is closed and its work has wound down.
    pub async fn finished(&self) {
        self.trackers[0].wait().await;
    }

    /// Closes the scope and blocks, briefly, until its work has wound down.
    pub fn exit(&self) {
        self.close();
        let (sender, receiver) = mpsc::channel();
        let scope = self.clone();
        self.runtime.spawn(async move {
            scope.finished().await;
            sender.send(())
        });
        // Past the limit something is stuck in the kernel, and the host must exit anyway.
        let _ = receiver.recv_timeout(EXIT_WAIT);
    }

    /// A call that gitkeel makes for itself.
    pub fn call(&self) -> Call {
        Call::new(self, CancellationToken::new(), CallOptions::default(), Instant::now())
            .or_timeout(DEFAULT_TIMEOUT)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallOptions {
    timeout_ms: Option<Amount>,
}

/// What can stop one call: its signal, its deadline, or the closing of its scope.
#[derive(Clone)]
pub struct Call {
    scope: Scope,
    aborted: CancellationToken,
    timeout: Option<(Duration, Instant)>,
    progress: Arc<Progress>,
    trace: SharedTrace,
    /// `None` unless the caller listens for progress.
    transfers: Option<Transfers>,
}

/// `None` until the call begins to read.
pub type SharedTrace = Arc<Mutex<Option<Trace>>>;

#[derive(Default)]
struct Progress {
    is_past_stopping: AtomicBool,
    /// The call's threads that are in `block_on`, and so may have a git running.
    waiting_threads: TaskTracker,
}

impl Call {
    pub fn new(scope: &Scope, aborted: CancellationToken, options: CallOptions, made: Instant) -> Self {
        let timeout = options.timeout_ms.map(Amount::millis).map(|timeout| (timeout, made + timeout));
        Self {
            scope: scope.clone(),
            aborted,
            timeout,
            progress: Arc::default(),
            trace: Arc::default(),
            transfers: None,
        }
    }

    pub fn tracing_to(self, trace: SharedTrace) -> Self {
        Self { trace, ..self }
    }

    pub fn reporting_to(self, transfers: Option<Transfers>) -> Self {
        Self { transfers, ..self }
    }

    pub fn wants_progress(&self) -> bool {
        self.transfers.is_some()
    }

    pub fn report(&self, transfer: Transfer) {
        if let Some(waiting) = &self.transfers {
            transfer.add_to(&mut lock(waiting));
        }
    }

    pub fn has_timeout(&self) -> bool {
        self.timeout.is_some()
    }

    /// As `Scope::reading_from`.
    pub fn reading_from(self, directory: &Path) -> Self {
        Self { scope: self.scope.reading_from(directory), ..self }
    }

    pub fn trace(&self, record: impl FnOnce(&mut Trace)) {
        record(lock(&self.trace).get_or_insert_default());
    }

    /// How many gits the call has started so far.
    pub fn git_processes(&self) -> usize {
        lock(&self.trace).as_ref().map_or(0, |trace| trace.git_processes)
    }

    /// Starts `default` counting from now, unless the call has a timeout already.
    pub fn or_timeout(&self, default: Duration) -> Self {
        Self { timeout: self.timeout.or(Some((default, Instant::now() + default))), ..self.clone() }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn check(&self) -> Result<()> {
        if self.aborted.is_cancelled() {
            return Err(Error::new(Code::Aborted, "The call was aborted."));
        }
        if self.scope.is_closed() {
            return Err(Error::closed());
        }
        match self.timeout {
            Some((timeout, deadline)) if Instant::now() >= deadline => Err(Error::new(
                Code::Timeout,
                format!("Timed out after {} ms. Raise `timeoutMs` to wait longer.", timeout.as_millis()),
            )),
            _ => Ok(()),
        }
    }

    /// `None` if only one command's own default timeout has passed, and the call can go on.
    pub fn unless_too_slow<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is_stop() => self.check().map(|()| None),
            result => result.map(Some),
        }
    }

    /// Resolves, with the reason, when the call must stop.
    pub async fn stopped(&self) -> Error {
        loop {
            if let Err(reason) = self.check() {
                return reason;
            }
            let deadline = async {
                match self.timeout {
                    Some((_, deadline)) => tokio::time::sleep_until(deadline).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = self.aborted.cancelled() => {}
                () = self.scope.closed() => {}
                () = deadline => {}
            }
        }
    }

    /// Waits for something that is safe to abandon.
    pub async fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            reason = self.stopped() => Err(reason),
            value = future => Ok(value),
        }
    }

    /// Checks the call before work that must not be left half done, and gives the call to use for that work.
    pub fn last_chance_to_stop(&self) -> Result<Self> {
        self.check().map(|()| self.past_stopping())
    }

    /// As `last_chance_to_stop`, for the rest of work that has taken effect already.
    pub fn past_stopping(&self) -> Self {
        self.progress.is_past_stopping.store(true, Ordering::SeqCst);
        self.unstoppable()
    }

    /// A call that nothing stops but the host's exit.
    pub fn unstoppable(&self) -> Self {
        let scope = Scope { closed: self.scope.exiting.clone(), ..self.scope.clone() };
        Self::new(&scope, CancellationToken::new(), CallOptions::default(), Instant::now())
            .tracing_to(self.trace.clone())
    }

    /// Resolves after `grace`, or sooner if the host is exiting.
    pub async fn grace_over(&self, grace: Duration) {
        let exit_grace = async {
            self.scope.exiting.cancelled().await;
            tokio::time::sleep(EXIT_GRACE).await;
        };
        let _ = tokio::time::timeout(grace, exit_grace).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome<T: Send + 'static>(
        scope: &Scope,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(work, move |result| drop(sender.send(result)));
        receiver.recv().unwrap()
    }

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let scope = Scope::host().unwrap();
        let call = scope.call();
        let on_the_runtime = outcome::<()>(&scope, async { panic!("in a task") }).unwrap_err();
        let on_a_thread =
            outcome::<()>(&scope, async move { call.blocking(|| panic!("on {}", 1)).await }).unwrap_err();
        assert_eq!((on_the_runtime.code, on_a_thread.code), (Code::Internal, Code::Internal));
        assert!(on_the_runtime.message.ends_with("in a task") && on_a_thread.message.ends_with("on 1"));
    }

    #[test]
    fn closing_a_scope_stops_the_calls_within_it_only() {
        let host = Scope::host().unwrap();
        let closed = host.child();
        let open = host.child();
        let inner = closed.child().call();
        let beside = open.call();
        closed.close();
        assert_eq!(inner.check().unwrap_err().code, Code::Closed);
        assert!(beside.check().is_ok());
    }
}
