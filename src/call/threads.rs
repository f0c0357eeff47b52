//! The ways in which a call runs blocking work on a thread, and how long it waits for that thread once it is stopped.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::erased::{Done, Erased};
use super::{Call, Scope, lock};
use crate::error::{Error, Result};

/// How long a thread that was told to stop is waited for, which lets it end its git.
const WIND_DOWN: Duration = Duration::from_secs(10);

/// How long a stopped read has to report its own error, once its git has ended.
const OWN_ERROR_WAIT: Duration = Duration::from_millis(100);

type Work = Box<dyn FnOnce(&Call) -> Result<Erased> + Send>;

impl Call {
    /// Runs file system or CPU work on its own thread, so that a dead mount cannot outlast the timeout.
    pub async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.blocking_erased(Box::new(|| Erased::new(work()))).await.map(Erased::into_inner)
    }

    async fn blocking_erased(&self, work: Box<dyn FnOnce() -> Erased + Send>) -> Result<Erased> {
        self.check()?;
        Ok(self.wait(tokio::task::spawn_blocking(work)).await??)
    }

    /// As `blocking`, for work that changes nothing, and so can wait briefly for a thread. It takes no lane, which
    /// slow reads could hold for long.
    pub async fn looking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        Self { scope: Scope { lane: None, ..self.scope.clone() }, ..self.clone() }
            .reading(move |_| Ok(work()))
            .await
    }

    /// As `blocking`, for work that alternates between the disk and git. It checks the call, and is waited for.
    pub async fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread_erased(Box::new(|call| work(call).map(Erased::new))).await.map(Erased::into_inner)
    }

    async fn on_thread_erased(&self, work: Work) -> Result<Erased> {
        self.check()?;
        let call = self.clone();
        let mut thread = tokio::task::spawn_blocking(move || work(&call));
        match self.wait(&mut thread).await {
            Ok(outcome) => outcome?,
            Err(reason) => match tokio::time::timeout(WIND_DOWN, &mut thread).await {
                Ok(outcome) => outcome?,
                Err(_) if self.progress.is_past_stopping.load(Ordering::SeqCst) => thread.await?,
                Err(_) => Err(reason),
            },
        }
    }

    /// As `on_thread`, for work that changes nothing. Once stopped, it is waited for only while its git winds down.
    pub async fn reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check()?;
        let (sender, receiver) = oneshot::channel();
        self.start_reading(work, |outcome| drop(sender.send(outcome)));
        receiver.await.unwrap_or_else(|_| Err(Error::closed()))
    }

    /// As `reading`, but the thread itself hands `done` the outcome. Waking threads is most of what a quick read costs.
    pub fn start_reading<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        self.start_reading_erased(
            Box::new(|call| work(call).map(Erased::new)),
            Box::new(|outcome| done(outcome.map(Erased::into_inner))),
        );
    }

    fn start_reading_erased(&self, work: Work, done: Done) {
        let tracked: Vec<_> = self.scope.trackers.iter().map(TaskTracker::token).collect();
        let done = Arc::new(Mutex::new(Some((done, tracked))));
        let finish = move |outcome| {
            let first = lock(&done).take();
            if let Some((done, _tracked)) = first {
                done(outcome);
            }
        };
        let (is_running, mut ended) = oneshot::channel::<()>();
        let call = self.clone();
        let finish_work = finish.clone();
        let runtime = self.scope.runtime;
        let start = move |admission: Admission| {
            runtime.spawn_blocking(move || {
                let outcome = catch_unwind(AssertUnwindSafe(|| call.check().and_then(|()| work(&call))));
                drop(admission);
                finish_work(outcome.unwrap_or_else(|panic| Err(Error::from_panic(panic.as_ref()))));
                drop(is_running);
            });
        };
        let not_started = if let Some(admission) = Admission::now(self.scope.lane.as_ref()) {
            start(admission);
            None
        } else {
            Some(start)
        };
        let call = self.clone();
        runtime.spawn(async move {
            if let Some(start) = not_started {
                match call.wait(Admission::wait(call.scope.lane.clone())).await {
                    Ok(admission) => start(admission),
                    Err(reason) => return finish(Err(reason)),
                }
            }
            if let Err(reason) = call.wait(&mut ended).await {
                let has_git = !call.progress.waiting_threads.is_empty();
                call.progress.waiting_threads.close();
                let _ = tokio::time::timeout(WIND_DOWN, call.progress.waiting_threads.wait()).await;
                // The thread's own error is the better one, since it has what git wrote.
                if has_git {
                    let _ = tokio::time::timeout(OWN_ERROR_WAIT, ended).await;
                }
                finish(Err(reason));
            }
        });
    }

    /// Waits for a future from a thread of `on_thread` or `reading`. It is the one way from blocking code into async.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let _waiting = self.progress.waiting_threads.token();
        self.scope.runtime.block_on(future)
    }

    /// For CPU work: unless there is much of it, changing threads costs more than doing it here.
    pub async fn blocking_if<T: Send + 'static>(
        &self,
        is_heavy: bool,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if is_heavy { self.blocking(work).await } else { Ok(work()) }
    }
}
