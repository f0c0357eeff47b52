//! A small shell process that acts if the host dies. Each script first reads its input, which ends only then.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};

use super::{Command, Env, Lasting, Stop};
use crate::text::Text;

/// A tool that ends the host's whole tree must not end a guardian before it has done its work.
const UNDISTURBED: &str = "trap '' HUP INT TERM; ";
/// The lock is removed only if its first word is still the one given.
const REMOVE_LOCK: &str =
    r#"read -r _; read -r word _ < "$1" && [ "$word" = "$2" ] && command -p rm -f -- "$1""#;
/// The pipe does not block, so `cat` fails whenever it is empty.
const DRAIN: &str = "read -r _; until command -p cat <&1 >/dev/null; do command -p sleep 1 || exit; done";
const DRAIN_IN_BACKGROUND: &str = "command -p cat <&1 >/dev/null &";

/// It ends, and does nothing, when it is dropped.
pub struct Guardian {
    pid: Pid,
    input: PipeWriter,
}

impl Guardian {
    /// Removes a lock file. It keeps `held` open, and with it the system's lock on that file, until it has done so.
    pub fn of_lock(lock: &Path, first_word: &str, held: &File) -> io::Result<Self> {
        Self::start(REMOVE_LOCK, &[lock.into(), first_word.into()], Some(held.as_fd()))
    }

    /// Reads a pipe to its end, so that writing to it does not kill a hook that has files to put back.
    pub(super) fn of_pipe(reading_end: BorrowedFd<'_>) -> io::Result<Self> {
        Self::start(DRAIN, &[], Some(reading_end))
    }

    /// The script gets `kept` as its stdout.
    pub(super) fn start(script: &str, args: &[Text], kept: Option<BorrowedFd<'_>>) -> io::Result<Self> {
        let (reader, input) = io::pipe()?;
        rustix::io::ioctl_fionbio(&input, true)?;
        Ok(Self { pid: shell(&[UNDISTURBED, script].concat(), args, reader.as_fd(), kept)?, input })
    }

    /// Fails, and never waits, if the guardian has ended or has stopped reading.
    pub(super) fn tell(&self, line: &str) -> io::Result<()> {
        (&self.input).write_all(line.as_bytes())
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // This fails only if it has ended already.
        let _ = rustix::process::kill_process(self.pid, Signal::KILL);
        wait_for(self.pid);
    }
}

/// Leaves a pipe to a reader that lasts as long as its writers do, so that a background job can write to it after the
/// host has gone. Blocks.
pub(super) fn leave_to_reader(reading_end: BorrowedFd<'_>) -> io::Result<()> {
    rustix::io::ioctl_fionbio(reading_end, false)?;
    shell(DRAIN_IN_BACKGROUND, &[], reading_end, Some(reading_end)).map(wait_for)
}

/// In a session of its own, the shell is out of reach of the Ctrl-C that ends the host.
fn shell(
    script: &str,
    args: &[Text],
    stdin: BorrowedFd<'_>,
    stdout: Option<BorrowedFd<'_>>,
) -> io::Result<Pid> {
    let args =
        ["-c", script, "gitkeel-guardian"].map(Text::from).into_iter().chain(args.iter().cloned()).collect();
    let command = Command {
        program: "sh".into(),
        args,
        cwd: "/".into(),
        env: Env::default(),
        lasting: Lasting::Nothing,
        stop: Stop::Terminating,
    };
    let null = File::options().write(true).open("/dev/null")?;
    super::posix_spawn::spawn(
        Path::new("/bin/sh"),
        &command,
        [stdin, stdout.unwrap_or(null.as_fd()), null.as_fd()],
    )
}

fn wait_for(pid: Pid) {
    let _ = retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()));
}
