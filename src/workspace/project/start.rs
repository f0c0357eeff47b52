//! `project.startTask()`: starts a task, or finds it again after a close or a crash.

use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::base::{self, BaseTip};
use super::folder::{self, Project};
use super::record::{self, LoadedRecord, TaskRecord};
use super::{branch, names};
use crate::call::Call;
use crate::disk::FileLock;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, RefChange};
use crate::outcome::{EarlyExit, Outcome, StepResult, into_result};
use crate::text::Text;
use crate::workspace::removal::{remove, trash};
use crate::workspace::task::call::{HeldTask, Hold, TaskCall};
use crate::workspace::task::context::TaskContext;
use crate::workspace::task::stale_locks::{self, LockSuspicion};
use crate::workspace::task::{recover, sync};
use crate::workspace::worktree::{copy, lifecycle, set_up};
use crate::write::ref_change;

#[derive(Deserialize)]
pub struct StartOptions {
    pub id: String,
    title: Option<Text>,
    base: Option<BranchName>,
    branch: Option<BranchName>,
    copy: Option<Vec<Text>>,
    submodules: Option<bool>,
}

impl StartOptions {
    fn check(&self) -> Result<()> {
        names::check_id(&self.id)?;
        for (option, name) in [("base", &self.base), ("branch", &self.branch)] {
            name.as_ref().map_or(Ok(()), |name| names::check_branch(option, name))?;
        }
        match self.copy.iter().flatten().find(|pattern| pattern.contains(&b'\n')) {
            Some(pattern) => Err(Error::invalid(format!("Invalid `copy`: {pattern} is more than one line."))),
            None => Ok(()),
        }
    }
}

#[derive(Serialize)]
pub struct Started {
    resumed: bool,
    sync: Outcome,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Where the task's record has come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RecordOrigin {
    New,
    Saved,
    /// The saved one is damaged, and this one is read from the worktree.
    Rebuilt,
}

/// What a task still lacks, once its base is known.
enum Missing {
    /// The branch exists, and is at `tip`.
    Worktree { tip: CommitId },
    /// The branch is to begin at `start`. `sync` tells the caller whether that is the newest base.
    BranchAndWorktree { start: Option<CommitId>, sync: Outcome },
}

pub async fn start(
    project: &Arc<Project>,
    options: StartOptions,
    call: &Call,
) -> Result<(Arc<Mutex<HeldTask>>, Started)> {
    options.check()?;
    let options = Arc::new(options);
    let (task_lock, key) = lock_task(project, &options.id, call).await?;
    let owner = project.clone();
    let asked = options.clone();
    let (record, origin) = call.on_thread(move |call| load_record(&owner, &asked, key, call)).await?;
    let held = Arc::new(Mutex::new(Some(Hold::new(task_lock, record))));
    let task_call = TaskCall::new(project.clone(), held.clone().lock_owned().await, call);
    let ready = make_ready(&task_call, options, origin).await;
    if ready.is_err() && origin == RecordOrigin::New {
        // The start's own failure is the one to report. Whatever cannot be undone now is resumed by the next start.
        let _ = task_call.unstoppable().run_locked(|task| Ok(undo_start(task)?)).await;
    }
    let (sync, mut warnings) = ready.map_err(EarlyExit::into_error)?;
    if let Some(sync) = sync {
        return Ok((held, Started { resumed: false, sync, warnings }));
    }
    let resume = |task: &mut TaskContext<'_>| {
        recover::recover(task)?;
        task.idle_tip()?;
        lifecycle::point_head_at_branch(task)?;
        sync::sync(task)
    };
    let mut sync = into_result(task_call.run(resume).await)?;
    if let Outcome::Updated { warnings: more, .. } | Outcome::Current { warnings: more } = &mut sync {
        let unsaid: Vec<_> = more.drain(..).filter(|warning| !warnings.contains(warning)).collect();
        warnings.extend(unsaid);
    }
    Ok((held, Started { resumed: true, sync, warnings }))
}

/// Gives the task its branch and its worktree. Returns, for a new branch, whether it starts from the newest base; and
/// warnings.
async fn make_ready(
    task_call: &TaskCall,
    options: Arc<StartOptions>,
    origin: RecordOrigin,
) -> StepResult<(Option<Outcome>, Vec<String>)> {
    let asked = options.clone();
    let mut started = None;
    if let Some(missing) = task_call.run(move |task| find_missing(task, &asked, origin)).await? {
        let asked = options.clone();
        let register = move |task: &mut TaskContext<'_>| {
            let (tip, started) = match missing {
                Missing::BranchAndWorktree { start, sync } => {
                    (create_branch(task, &asked, start)?, Some(sync))
                }
                Missing::Worktree { tip } => (Some(tip), None),
            };
            lifecycle::add_worktree(task, tip.as_ref())?;
            Ok((tip.is_some(), started))
        };
        let has_commit;
        (has_commit, started) = task_call.run_locked(register).await?;
        task_call
            .run(move |task| {
                lifecycle::point_at_start(task).and_then(|()| lifecycle::check_out(task, has_commit))
            })
            .await?;
    }
    let set_up = move |task: &mut TaskContext<'_>| {
        if let Some(wanted) = options.submodules.filter(|wanted| *wanted != task.record.has_submodules) {
            task.record.has_submodules = wanted;
            task.save()?;
        }
        if task.record.needs_set_up {
            return Ok(set_up::set_up(task, options.copy.as_deref())?);
        }
        copy::record_earlier_copies(task, options.copy.as_deref())?;
        Ok(Vec::new())
    };
    Ok((started, task_call.run(set_up).await?))
}

/// Takes the task's lock, and gives it with the task's key.
///
/// It tries a few times, because a killed holder's lock lives on in a child that it was just starting, until that
/// execs.
async fn lock_task(project: &Arc<Project>, id: &str, call: &Call) -> Result<(FileLock, String)> {
    for pause_ms in [0, 5, 20, 75, 200] {
        call.wait(tokio::time::sleep(Duration::from_millis(pause_ms))).await?;
        let lock = folder::lock(&project.dir, call).await?;
        let owner = project.clone();
        let wanted = id.to_owned();
        let try_lock_task = move || {
            let key = owner.key_of(&wanted, &lock)?;
            Ok::<_, Error>(owner.try_lock_task(&key, &lock)?.map(|task_lock| (task_lock, key)))
        };
        if let Some(locked) = call.blocking(try_lock_task).await?? {
            return Ok(locked);
        }
    }
    Err(Error::new(
        Code::Locked,
        format!("Task {id:?} is held by another process or handle. It is free once that closes it or ends."),
    ))
}

fn load_record(
    project: &Project,
    options: &StartOptions,
    key: String,
    call: &Call,
) -> Result<(TaskRecord, RecordOrigin)> {
    let StartOptions { id, base, .. } = options;
    let file = project.record_file(&key);
    let dir = project.task_dir(&key);
    let new = TaskRecord { id: id.clone(), key: key.clone(), ..TaskRecord::default() };
    match record::load::<TaskRecord>(&file)? {
        LoadedRecord::Whole(record) if record.id == *id => {
            Ok((TaskRecord { key, ..record }, RecordOrigin::Saved))
        }
        LoadedRecord::Whole(TaskRecord { id: other, .. }) => Err(Error::invalid(format!(
            "Invalid `id`: {id:?} names the folder of the task {other:?}. Use another."
        ))),
        LoadedRecord::Absent if dir.exists() => {
            let dir = Text::from(dir.as_path());
            Err(Error::invalid(format!("{dir} exists, but is no task's. Move it away, or use another id."))
                .at(dir))
        }
        LoadedRecord::Absent => Ok((new, RecordOrigin::New)),
        LoadedRecord::Damaged(fault) => match (project.checked_out_branch(&key, call)?, base) {
            (Some(branch), Some(base)) => {
                Ok((TaskRecord { branch, base: base.clone(), is_ready: true, ..new }, RecordOrigin::Rebuilt))
            }
            (Some(_), None) => {
                let remedy = "Start the task again with its `base` named, and the record is rebuilt from its worktree.";
                Err(record::damage(&file, &fault, remedy))
            }
            (None, _) => {
                let remedy =
                    "Delete that file, and move away the task's folder if it has one. Its branch stays.";
                Err(record::damage(&file, &fault, remedy))
            }
        },
    }
}

/// Settles the task's base, and finds out what the task lacks. `None` if it has its branch and its worktree.
fn find_missing(
    task: &mut TaskContext<'_>,
    options: &StartOptions,
    origin: RecordOrigin,
) -> StepResult<Option<Missing>> {
    trash::empty(task);
    if origin == RecordOrigin::New {
        match &options.base {
            Some(base) => record_base(task, base)?,
            None => task.record.base = base::default_branch(task)?,
        }
        task.record.has_submodules = options.submodules != Some(false);
        stale_locks::remove(task, LockSuspicion::CrashedStart)?;
        return find_start(task, options).map(Some);
    }
    if origin == RecordOrigin::Rebuilt {
        record_base(task, &task.record.base.clone())?;
        find_fork(task)?;
    }
    check_is_same(task, options)?;
    stale_locks::remove(task, LockSuspicion::Resumed)?;
    recover::recover_checkouts_of_base(task)?;
    lifecycle::revive_worktree(task)?;
    if task.record.is_ready && task.dir().exists() {
        return Ok(None);
    }
    task.record.is_ready = false;
    let Some(tip) = task.tip()? else { return find_start(task, options).map(Some) };
    task.save()?;
    Ok(Some(Missing::Worktree { tip }))
}

/// Records the base that the caller typed: a local branch, or else a remote's name and its branch.
fn record_base(task: &mut TaskContext<'_>, typed: &BranchName) -> Result<()> {
    let on_remote = |remote: String| {
        Some((BranchName::new(typed.strip_prefix(remote.as_bytes())?.strip_prefix(b"/")?), remote))
    };
    let found = task.config.remotes().into_iter().rev().find_map(on_remote);
    let is_usable = |(base, remote): &(BranchName, String)| {
        !remote.starts_with('-') && names::check_branch("base", base).is_ok()
    };
    (task.record.base, task.record.base_remote) = match found.filter(is_usable) {
        Some((base, remote)) if task.resolve(typed.to_ref())?.is_none() => (base, Some(remote)),
        _ => (typed.clone(), None),
    };
    Ok(())
}

/// Fails if the options name another base or branch than the task that is being resumed has.
fn check_is_same(task: &TaskContext<'_>, options: &StartOptions) -> Result<()> {
    let TaskRecord { id, base, branch, .. } = &*task.record;
    let with_remote = task.remote().map(|remote| BranchName::new([remote.as_bytes(), b"/", base].concat()));
    let difference =
        if options.base.as_ref().is_some_and(|typed| typed != base && Some(typed) != with_remote.as_ref()) {
            format!("the base {base:?}")
        } else if options.branch.as_ref().is_some_and(|typed| typed != branch) {
            format!("the branch {branch:?}")
        } else {
            return Ok(());
        };
    Err(Error::invalid(format!("Task {id:?} exists, on {difference}. Remove it, or use another id.")))
}

/// Gives a rebuilt record the commit where the branch left the base. Work that has landed as a squash is then known
/// only by its content.
fn find_fork(task: &mut TaskContext<'_>) -> Result<()> {
    if let Some(tip) = task.tip()? {
        let base =
            base::newest_base(task)?.commit.ok_or_else(|| no_such_base(task, "here or on the remote"))?;
        task.record.fork_points.extend(task.git.merge_base(&base, &tip, task.call)?);
    }
    task.save()
}

fn find_start(task: &TaskContext<'_>, options: &StartOptions) -> StepResult<Missing> {
    let BaseTip { commit: start, unavailable } = base::newest_base(task)?;
    if start.is_none()
        && options.base.is_some()
        && (task.record.base_remote.is_some() || base::default_branch(task)? != task.record.base)
    {
        let place = if unavailable.is_some() {
            "here, and the remote cannot be reached"
        } else {
            "here or on the remote"
        };
        return Err(no_such_base(task, place).into());
    }
    Ok(Missing::BranchAndWorktree {
        start,
        sync: unavailable.unwrap_or(Outcome::Current { warnings: Vec::new() }),
    })
}

/// Creates the branch at `start`, and returns that. The caller holds the repository's lock, so no two tasks choose one
/// name.
fn create_branch(
    task: &mut TaskContext<'_>,
    options: &StartOptions,
    start: Option<CommitId>,
) -> StepResult<Option<CommitId>> {
    if task.record.branch.is_empty() {
        let title = options.title.clone().unwrap_or_default();
        task.record.branch = branch::choose_branch(task, options.branch.as_ref(), &title.to_str_lossy())?;
    }
    let TaskRecord { id, key, branch, base, base_remote, has_submodules, .. } = std::mem::take(task.record);
    let fork_points = start.iter().cloned().collect();
    *task.record = TaskRecord {
        id,
        key,
        branch,
        base,
        base_remote,
        has_submodules,
        fork_points,
        ..TaskRecord::default()
    };
    task.save()?;
    if let Some(start) = &start {
        let creation = RefChange::internal(task.branch_ref(), None, start.clone());
        ref_change::apply(&creation, &task.git, task.call)?;
    }
    Ok(start)
}

/// Removes all that a new task's failed start has made, unless a hook has committed there.
fn undo_start(task: &mut TaskContext<'_>) -> Result<()> {
    let tip = if task.record.branch.is_empty() { None } else { task.tip()? };
    if tip.is_some() && tip.as_ref() != task.record.fork_points.first() {
        return Ok(());
    }
    task.git = task.project.git.clone();
    trash::move_in(task, &task.dir())?;
    remove::remove_from_repository(task, tip)?;
    remove::remove_record(task)
}

fn no_such_base(task: &TaskContext<'_>, place: &str) -> Error {
    Error::invalid(format!("Invalid `base`: there is no branch {:?} {place}.", task.record.base))
}
