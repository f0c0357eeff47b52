//! Chooses the processes that `reap` ends, and ends them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use super::report::{Ended, ReapOutcome, Reaped, SpareReason, Spared};
use super::request::ReapRequest;
use crate::call::Call;
use crate::error::Result;
use crate::process::polling::pauses;
use crate::process::table::{self, BY_FORCE, Identity, POLITELY, Process};
use crate::process::tree::{KILL_WAIT, io_error};
use crate::redact::redact;
use crate::text::Text;

/// A process can start another as it ends. Something that restarts them for ever is not chased.
const MAX_ROUNDS: usize = 3;

#[derive(Default)]
struct ReapPlan {
    doomed: BTreeMap<Identity, Text>,
    spared: BTreeMap<i32, SpareReason>,
}

pub async fn end_all(request: ReapRequest, call: &Call) -> Result<Reaped> {
    if request.dirs.is_empty() {
        return Ok(Reaped::default());
    }
    let request = Arc::new(request);
    let mut ended = BTreeMap::new();
    let mut spared = BTreeMap::new();
    let grace_ends = Instant::now() + request.grace;
    for _ in 0..MAX_ROUNDS {
        let planned = request.clone();
        let mut plan = call.blocking(move || ReapPlan::make(&planned)).await??;
        spared.append(&mut plan.spared);
        plan.doomed.retain(|identity, _| !ended.contains_key(identity));
        let mut stubborn = Vec::new();
        let mut survivors = Vec::new();
        if !request.dry_run {
            let grace = grace_ends.saturating_duration_since(Instant::now());
            stubborn = signal_and_wait(plan.doomed.keys().copied().collect(), POLITELY, grace, call).await?;
            survivors = signal_and_wait(stubborn.clone(), BY_FORCE, KILL_WAIT, call).await?;
        }
        let is_last = request.dry_run || plan.doomed.is_empty();
        for (identity, command) in plan.doomed {
            let how = match (survivors.binary_search(&identity), stubborn.binary_search(&identity)) {
                _ if request.dry_run => ReapOutcome::Planned,
                (Ok(_), _) => ReapOutcome::Survived,
                (_, Ok(_)) => ReapOutcome::Killed,
                _ => ReapOutcome::Terminated,
            };
            ended.insert(identity, Ended { pid: identity.pid, command, how });
        }
        if is_last {
            break;
        }
    }
    // One that was too young in an early round may not have been in a later one.
    spared.retain(|pid, _| ended.keys().all(|identity| identity.pid != *pid));
    Ok(Reaped {
        ended: ended.into_values().collect(),
        spared: spared.into_iter().map(|(pid, reason)| Spared { pid, reason }).collect(),
    })
}

/// Returns those that are still alive after `patience`, in the same order.
async fn signal_and_wait(
    targets: Vec<Identity>,
    signals: &'static [Signal],
    patience: Duration,
    call: &Call,
) -> Result<Vec<Identity>> {
    let deadline = Instant::now() + patience;
    let mut alive = call
        .blocking(move || targets.into_iter().inspect(|target| target.signal(signals)).collect::<Vec<_>>())
        .await?;
    for pause in pauses() {
        if alive.is_empty() {
            break;
        }
        call.wait(tokio::time::sleep(pause)).await?;
        alive = call.blocking(move || alive.into_iter().filter(|target| target.is_alive()).collect()).await?;
        if Instant::now() >= deadline {
            break;
        }
    }
    Ok(alive)
}

impl ReapPlan {
    fn make(request: &ReapRequest) -> Result<Self> {
        let pids = table::pids().map_err(|cause| io_error("list the system's processes", &cause))?;
        let processes: Vec<_> = pids.into_iter().filter_map(table::inspect).collect();
        let parents: HashMap<_, _> =
            processes.iter().map(|process| (process.identity.pid, process.parent)).collect();
        let itself = std::process::id().cast_signed();
        let line_of =
            |pid| std::iter::successors(Some(pid), |pid| parents.get(pid).copied()).take(parents.len() + 1);
        let ancestors: HashSet<_> = line_of(itself).collect();
        // A terminal closes with the process that made it, such as tmux or an editor, and that ends all who use it.
        let users = processes.iter().filter(|process| process.terminal.is_some());
        let with_terminal: HashSet<_> = users.flat_map(|user| line_of(user.identity.pid)).collect();
        #[cfg(target_os = "linux")]
        let holds_terminal = |pid| {
            table::terminals_held_by(pid)
                .into_iter()
                .any(|held| processes.iter().any(|user| user.terminal == Some(held)))
        };
        #[cfg(not(target_os = "linux"))]
        let holds_terminal = |_| false;
        let reason_to_spare = |process: &Process| match process.identity.pid {
            pid if pid == itself => Some(SpareReason::Itself),
            pid if pid <= 1 || ancestors.contains(&pid) => Some(SpareReason::Ancestor),
            pid if with_terminal.contains(&pid) || holds_terminal(pid) => Some(SpareReason::Terminal),
            _ if !process.is_ours => Some(SpareReason::OtherUser),
            _ => (process.age < request.min_age).then_some(SpareReason::Young),
        };

        let is_wanted = |path: &Path| request.dirs.iter().any(|dir| path.starts_with(dir));
        let matches = processes
            .iter()
            .filter(|process| table::working_directory(process.identity.pid, is_wanted).is_some())
            .collect();
        let mut plan = Self::default();
        // What the user's shell or this host has started elsewhere is not a leak.
        for process in
            table::with_descendants(&processes, matches, |process| reason_to_spare(process).is_none())
        {
            match reason_to_spare(process) {
                Some(reason) => drop(plan.spared.insert(process.identity.pid, reason)),
                None => drop(
                    plan.doomed
                        .insert(process.identity, redact(&table::command(process.identity.pid)).into()),
                ),
            }
        }
        Ok(plan)
    }
}
