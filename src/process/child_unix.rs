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

use super::Command;

pub struct Pipes {
    pub stdin: Option<pipe::Sender>,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

pub struct Child {
    pid: Pid,
    status: Option<Result<ExitStatus, Errno>>,
    /// From then on the group's id may be someone else's.
    gone: bool,
}

impl Child {
    pub fn spawn(path: &Path, command: &Command, pipe_stdin: bool) -> io::Result<(Self, Pipes)> {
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
        let theirs = [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
        let pid = super::spawn_unix::spawn(path, command, theirs)?;
        Ok((Self { pid, status: None, gone: false }, Pipes { stdin, stdout, stderr }))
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
        self.gone
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        // A stopped process handles nothing until it is continued.
        self.signal(Signal::CONT);
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        if !self.gone {
            // It fails if the group has just ended, or has become another user's.
            let _ = rustix::process::kill_process_group(self.pid, signal);
        }
    }
}

/// The last resort, after a panic or a call that stopped while the child was being started.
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
    std::thread::Builder::new().name("gitkeel-wait".into()).spawn(move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        sender.send(retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options)).map(drop))
    })?;
    Ok(receiver.await.map_err(io::Error::other)??)
}

fn group_is_alive(group: Pid) -> bool {
    if rustix::process::test_kill_process_group(group).is_err() {
        return false;
    }
    // Zombies answer that test too, and in a container with no init nobody ever reaps them.
    #[cfg(target_os = "linux")]
    if let Ok(processes) = procfs::process::all_processes() {
        let stats = processes.filter_map(|process| process.and_then(|process| process.stat()).ok());
        let mut members = stats.filter(|stat| stat.pgrp == group.as_raw_pid()).peekable();
        return members.peek().is_none() || members.any(|stat| stat.state != 'Z' || stat.num_threads > 1);
    }
    true
}
