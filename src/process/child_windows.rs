//! A child and its job object on Windows.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::Command;
use crate::text::Text;

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

pub struct Child(Box<dyn ChildWrapper>);

impl Child {
    pub fn spawn(path: &Path, command: &Command, pipe_stdin: bool) -> io::Result<(Self, Pipes)> {
        let mut wrapped = CommandWrap::with_new(path, |inner| {
            inner
                .args(command.args.iter().map(Text::to_os_string))
                .current_dir(&command.cwd)
                .env_clear()
                .envs(command.env.iter().map(|(name, value)| (name.to_os_string(), value.to_os_string())))
                .stdin(if pipe_stdin { Stdio::piped() } else { Stdio::null() })
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
        });
        // Given as a wrapper, because the job's wrapper overwrites flags set on the command.
        let mut child =
            wrapped.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        let pipes = Pipes {
            stdin: child.stdin().take(),
            stdout: child.stdout().take().expect("stdout was piped"),
            stderr: child.stderr().take().expect("stderr was piped"),
        };
        Ok((Self(child), pipes))
    }

    pub fn pid(&self) -> u32 {
        self.0.id().unwrap_or_default()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.inner_mut().try_wait().ok()?
    }

    /// Waits for the child itself. The job's own `wait` would wait for leaked descendants too.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    /// Whether the child and all its job have ended.
    pub fn is_gone(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Windows has no polite signal for a process without a console.
    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        // It fails if the job has just ended.
        let _ = self.0.start_kill();
    }
}
