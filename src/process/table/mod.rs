//! The system's processes, read from the kernel with no `ps` or `lsof`. Everything here blocks.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::{Pid, Signal};
pub use system::{command, inspect, pids, working_directory};
#[cfg(target_os = "linux")]
pub use system::{descriptors, has_mapped_under, terminals_held_by, variable, watched_inodes};

/// A pid can be given to another process; with its start time it names one process for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub pid: i32,
    pub started: u64,
}

/// A process that is alive. Zombies count as dead.
#[derive(Clone, Debug)]
pub struct Process {
    pub identity: Identity,
    pub parent: i32,
    #[cfg(target_os = "linux")]
    pub group: i32,
    #[cfg(target_os = "linux")]
    pub session: i32,
    /// The device of its controlling terminal.
    pub terminal: Option<u32>,
    /// Whether its real and effective users are both this process's.
    pub is_ours: bool,
    pub age: Duration,
}

impl Identity {
    pub fn is_alive(self) -> bool {
        inspect(self.pid).is_some_and(|process| process.identity == self)
    }

    #[cfg(target_os = "linux")]
    pub fn may_be_signalled(self) -> bool {
        Pid::from_raw(self.pid).is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    }

    /// Does nothing if the pid is now another process's. Failure shows as the process living on.
    pub fn signal(self, signals: &[Signal]) {
        let Some(pid) = Pid::from_raw(self.pid).filter(|pid| !pid.is_init()) else { return };
        // Opened before the check, a pidfd leaves no gap between checking and signalling.
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()) {
            for signal in signals.iter().filter(|_| self.is_alive()) {
                let _ = rustix::process::pidfd_send_signal(&pidfd, *signal);
            }
            return;
        }
        for signal in signals.iter().filter(|_| self.is_alive()) {
            let _ = rustix::process::kill_process(pid, *signal);
        }
    }
}

/// A stopped process handles nothing until it is continued.
pub const POLITELY: &[Signal] = &[Signal::TERM, Signal::CONT];
pub const BY_FORCE: &[Signal] = &[Signal::KILL];

/// `roots` and their descendants among `processes`. The children of one that `is_followed` rejects are left out.
pub fn with_descendants<'a>(
    processes: &'a [Process],
    mut roots: Vec<&'a Process>,
    is_followed: impl Fn(&Process) -> bool,
) -> Vec<&'a Process> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in processes {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    while let Some(process) = roots.pop() {
        if seen.insert(process.identity) {
            found.push(process);
            // A child older than its parent had another parent with that pid.
            let own = children
                .get(&process.identity.pid)
                .into_iter()
                .flatten()
                .filter(|child| child.identity.started >= process.identity.started);
            roots.extend(own.filter(|_| is_followed(process)));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_for_an_earlier_holder_of_the_pid_is_not_sent() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let identity = inspect(child.id().cast_signed()).unwrap().identity;
        Identity { started: identity.started - 1, ..identity }.signal(BY_FORCE);
        identity.signal(POLITELY);
        let ended_by = std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap());
        assert_eq!(ended_by, Some(libc::SIGTERM));
        assert!(!identity.is_alive());
    }
}
