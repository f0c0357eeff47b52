//! Running a program to its end and capturing what it writes.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};

use super::meter::{read_meter, silence};

use super::tree::{DEFAULT_GRACE, Exit, Tree, io_error};
use super::{Command, Env, EnvChanges, Lasting, Stop};
use crate::call::Call;
use crate::error::{Code, Error, Result, Streams};
use crate::redact::redact;
use crate::text::Text;
use crate::wire::Amount;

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
        Ok(Command {
            program,
            cwd: self.directory()?,
            args: self.args,
            env,
            lasting: Lasting::Nothing,
            stop: Stop::Terminating,
        })
    }

    pub fn capture(&self, input: Option<Vec<u8>>) -> Capture {
        let default = Capture::default();
        Capture {
            input,
            max_output_bytes: self.max_output_bytes.map_or(default.max_output_bytes, Amount::count),
            grace: self.grace_ms.map_or(default.grace, Amount::millis),
            max_silence: None,
        }
    }
}

pub struct Capture {
    pub input: Option<Vec<u8>>,
    pub max_output_bytes: usize,
    pub grace: Duration,
    /// Set for a git that shows its progress on stderr: how long it may write nothing there.
    pub max_silence: Option<Duration>,
}

impl Default for Capture {
    fn default() -> Self {
        Self { input: None, max_output_bytes: 256 << 20, grace: DEFAULT_GRACE, max_silence: None }
    }
}

#[derive(Debug)]
pub struct Output {
    pub exit: Exit,
    pub streams: Streams,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit.code == Some(0)
    }

    /// Both streams as one text, for a person to read.
    pub fn transcript(&self) -> String {
        let Streams { stdout, stderr } = &self.streams;
        String::from_utf8_lossy([stderr.trim_ascii_end(), stdout.trim_ascii_end()].join(&b'\n').trim_ascii())
            .into()
    }
}

/// However this ends, the program's tree has ended first.
pub async fn run(command: Command, capture: Capture, call: &Call) -> Result<Output> {
    let (tree, pipes) = Tree::start(command, capture.input.is_some(), call).await?;
    let mut streams = Streams::default();
    let limit = capture.max_output_bytes;
    let (report, mut problems) = mpsc::unbounded_channel();
    let heard = Notify::new();
    let stderr = async {
        match capture.max_silence {
            Some(_) => read_meter(pipes.stderr, &mut streams.stderr, &heard, call).await,
            None => collect("stderr", pipes.stderr, &mut streams.stderr, limit, &report).await,
        }
    };
    let reading =
        async { tokio::join!(collect("stdout", pipes.stdout, &mut streams.stdout, limit, &report), stderr) };
    let first_problem = async {
        tokio::select! {
            Some(problem) = problems.recv() => Err(problem),
            timeout = silence(&heard, capture.max_silence, call) => Err(timeout),
            () = feed(pipes.stdin, capture.input.as_deref()) => unreachable!("feeding never resolves"),
        }
    };
    let (exit, outcome) = tree.supervise(reading, first_problem, capture.grace, call).await;
    // The limit can also be passed by what is read after the exit.
    match outcome.and_then(|()| problems.try_recv().map_or(Ok(()), Err)) {
        Ok(()) => Ok(Output { exit, streams }),
        Err(error) => Err(error.with_streams(streams)),
    }
}

/// As `run`, on a thread that may block.
pub fn run_blocking(command: Command, capture: Capture, call: &Call) -> Result<Output> {
    call.block_on(run(command, capture, call))
}

/// As `run_blocking`, for a program whose words reach results and errors. Only the stdout of a success is data, and stays
/// as it is.
pub fn run_redacted(command: Command, capture: Capture, call: &Call) -> Result<Output> {
    let mut outcome = run_blocking(command, capture, call);
    let (streams, has_data) = match &mut outcome {
        Ok(Output { exit, streams }) => (streams, exit.code == Some(0)),
        Err(Error { streams: Some(streams), .. }) => (&mut **streams, false),
        Err(_) => return outcome,
    };
    streams.stderr = redact(&streams.stderr);
    if !has_data {
        streams.stdout = redact(&streams.stdout);
    }
    outcome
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
