//! The descendants of a child that have left its process group, on Linux.
//!
//! The host may not become a subreaper, so an orphan keeps no link to us. A process is a descendant if it is
//! in the child's session, has the child's token in its environment, writes to the child's pipes, or
//! descends from one that does, as its child or by being in a session that it leads.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use procfs::FromRead;

use super::child::Pipes;
use super::table::{self, BY_FORCE, Identity, POLITELY, Process};
use super::token::Token;
use crate::call::lock;

/// A rate of starting processes that no machine reaches, which tells how soon pids can have wrapped around.
const MAX_PIDS_PER_MS: u128 = 300;
/// Up to this many pids are tried one by one, which beats listing /proc.
const MAX_TRIED: i32 = 512;
/// A process can hand over to a child while it is being looked for. This bounds the chase.
const MAX_CHASES: usize = 8;
/// The limit on one search, since reading another process's environment can hang. A busy machine must stay within it.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a child may have run before its start was noted.
const START_SLACK: Duration = Duration::from_secs(1);

/// The sessions of the children now running. What is in one cannot descend from another.
static SESSIONS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
static PID_LIMIT: LazyLock<u128> = LazyLock::new(|| read_number("/proc/sys/kernel/pid_max").unwrap_or(0));

pub struct Strays {
    family: Arc<Family>,
    /// Each stray, and whether it has had its TERM. Once found, a stray stays known though it loses its parent.
    known: Vec<(Identity, bool)>,
    /// The sessions that a stray has led, for as long as they have members.
    sessions: BTreeSet<i32>,
}

struct Family {
    leader: i32,
    token: Token,
    /// The child's stdout and stderr, as the links in /proc name them.
    pipes: [Option<PathBuf>; 2],
    born: Instant,
}

impl Strays {
    pub fn new(token: Token, leader: u32, pipes: &Pipes) -> Self {
        let name = |pipe: BorrowedFd<'_>| {
            rustix::fs::fstat(pipe).ok().map(|stat| format!("pipe:[{}]", stat.st_ino).into())
        };
        let leader = leader.cast_signed();
        let pipes = [name(pipes.stdout.as_fd()), name(pipes.stderr.as_fd())];
        lock(&SESSIONS).insert(leader);
        let family = Arc::new(Family { leader, token, pipes, born: Instant::now() });
        Self { family, known: Vec::new(), sessions: BTreeSet::new() }
    }

    /// Looks for new strays, and says whether any stray is alive.
    pub async fn refresh(&mut self) -> bool {
        // Most children start no other process, and one small read proves that.
        if self.known.is_empty() && self.family.is_surely_alone() {
            return false;
        }
        let family = self.family.clone();
        let known = self.known.iter().map(|(identity, _)| *identity).collect::<Vec<_>>();
        let sessions = self.sessions.clone();
        let search = tokio::task::spawn_blocking(move || family.search(&known, &sessions));
        if let Ok(Ok(found)) = tokio::time::timeout(SEARCH_TIMEOUT, search).await {
            let was_asked: BTreeSet<_> =
                self.known.iter().filter(|(_, asked)| *asked).map(|(identity, _)| *identity).collect();
            self.known =
                found.iter().map(|stray| (stray.identity, was_asked.contains(&stray.identity))).collect();
            let is_strays = |stray: &&Process| {
                stray.session == stray.identity.pid || self.sessions.contains(&stray.session)
            };
            self.sessions = found.iter().filter(is_strays).map(|stray| stray.session).collect();
        }
        !self.known.is_empty()
    }

    /// Each gets one TERM only: many programs take a second to mean "skip the clean-up".
    pub fn terminate(&mut self) {
        for (identity, asked) in &mut self.known {
            if !std::mem::replace(asked, true) {
                identity.signal(POLITELY);
            }
        }
    }

    pub fn kill(&mut self) {
        for (identity, _) in &self.known {
            identity.signal(BY_FORCE);
        }
    }
}

impl Drop for Strays {
    fn drop(&mut self) {
        lock(&SESSIONS).remove(&self.family.leader);
    }
}

impl Family {
    /// Pids are given out in order, so until they can have wrapped around, descendants are above the leader.
    fn newest_pid(&self) -> Option<i32> {
        let may_have_wrapped = (self.born.elapsed().as_millis() + 1) * MAX_PIDS_PER_MS >= *PID_LIMIT;
        last_pid().filter(|last| !may_have_wrapped && (self.leader..self.leader + MAX_TRIED).contains(last))
    }

    fn is_surely_alone(&self) -> bool {
        self.newest_pid().is_some_and(|newest| {
            // A stray may have forked and ended while the others were tried.
            self.candidates(self.leader + 1..=newest).is_empty()
                && (newest == self.leader || last_pid() == Some(newest))
        })
    }

    /// Leaves out, without reading /proc, those in sessions that no descendant can be in.
    fn candidates(&self, pids: impl IntoIterator<Item = i32>) -> Vec<(i32, i32)> {
        let hosts = session_of(0);
        let others = lock(&SESSIONS).clone();
        let with_session = pids.into_iter().filter_map(|pid| Some((pid, session_of(pid)?)));
        with_session
            .filter(|(_, session)| {
                *session == self.leader || (Some(*session) != hosts && !others.contains(session))
            })
            .collect()
    }

    fn search(&self, known: &[Identity], sessions: &BTreeSet<i32>) -> Vec<Process> {
        let mut newest = last_pid();
        let mut pids = match self.newest_pid() {
            Some(newest) => (self.leader..=newest).collect(),
            None => table::pids().unwrap_or_default(),
        };
        let mut processes = Vec::new();
        let mut marked = BTreeSet::new();
        for _ in 0..MAX_CHASES {
            for (pid, session) in self.candidates(pids) {
                let Some(process) =
                    table::inspect(pid).filter(|process| process.age <= self.born.elapsed() + START_SLACK)
                else {
                    continue;
                };
                if session == self.leader
                    || sessions.contains(&session)
                    || known.contains(&process.identity)
                    || self.has_token(pid)
                    || self.writes_to_pipes(pid)
                {
                    marked.insert(process.identity);
                }
                processes.push(process);
            }
            let Some((before, now)) = newest.zip(last_pid()).filter(|(before, now)| now > before) else {
                break;
            };
            (pids, newest) = ((before + 1..=now).collect(), Some(now));
        }
        let roots = processes.iter().filter(|process| marked.contains(&process.identity)).collect();
        let is_stray =
            |process: &&Process| process.group != self.leader && process.identity.may_be_signalled();
        table::with_descendants(&processes, roots, |_| true).into_iter().filter(is_stray).cloned().collect()
    }

    fn has_token(&self, pid: i32) -> bool {
        // During an exec the environment reads as empty or cut short, which is just when a new daemon is looked for.
        for _ in 0..100 {
            let Ok(stat) = procfs::process::Stat::from_file(format!("/proc/{pid}/stat")) else { break };
            // Only root may read that of a process which is exiting, and which holds its files until it is a zombie.
            let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            let size = stat.env_end.zip(stat.env_start).map(|(end, start)| end.saturating_sub(start));
            let is_whole = stat.startcode != 0 && size.is_none_or(|size| size == environment.len() as u64);
            let found = environment.contains_str(&self.token.0);
            if found || is_whole || stat.state == 'Z' {
                return found;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        false
    }

    /// Other descriptors do not count: between its fork and its exec, any child of the host holds the pipes.
    fn writes_to_pipes(&self, pid: i32) -> bool {
        [1, 2]
            .into_iter()
            .filter_map(|fd| std::fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok())
            .any(|target| self.pipes.contains(&Some(target)))
    }
}

/// `None` also for a session outside this pid namespace. A `pid` of 0 is this process.
fn session_of(pid: i32) -> Option<i32> {
    // SAFETY: `getsid` takes a number and touches no memory.
    Some(unsafe { libc::getsid(pid) }).filter(|session| *session > 0)
}

fn last_pid() -> Option<i32> {
    read_number("/proc/sys/kernel/ns_last_pid")
}

fn read_number<T: std::str::FromStr>(file: &str) -> Option<T> {
    std::fs::read_to_string(file).ok()?.trim().parse().ok()
}
