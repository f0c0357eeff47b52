//! Starts a child in a new session where `posix_spawn` cannot: on glibc 2.28, and on macOS with very many files open.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::process::Pid;

use super::Command;
use crate::text::Text;

/// The caller waits for the child.
pub fn spawn(path: &Path, command: &Command, streams: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
    let [stdin, stdout, stderr] = streams.map(|descriptor| descriptor.try_clone_to_owned());
    let mut child = std::process::Command::new(path);
    child
        .arg0(command.program.to_os_string())
        .args(command.args.iter().map(Text::to_os_string))
        .current_dir(&command.cwd)
        .env_clear()
        .envs(command.env.iter().map(|(name, value)| (name.to_os_string(), value.to_os_string())))
        .stdin(stdin?)
        .stdout(stdout?)
        .stderr(stderr?);
    // SAFETY: `start_afresh` makes only calls that are safe between fork and exec.
    unsafe { child.pre_exec(start_afresh) };
    Ok(Pid::from_child(&child.spawn()?))
}

/// Leaves the host's session, and undoes what the host has done to signals.
fn start_afresh() -> io::Result<()> {
    const STANDARD_SIGNALS: std::ops::Range<libc::c_int> = 1..32;
    rustix::process::setsid()?;
    let mut none = MaybeUninit::uninit();
    // SAFETY: the set is initialized before it is read. Only KILL and STOP fail to be reset, and they need not be.
    unsafe {
        for signal in STANDARD_SIGNALS {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
    Ok(())
}
