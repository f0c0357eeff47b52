//! A child whose output is read, and whose input is written, as it runs.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, SetOnce};
use tokio_util::sync::CancellationToken;

use super::Command;
use super::tree::{Exit, Tree, io_error};
use crate::call::{Call, lock};
use crate::error::{Code, Error, Result};
use crate::wire;

/// How far reading runs ahead of the consumer. Past it the pipe fills, and the child waits.
const READ_AHEAD: usize = 256 << 10;
/// Once every process has ended, what they left is taken in, so that the pipe can close. No pipe holds more.
const LEFT_BEHIND: usize = 1 << 20;
const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdin {
    Ignore,
    Pipe,
}

impl<'de> Deserialize<'de> for Stdin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(deserializer, &[(r#""ignore""#, Self::Ignore), (r#""pipe""#, Self::Pipe)])
    }
}

pub struct Streaming {
    pub pid: u32,
    pub stdout: Outlet,
    pub stderr: Outlet,
    stdin: tokio::sync::Mutex<Option<Pin<Box<dyn AsyncWrite + Send>>>>,
    stop: CancellationToken,
    ended: CancellationToken,
    /// How the child ended, and the call's failure until `wait` takes it.
    exit: SetOnce<(Option<Exit>, Mutex<Result<()>>)>,
}

impl Streaming {
    pub async fn spawn(command: Command, stdin: Stdin, grace: Duration, call: Call) -> Result<Arc<Self>> {
        let (tree, pipes) = Tree::start(command, stdin == Stdin::Pipe, &call).await?;
        let child = Arc::new(Self {
            pid: tree.pid(),
            stdout: Outlet::default(),
            stderr: Outlet::default(),
            stdin: pipes.stdin.map(|pipe| Box::pin(pipe) as _).into(),
            stop: CancellationToken::new(),
            ended: tree.ended.clone(),
            exit: SetOnce::new(),
        });
        let supervised = child.clone();
        let finished = child.clone();
        let scope = call.scope().clone();
        let supervise = async move {
            let Self { stdout, stderr, stop, ended, .. } = &*supervised;
            let reading =
                async { tokio::join!(stdout.fill(pipes.stdout, ended), stderr.fill(pipes.stderr, ended)) };
            let asked_to_stop = async {
                stop.cancelled().await;
                Ok(())
            };
            let outcome = tree.supervise(reading, asked_to_stop, grace, &call).await;
            supervised.end_input().await;
            Ok(outcome)
        };
        scope.spawn(supervise, move |outcome| finished.finish(outcome));
        Ok(child)
    }

    fn finish(&self, outcome: Result<(Exit, Result<()>)>) {
        self.ended.cancel();
        self.stdout.close();
        self.stderr.close();
        let (exit, failure) =
            outcome.map_or_else(|panic| (None, Err(panic)), |(exit, failure)| (Some(exit), failure));
        // Setting it cannot fail, since nothing else does.
        let _ = self.exit.set((exit, Mutex::new(failure)));
    }

    /// Resolves once the tree is gone. The first caller gets the failure, if there was one.
    pub async fn wait(&self) -> Result<Option<Exit>> {
        let (exit, failure) = self.exit.wait().await;
        std::mem::replace(&mut *lock(failure), Ok(())).map(|()| *exit)
    }

    /// Ends the child's tree. Unlike `wait`, it never fails.
    pub async fn stop(&self) -> Option<Exit> {
        self.stop.cancel();
        self.exit.wait().await.0
    }

    pub async fn write(&self, bytes: &[u8]) -> Result<()> {
        let closed = || Error::new(Code::Closed, "The program has ended, or its stdin is closed.");
        let mut stdin = self.stdin.lock().await;
        let stdin = stdin.as_mut().ok_or_else(closed)?;
        let written =
            self.ended.run_until_cancelled(async { stdin.write_all(bytes).await.and(stdin.flush().await) });
        written.await.ok_or_else(closed)?.map_err(|cause| match cause.kind() {
            std::io::ErrorKind::BrokenPipe => closed(),
            _ => io_error("write to the program", &cause),
        })
    }

    pub async fn end_input(&self) {
        *self.stdin.lock().await = None;
    }
}

/// One output stream, on its way from the pipe to its consumer.
#[derive(Default)]
pub struct Outlet {
    waiting: Mutex<Vec<u8>>,
    filled: Notify,
    emptied: Notify,
    closed: CancellationToken,
}

impl Outlet {
    /// All that has arrived since the last call, or `None` at the end.
    pub async fn read(&self) -> Option<Vec<u8>> {
        loop {
            // Looked at first: what was added before the close is then sure to be taken.
            let was_closed = self.closed.is_cancelled();
            let bytes = std::mem::take(&mut *lock(&self.waiting));
            if !bytes.is_empty() {
                self.emptied.notify_one();
                return Some(bytes);
            }
            if was_closed {
                return None;
            }
            self.closed.run_until_cancelled(self.filled.notified()).await;
        }
    }

    /// If the pipe is still open this closes it, and the child's next write fails as it would with any reader.
    pub fn close(&self) {
        self.closed.cancel();
    }

    async fn fill(&self, mut pipe: impl AsyncRead + Unpin, ended: &CancellationToken) {
        let mut chunk = Vec::with_capacity(CHUNK);
        let copy = async {
            while let Ok(1..) = pipe.read_buf(&mut chunk).await {
                let is_full = chunk.len() == CHUNK;
                self.append(&mut chunk, is_full);
                self.until_there_is_room(ended).await;
            }
        };
        self.closed.run_until_cancelled(copy).await;
        self.close();
    }

    async fn until_there_is_room(&self, ended: &CancellationToken) {
        let until_below = async |limit| {
            while lock(&self.waiting).len() >= limit {
                self.emptied.notified().await;
            }
        };
        ended.run_until_cancelled(until_below(READ_AHEAD)).await;
        until_below(READ_AHEAD + LEFT_BEHIND).await;
    }

    fn append(&self, chunk: &mut Vec<u8>, more_is_coming: bool) {
        let mut waiting = lock(&self.waiting);
        // A stream in full flow gets its room at once, and a trickle holds no more than it needs.
        if more_is_coming && waiting.is_empty() {
            waiting.reserve_exact(READ_AHEAD);
        }
        waiting.append(chunk);
        self.filled.notify_one();
    }
}
