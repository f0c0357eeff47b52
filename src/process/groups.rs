//! Has one guardian end the process groups of all running children if the host dies, by a signal or a crash.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Pid;

use super::Stop;
use super::guardian::Guardian;
use super::token::Token;
use crate::call::lock;

/// A line "t", "i" or "d" and a group's id asks for one of the three kinds of `Stop`, and "-" takes that back. The
/// signals and the graces are those of `Child::terminate`, and a group that has ended is never signalled again.
/// A child that is only just starting has its token for an id, and is looked for once its program has been loaded.
const END_GROUPS: &str = r#"all=' '
while read -r how id; do
  if [ "$how" = - ]; then all="${all%% ?$id *} ${all#* ?$id }"; else all="$all$how$id "; fi
done
asked=$all all=' '
for one in $asked; do
  case $one in *.*) ;; *) all="$all$one "; continue;; esac
  command -p sleep 0.1
  for file in $(command -p grep -lsF -- "${one#?}" /proc/[0-9]*/environ); do
    id=${file#/proc/} && id=${id%/*}
    kill -s 0 -- "-$id" && all="$all${one%"${one#?}"}$id "
  done
done
for one in $all; do
  case $one in d*) kill -s KILL "${one#?}";; esac
  case $one in t*) kill -s TERM -- "-${one#?}";; *) kill -s INT -- "-${one#?}";; esac
  kill -s CONT -- "-${one#?}"
done
tenths=0
while [ -n "${all# }" ]; do
  alive=' '
  for one in $all; do
    case $tenths$one in 30t*|80[id]*) kill -s KILL -- "-${one#?}"; continue;; esac
    kill -s 0 -- "-${one#?}" && alive="$alive$one "
  done
  all=$alive tenths=$((tenths + 1))
  [ "$all" = ' ' ] || command -p sleep 0.1
done"#;

/// How long the guardian waits for the next child. An idle host has no process of gitkeel's.
const IDLE_TIME: Duration = Duration::from_secs(1);

static GUARDED: Mutex<Guarded> =
    Mutex::new(Guarded { guardian: None, groups: BTreeMap::new(), is_timed: false });

struct Guarded {
    guardian: Option<Guardian>,
    /// Each group by its id, or by its token until it has one.
    groups: BTreeMap<String, Stop>,
    /// Whether a timer is about to dismiss the guardian, if it is idle then.
    is_timed: bool,
}

/// The group is guarded until this is dropped.
pub struct GuardedGroup(String);

fn request(group: &str, stop: Stop) -> String {
    let how = match stop {
        Stop::Terminating => 't',
        Stop::Interrupting => 'i',
        Stop::InterruptingDescendants => 'd',
    };
    format!("{how} {group}\n")
}

impl Guarded {
    /// A guardian that is missing or does not listen is replaced. Where no shell can be started, there is none.
    fn tell(&mut self, line: &str) {
        if self.guardian.as_ref().is_some_and(|guardian| guardian.tell(line).is_ok()) {
            return;
        }
        self.guardian = None;
        let all: String = self.groups.iter().map(|(group, stop)| request(group, *stop)).collect();
        self.guardian = Guardian::start(END_GROUPS, &[], None).ok().filter(|new| new.tell(&all).is_ok());
    }
}

impl GuardedGroup {
    /// Has `spawn` start a group's leader. The guardian hears of its `token` first, because a child can run for long
    /// before this thread does again.
    pub fn start(
        stop: Stop,
        token: &Token,
        spawn: impl FnOnce() -> io::Result<Pid>,
    ) -> io::Result<(Pid, Self)> {
        let _starting = Self::guard(token.0.clone(), stop);
        let leader = spawn()?;
        Ok((leader, Self::guard(leader.as_raw_pid().to_string(), stop)))
    }

    fn guard(group: String, stop: Stop) -> Self {
        let mut guarded = lock(&GUARDED);
        guarded.groups.insert(group.clone(), stop);
        guarded.tell(&request(&group, stop));
        Self(group)
    }
}

impl Drop for GuardedGroup {
    fn drop(&mut self) {
        let mut guarded = lock(&GUARDED);
        if guarded.groups.remove(&self.0).is_some() {
            guarded.tell(&format!("- {}\n", self.0));
        }
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && guarded.groups.is_empty()
            && !guarded.is_timed
        {
            guarded.is_timed = true;
            runtime.spawn(async {
                tokio::time::sleep(IDLE_TIME).await;
                lock(&GUARDED).is_timed = false;
                dismiss_idle_guardian();
            });
        }
    }
}

/// A host that exits calls this too, since in a container with no init nobody would reap the guardian afterwards.
pub fn dismiss_idle_guardian() {
    let mut guarded = lock(&GUARDED);
    if guarded.groups.is_empty() {
        guarded.guardian = None;
    }
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    use std::process::{Command, Stdio};

    use super::*;
    use crate::process::Env;
    use crate::process::token::VARIABLE;

    #[test]
    fn a_child_whose_pid_the_guardian_never_heard_is_found_by_its_token() {
        let Token(token) = Token::add_to(&mut Env::default());
        let mut child =
            Command::new("sleep").arg("30").env(VARIABLE, &token).process_group(0).spawn().unwrap();
        let mut guardian = Command::new("sh")
            .args(["-c", END_GROUPS])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        guardian.stdin.take().unwrap().write_all(request(&token, Stop::Terminating).as_bytes()).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        guardian.wait().unwrap();
    }
}
