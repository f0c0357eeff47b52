//! A child and its process group on Unix.
//!
//! Node and Bun own SIGCHLD, so this never handles it and never waits for any pid but the child's.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use tokio::net::unix::pipe;

use super::groups::GuardedGroup;
use super::guardian::{Guardian, leave_to_reader};
use super::polling::pauses;
use super::table::{self, BY_FORCE, POLITELY};
use super::token::Token;
use super::{Command, Lasting, Stop};

pub struct Pipes {
    pub stdin: Option<pipe::Sender>,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

pub struct Child {
    pid: Pid,
    status: Option<Result<ExitStatus, Errno>>,
    /// Whether the group has ended. Its id may then pass to another group, which must not be signalled.
    gone: bool,
    stop: Stop,
    guarded: Option<GuardedGroup>,
    _guardian: Option<Guardian>,
    /// The reading ends of stdout and stderr, if a job may go on writing to them.
    outputs: Vec<OwnedFd>,
}

impl Child {
    pub fn spawn(
        path: &Path,
        command: &Command,
        token: &Token,
        pipe_stdin: bool,
    ) -> io::Result<(Self, Pipes)> {
        let (their_stdin, stdin): (OwnedFd, _) = if pipe_stdin {
            let (reader, writer) = io::pipe()?;
            (reader.into(), Some(pipe::Sender::from_owned_fd(writer.into())?))
        } else {
            (File::open("/dev/null")?.into(), None)
        };
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let stdout = pipe::Receiver::from_owned_fd(stdout.into())?;
        let stderr = pipe::Receiver::from_owned_fd(stderr.into())?;
        let outputs =
            [stdout.as_fd(), stderr.as_fd()].into_iter().filter(|_| command.lasting == Lasting::Jobs);
        let outputs = outputs.map(|pipe| pipe.try_clone_to_owned()).collect::<io::Result<_>>()?;
        let is_hook = command.stop != Stop::Terminating;
        // Git sends all of a hook's output to stderr.
        let guardian = is_hook.then(|| Guardian::of_pipe(stderr.as_fd()).ok()).flatten();
        let theirs = [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
        let (pid, group) =
            GuardedGroup::start(command.stop, token, || super::posix_spawn::spawn(path, command, theirs))?;
        Ok((
            Self {
                pid,
                status: None,
                gone: false,
                stop: command.stop,
                guarded: Some(group),
                _guardian: guardian,
                outputs,
            },
            Pipes { stdin, stdout, stderr },
        ))
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.try_wait()?.ok()
    }

    /// Waits for the child itself, not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.try_wait() {
                return Ok(status?);
            }
            exited(self.pid).await?;
        }
    }

    fn try_wait(&mut self) -> Option<Result<ExitStatus, Errno>> {
        if self.status.is_none() {
            let reaped = rustix::process::waitpid(Some(self.pid), WaitOptions::NOHANG).transpose();
            self.status =
                reaped.map(|reaped| reaped.map(|(_, status)| ExitStatus::from_raw(status.as_raw())));
        }
        self.status
    }

    /// Whether the child and all its group have ended.
    pub fn is_gone(&mut self) -> bool {
        self.gone = self.gone || (self.try_wait().is_some() && !group_is_alive(self.pid));
        self.guarded.take_if(|_| self.gone);
        self.gone
    }

    /// Lets what is left of the group run on, even after the host.
    pub fn release(&mut self) {
        self.gone = true;
        self.guarded = None;
    }

    /// This is known only for a child that may leave jobs.
    pub fn may_have_unread_output(&self) -> bool {
        self.outputs.iter().any(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    /// Keeps the pipes open for the jobs that were released, which would otherwise die at their next write.
    pub async fn abandon_output(&mut self) {
        let outputs = std::mem::take(&mut self.outputs);
        // Where no shell can be started, the pipes just close.
        let _ = tokio::task::spawn_blocking(move || {
            outputs.iter().try_for_each(|pipe| leave_to_reader(pipe.as_fd()))
        })
        .await;
    }

    pub fn terminate(&mut self) {
        // What a child has left running in the background ignores INT.
        if self.stop == Stop::Terminating || self.try_wait().is_some() {
            return self.signal(POLITELY);
        }
        if self.stop == Stop::InterruptingDescendants {
            let _ = rustix::process::kill_process(self.pid, Signal::KILL);
        }
        self.signal(&[Signal::INT, Signal::CONT]);
    }

    pub fn kill(&mut self) {
        self.signal(BY_FORCE);
    }

    fn signal(&self, signals: &[Signal]) {
        for signal in signals.iter().filter(|_| !self.gone) {
            // The signal fails only if the group has just ended, or has become another user's.
            let _ = rustix::process::kill_process_group(self.pid, *signal);
        }
    }
}

/// Kills the child as a last resort: after a panic, or if the call stopped while the child was being started.
impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        if self.try_wait().is_none() {
            let pid = self.pid;
            let reap = move || retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()));
            let _ = std::thread::Builder::new().name("gitkeel-reap".into()).spawn(reap);
        }
    }
}

/// Resolves once `pid` can be reaped.
async fn exited(pid: Pid) -> io::Result<()> {
    // Older kernels and some sandboxes have no pidfd.
    #[cfg(target_os = "linux")]
    if let Ok(pidfd) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()) {
        use tokio::io::{Interest, unix::AsyncFd};
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as it is owned.
        let pidfd = unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?;
        return pidfd.readable().await.map(drop);
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new()
        .name("gitkeel-wait".into())
        .spawn(move || sender.send(wait_past_stops(pid, WaitIdOptions::EXITED)))?;
    Ok(receiver.await.map_err(io::Error::other)??)
}

/// macOS also reports a child that is only stopped, though it was not asked to, and does so at once each time. Blocks.
fn wait_past_stops(pid: Pid, options: WaitIdOptions) -> Result<(), Errno> {
    for pause in pauses() {
        let status =
            retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options | WaitIdOptions::NOWAIT))?;
        if status.is_some_and(|status| status.exited() || status.killed() || status.dumped()) {
            break;
        }
        std::thread::sleep(pause);
    }
    Ok(())
}

fn group_is_alive(group: Pid) -> bool {
    if rustix::process::test_kill_process_group(group).is_err() {
        return false;
    }
    // Zombies answer that test too, and in a container with no init nobody ever reaps them.
    let is_member = |pid: &i32| {
        // SAFETY: `getpgid` takes a number and touches no memory.
        unsafe { libc::getpgid(*pid) == group.as_raw_pid() }
    };
    let members: Vec<_> = table::pids().unwrap_or_default().into_iter().filter(is_member).collect();
    members.is_empty() || members.into_iter().any(|pid| table::inspect(pid).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asking for stops too makes any system answer as macOS does.
    #[test]
    fn a_stopped_child_does_not_count_as_exited() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let pid = Pid::from_child(&child);
        let with_stops = WaitIdOptions::EXITED | WaitIdOptions::STOPPED;
        let status = |options| rustix::process::waitid(WaitId::Pid(pid), options | WaitIdOptions::NOWAIT);
        rustix::process::kill_process(pid, Signal::STOP).unwrap();
        assert!(status(with_stops).unwrap().unwrap().stopped());
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                wait_past_stops(pid, with_stops).unwrap();
                status(with_stops).unwrap().unwrap().killed()
            });
            // Starting a program gives a waiter that ends too early the time to do so.
            assert!(std::process::Command::new("true").status().unwrap().success());
            rustix::process::kill_process(pid, Signal::KILL).unwrap();
            assert!(waiter.join().unwrap());
        });
        child.wait().unwrap();
    }
}
