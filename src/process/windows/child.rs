//! A child and its job object on Windows.

use std::io;
use std::os::windows::io::RawHandle;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::handle::ProcessHandle;
use super::job_object::JobObject;
use crate::process::token::Token;
use crate::process::{Command, Lasting, command_line};
use crate::text::Text;

/// How long a process has to act on the first request to end, before it gets the second.
const INSIST_AFTER: Duration = Duration::from_secs(1);

// The standard library does not give the first thread's handle, which the documented call needs.
#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtResumeProcess(process: RawHandle) -> i32;
}

pub struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

pub struct Child {
    process: tokio::process::Child,
    pid: u32,
    job: JobObject,
    may_leave_daemons: bool,
    is_released: bool,
    insist_at: Option<Instant>,
}

/// The living processes of a job, but for the console's own.
#[derive(Default)]
struct Members {
    to_end: Vec<ProcessHandle>,
    has_daemons: bool,
}

impl Child {
    pub fn spawn(path: &Path, command: &Command, _: &Token, pipe_stdin: bool) -> io::Result<(Self, Pipes)> {
        let job = JobObject::new()?;
        let mut process = tokio::process::Command::new(path)
            .args(command.args.iter().map(Text::to_os_string))
            .current_dir(&command.cwd)
            .env_clear()
            .envs(command.env.iter().map(|(name, value)| (name.to_os_string(), value.to_os_string())))
            .stdin(if pipe_stdin { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // It is suspended until it is in the job, so that it can start nothing outside.
            .creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED)
            .kill_on_drop(true)
            .spawn()?;
        let (handle, pid) = process.raw_handle().zip(process.id()).expect("it has not been waited for");
        // SAFETY: `process` keeps the handle open.
        let status = unsafe { job.add(handle).map(|()| NtResumeProcess(handle)) }?;
        if status < 0 {
            return Err(io::Error::other(format!("it could not be resumed (status {status:#x})")));
        }
        let pipes = Pipes {
            stdin: process.stdin.take(),
            stdout: process.stdout.take().expect("stdout was piped"),
            stderr: process.stderr.take().expect("stderr was piped"),
        };
        let may_leave_daemons = command.lasting != Lasting::Nothing;
        Ok((Self { process, pid, job, may_leave_daemons, is_released: false, insist_at: None }, pipes))
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok()?
    }

    /// Waits for the child itself, not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    /// Whether the child and all its job have ended, but for git's daemons.
    pub fn is_gone(&mut self) -> bool {
        if self.insist_at.take_if(|due| Instant::now() >= *due).is_some() {
            self.ask_all(ProcessHandle::insist);
        }
        self.status().is_some() && self.members().to_end.is_empty()
    }

    /// Lets what is left of the job run on, even after the host.
    pub fn release(&mut self) {
        self.is_released = self.job.release().is_ok();
    }

    #[expect(
        clippy::unused_self,
        reason = "Windows does not say how much of a pipe's content is still on its way"
    )]
    pub fn may_have_unread_output(&self) -> bool {
        true
    }

    #[expect(clippy::unused_async, reason = "Windows has no signal that ends a writer to a closed pipe")]
    pub async fn abandon_output(&mut self) {}

    pub fn terminate(&mut self) {
        self.ask_all(ProcessHandle::interrupt);
        self.insist_at = Some(Instant::now() + INSIST_AFTER);
    }

    pub fn kill(&mut self) {
        let members = self.members();
        if members.has_daemons {
            members.to_end.iter().for_each(ProcessHandle::kill);
        } else {
            self.job.kill();
        }
    }

    fn ask_all(&self, ask: fn(&ProcessHandle) -> io::Result<()>) {
        for process in self.members().to_end {
            // A process that cannot be asked has nothing to gain from the grace.
            ask(&process).unwrap_or_else(|_| process.kill());
        }
    }

    fn members(&self) -> Members {
        let mut members = Members::default();
        for (pid, process) in self.job.processes().unwrap_or_default() {
            let is_daemon = || process.command().is_some_and(|command| command_line::is_daemon(&command));
            // Windows starts a console host beside each program, and it ends after the last that uses it.
            if pid != self.pid && process.is_named("conhost") {
                continue;
            }
            if pid != self.pid && self.may_leave_daemons && is_daemon() {
                members.has_daemons = true;
            } else {
                members.to_end.push(process);
            }
        }
        members
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.is_released {
            return;
        }
        let members = self.members();
        if members.has_daemons {
            members.to_end.iter().for_each(ProcessHandle::kill);
            // If this fails the daemons end with the job, and git starts them again.
            let _ = self.job.release();
        }
    }
}
