//! Running a program to its end and capturing what it writes.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::child::{Child, Pipes};
use super::{Command, Env, EnvChanges, shutdown};
use crate::call::Call;
use crate::error::{Code, Error, Result, Streams};
use crate::text::Text;
use crate::wire::Amount;

/// How long after the child's exit a pipe that something else holds open is given up.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
/// Enough to read what dead processes left in the pipes.
const LAST_READ: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunOptions {
    pub args: Vec<Text>,
    pub cwd: Option<Text>,
    pub env: Option<EnvChanges>,
    max_output_bytes: Option<Amount>,
    grace_ms: Option<Amount>,
}

impl RunOptions {
    pub fn directory(&self) -> Result<PathBuf> {
        crate::path::absolute("cwd", self.cwd.as_ref().unwrap_or(&".".into()))
    }

    pub fn command(self, program: Text, mut env: Env) -> Result<Command> {
        if program.is_empty() {
            return Err(Error::invalid("Invalid `program`: it is empty."));
        }
        env.apply(self.env.as_ref())?;
        Ok(Command { program, cwd: self.directory()?, args: self.args, env })
    }

    pub fn capture(&self, input: Option<Vec<u8>>) -> Capture {
        let default = Capture::default();
        Capture {
            input,
            max_output_bytes: self.max_output_bytes.map_or(default.max_output_bytes, Amount::count),
            grace: self.grace_ms.map_or(default.grace, Amount::millis),
        }
    }
}

pub struct Capture {
    pub input: Option<Vec<u8>>,
    pub max_output_bytes: usize,
    pub grace: Duration,
}

impl Default for Capture {
    fn default() -> Self {
        Self { input: None, max_output_bytes: 256 << 20, grace: Duration::from_secs(3) }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub duration_ms: f64,
}

impl Exit {
    fn new(status: ExitStatus, duration: Duration) -> Self {
        #[cfg(unix)]
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        #[cfg(windows)]
        let signal = None;
        Self { exit_code: status.code(), signal, duration_ms: duration.as_secs_f64() * 1000.0 }
    }
}

#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub streams: Streams,
}

/// However this ends, the program's process group has ended first.
pub async fn run(command: Command, capture: Capture, call: &Call) -> Result<Output> {
    let program = command.program.clone();
    let pipe_stdin = capture.input.is_some();
    let (child, pipes) = start(command, pipe_stdin, call).await?;
    let mut streams = Streams::default();
    match supervise(child, pipes, &capture, &mut streams, call).await {
        Ok(exit) => Ok(Output { exit, streams }),
        Err(mut error) => {
            error.message = format!("{} Stopped {program}.", error.message);
            Err(error.with_streams(streams))
        }
    }
}

async fn start(command: Command, pipe_stdin: bool, call: &Call) -> Result<(Child, Pipes)> {
    call.check()?;
    let mut starting = tokio::task::spawn_blocking(move || command.spawn(pipe_stdin));
    match call.wait(&mut starting).await {
        Ok(started) => started?,
        // A child that does start must be ended in good order. Only a dead mount takes this long.
        Err(reason) => tokio::time::timeout(Duration::from_secs(1), starting).await.map_err(|_| reason)??,
    }
}

async fn supervise(
    mut child: Child,
    pipes: Pipes,
    capture: &Capture,
    streams: &mut Streams,
    call: &Call,
) -> Result<Exit> {
    let started = Instant::now();
    let (report, mut problems) = mpsc::unbounded_channel();
    let limit = capture.max_output_bytes;
    let mut reading = pin!(async {
        tokio::join!(
            collect("stdout", pipes.stdout, &mut streams.stdout, limit, &report),
            collect("stderr", pipes.stderr, &mut streams.stderr, limit, &report),
        )
    });

    // The pipes are read throughout, so that a child which writes as it ends is not blocked.
    let mut ending = pin!(async {
        let outcome = tokio::select! {
            biased;
            Some(problem) = problems.recv() => Err(problem),
            status = child.wait() => status.map_err(|cause| io_error("wait for the program", &cause)),
            reason = call.stopped() => Err(reason),
            () = feed(pipes.stdin, capture.input.as_deref()) => unreachable!("feeding never resolves"),
        };
        let exited = Instant::now();
        shutdown::end(&mut child, capture.grace, call).await;
        (outcome, exited, problems)
    });
    let (outcome, _, mut problems) = tokio::select! {
        _ = &mut reading => ending.await,
        ended = &mut ending => {
            let give_up = async {
                if let (Ok(_), exited, _) = &ended {
                    let _ = call.wait(tokio::time::sleep_until(*exited + DRAIN_LIMIT - LAST_READ)).await;
                }
                tokio::time::sleep(LAST_READ).await;
            };
            tokio::select! {
                biased;
                _ = &mut reading => {}
                () = give_up => {}
            }
            ended
        }
    };
    let status = outcome?;
    problems.try_recv().map_or(Ok(Exit::new(status, started.elapsed())), Err)
}

/// Writes the input and closes the pipe, then stays pending.
async fn feed(stdin: Option<impl AsyncWrite + Unpin>, input: Option<&[u8]>) {
    if let Some((mut stdin, input)) = stdin.zip(input) {
        // A program is free to exit without reading its input.
        let _ = stdin.write_all(input).await;
        let _ = stdin.flush().await;
    }
    std::future::pending::<()>().await;
}

/// Reads to the end, keeping at most `limit` bytes.
async fn collect(
    name: &str,
    pipe: impl AsyncRead + Unpin,
    kept: &mut Vec<u8>,
    limit: usize,
    report: &mpsc::UnboundedSender<Error>,
) {
    let mut pipe = pipe.take((limit as u64).saturating_add(1));
    let problem = match pipe.read_to_end(kept).await {
        Ok(_) if kept.len() <= limit => return,
        Ok(_) => Error::new(
            Code::OutputLimit,
            format!("More than the limit of {limit} bytes was written to {name}."),
        ),
        Err(cause) => io_error("read the program's output", &cause),
    };
    kept.truncate(limit);
    let _ = report.send(problem);
    let _ = tokio::io::copy(&mut pipe.into_inner(), &mut tokio::io::sink()).await;
}

fn io_error(action: &str, cause: &io::Error) -> Error {
    Error::new(Code::Io, format!("Could not {action}: {cause}."))
}
