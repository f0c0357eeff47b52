//! A child with all that it starts, from its start to its confirmed end. `run` and `spawn` both go through here.

use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::child::{Child, Pipes};
use super::polling::pauses;
#[cfg(target_os = "linux")]
use super::strays::Strays;
use super::token::Token;
use super::{Command, Lasting, Stop, find_program};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::text::Text;

pub const DEFAULT_GRACE: Duration = Stop::Terminating.grace();
/// A process that survives KILL this long is stuck in the kernel, and waiting more will not help.
pub(super) const KILL_WAIT: Duration = Duration::from_secs(2);
/// How long after the child's exit a pipe that something else holds open is given up.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
/// The time allowed for reading what dead processes have left in the pipes.
const LAST_READ: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    #[serde(rename = "exitCode")]
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub duration_ms: f64,
}

pub struct Tree {
    child: Child,
    #[cfg(target_os = "linux")]
    strays: Option<Strays>,
    program: Text,
    lasting: Lasting,
    started: Instant,
    /// Cancelled once every process has ended, while the pipes may still hold output.
    pub ended: CancellationToken,
}

impl Tree {
    pub async fn start(command: Command, pipe_stdin: bool, call: &Call) -> Result<(Self, Pipes)> {
        call.check()?;
        let mut starting = tokio::task::spawn_blocking(move || Self::start_now(command, pipe_stdin));
        match call.wait(&mut starting).await {
            Ok(started) => started?,
            // A child that does start must be ended in good order. Only a dead mount takes this long.
            Err(reason) => {
                tokio::time::timeout(Duration::from_secs(1), starting).await.map_err(|_| reason)??
            }
        }
    }

    fn start_now(mut command: Command, pipe_stdin: bool) -> Result<(Self, Pipes)> {
        let token = Token::add_to(&mut command.env);
        let started = Instant::now();
        let (child, pipes) = find_program(&command.program, &command.env, &command.cwd)
            .and_then(|path| Child::spawn(&path, &command, &token, pipe_stdin))
            .map_err(|cause| command.spawn_failure(&cause))?;
        let tree = Self {
            #[cfg(target_os = "linux")]
            strays: (command.lasting == Lasting::Nothing).then(|| Strays::new(token, child.pid(), &pipes)),
            child,
            program: command.program,
            lasting: command.lasting,
            started,
            ended: CancellationToken::new(),
        };
        Ok((tree, pipes))
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Waits for the child's exit, the call's stop or `interruption`, and then ends the tree.
    ///
    /// `reading` is driven throughout, so that a child which writes as it ends is not blocked.
    /// An interruption that is `Ok` is a request to stop, and no failure.
    pub async fn supervise(
        mut self,
        reading: impl Future,
        interruption: impl Future<Output = Result<()>>,
        grace: Duration,
        call: &Call,
    ) -> (Exit, Result<()>) {
        let mut reading = pin!(reading);
        let mut has_left_jobs = false;
        let (drain_until, outcome) = {
            let mut ending = pin!(async {
                let (drain, outcome) = tokio::select! {
                    biased;
                    outcome = interruption => (LAST_READ, outcome),
                    status = self.child.wait() => (DRAIN_LIMIT, status.map(drop).map_err(|cause| io_error("wait for the program", &cause))),
                    reason = call.stopped() => (LAST_READ, Err(reason)),
                };
                let drain_until = Instant::now() + drain.saturating_sub(LAST_READ);
                has_left_jobs = self.lasting == Lasting::Jobs
                    && self.child.status().is_some_and(|status| status.success());
                if has_left_jobs {
                    self.child.release();
                } else {
                    self.end(grace, call).await;
                }
                (drain_until, outcome)
            });
            tokio::select! {
                _ = &mut reading => (None, ending.await.1),
                (drain_until, outcome) = &mut ending => (Some(drain_until), outcome),
            }
        };
        self.ended.cancel();
        if let Some(drain_until) = drain_until {
            let give_up = async {
                let _ = call.wait(self.until_output_is_read(drain_until, has_left_jobs)).await;
                tokio::time::sleep(LAST_READ).await;
            };
            let is_open = tokio::select! { biased; _ = reading => false, () = give_up => true };
            if is_open && has_left_jobs {
                self.child.abandon_output().await;
            }
        }
        let stopped =
            |error: Error| Error { message: format!("{} Stopped {}.", error.message, self.program), ..error };
        (Exit::new(self.child.status(), self.started.elapsed()), outcome.map_err(stopped))
    }

    /// A job may keep a pipe open for long, so then only what is in the pipe already is waited for.
    async fn until_output_is_read(&self, limit: Instant, has_left_jobs: bool) {
        for pause in pauses() {
            if Instant::now() >= limit || (has_left_jobs && !self.child.may_have_unread_output()) {
                return;
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// TERM comes first because git removes its lock files on TERM, and cannot on KILL.
    async fn end(&mut self, grace: Duration, call: &Call) {
        // Strays are looked for before any signal, while their parents are alive to show whose they are.
        if self.is_gone().await {
            return;
        }
        self.child.terminate();
        self.signal_strays(false);
        tokio::select! {
            () = self.until_gone(false) => return,
            () = call.grace_over(grace) => {}
        }
        self.child.kill();
        self.signal_strays(true);
        let _ = tokio::time::timeout(KILL_WAIT, self.until_gone(true)).await;
    }

    async fn until_gone(&mut self, by_force: bool) {
        for pause in pauses() {
            tokio::time::sleep(pause).await;
            if self.is_gone().await {
                return;
            }
            self.signal_strays(by_force);
        }
    }

    #[cfg_attr(
        not(target_os = "linux"),
        expect(clippy::unused_async, reason = "only Linux looks for strays")
    )]
    async fn is_gone(&mut self) -> bool {
        // In this order, a process that is just leaving the group is seen by one check or the other.
        let group_is_gone = self.child.is_gone();
        #[cfg(target_os = "linux")]
        if let Some(strays) = &mut self.strays {
            return !strays.refresh().await && group_is_gone;
        }
        group_is_gone
    }

    #[cfg_attr(
        not(target_os = "linux"),
        expect(unused_variables, clippy::unused_self, reason = "only Linux looks for strays")
    )]
    fn signal_strays(&mut self, by_force: bool) {
        #[cfg(target_os = "linux")]
        match &mut self.strays {
            Some(strays) if by_force => strays.kill(),
            Some(strays) => strays.terminate(),
            None => {}
        }
    }
}

pub(super) fn io_error(action: &str, cause: &io::Error) -> Error {
    Error::new(Code::Io, format!("Could not {action}: {cause}."))
}

impl Exit {
    /// `status` is `None` for a child that outlived KILL.
    fn new(status: Option<ExitStatus>, duration: Duration) -> Self {
        #[cfg(unix)]
        let signal = status.as_ref().and_then(std::os::unix::process::ExitStatusExt::signal);
        #[cfg(windows)]
        let signal = None;
        Self {
            code: status.and_then(|status| status.code()),
            signal,
            duration_ms: duration.as_secs_f64() * 1000.0,
        }
    }
}
