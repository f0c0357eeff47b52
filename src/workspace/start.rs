//! Starting a task, or finding it again after a close or a crash.

use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::job::Job;
use super::names;
use super::outcome::{Flow, Halt, Outcome, settle};
use super::project::{self, Project};
use super::record::{self, Loaded, TaskRecord};
use super::recover::Evidence;
use super::ref_change::RefChange;
use super::steps::{Held, Steps};
use crate::call::Call;
use crate::disk::FileLock;
use crate::error::{Code, Error, Result};
use crate::text::Text;

#[derive(Deserialize)]
pub struct StartOptions {
    pub id: String,
    title: Option<Text>,
    base: Option<String>,
}

#[derive(Serialize)]
pub struct Started {
    resumed: bool,
    sync: Outcome,
}

/// Where the task's record has come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    New,
    Saved,
    /// The saved one is damaged, and this one is read from the worktree.
    Rebuilt,
}

/// What a task still needs, once its branch is known.
enum Need {
    Nothing,
    /// `started` is `None` for a task that is resumed.
    Worktree {
        tip: Option<String>,
        started: Option<Outcome>,
    },
}

pub async fn start(
    project: &Arc<Project>,
    options: StartOptions,
    call: &Call,
) -> Result<(Arc<Mutex<Held>>, Started)> {
    names::check_id(&options.id)?;
    options.base.as_deref().map_or(Ok(()), names::check_base)?;
    let task_lock = hold(project, &options.id, call).await?;
    let owner = project.clone();
    let load = move |call: &Call| Ok((load_record(&owner, &options, call)?, options));
    let ((record, origin), options) = call.on_thread(load).await?;
    let held = Arc::new(Mutex::new(Some((task_lock, record))));
    let steps = Steps::new(project.clone(), held.clone().lock_owned().await, call);
    if let Some(sync) = make_ready(&steps, options, origin).await.map_err(Halt::into_error)? {
        return Ok((held, Started { resumed: false, sync }));
    }
    let resume = |job: &mut Job<'_>| {
        job.recover()?;
        job.settled_tip()?;
        job.point_head_at_branch()?;
        job.sync()
    };
    Ok((held, Started { resumed: true, sync: settle(steps.run(resume).await)? }))
}

/// For a new task, says whether it starts from the newest base.
async fn make_ready(steps: &Steps, options: StartOptions, origin: Origin) -> Flow<Option<Outcome>> {
    let need = steps.run(move |job| job.find_branch(&options, origin)).await?;
    let Need::Worktree { tip, started } = need else { return Ok(None) };
    let has_commit = tip.is_some();
    steps.run_locked(move |job| Ok(job.add_worktree(tip.as_deref())?)).await?;
    steps.run(move |job| job.check_out(has_commit)).await?;
    Ok(started)
}

/// A killed holder's lock outlives it for a moment if it was just starting a child, which shares the lock until it execs.
async fn hold(project: &Arc<Project>, id: &str, call: &Call) -> Result<FileLock> {
    for pause_ms in [0, 5, 20, 75, 200] {
        call.wait(tokio::time::sleep(Duration::from_millis(pause_ms))).await?;
        let lock = project::lock(&project.dir, call).await?;
        let owner = project.clone();
        let wanted = id.to_owned();
        if let Some(hold) = call.blocking(move || owner.try_hold(&wanted, &lock)).await?? {
            return Ok(hold);
        }
    }
    Err(Error::new(
        Code::Locked,
        format!("Task {id:?} is held by another process or handle. It is free once that closes it or ends."),
    ))
}

fn load_record(project: &Project, options: &StartOptions, call: &Call) -> Result<(TaskRecord, Origin)> {
    let StartOptions { id, base, .. } = options;
    let file = project.record_file(id);
    let dir = project.task_dir(id);
    let new = TaskRecord { id: id.clone(), ..TaskRecord::default() };
    match record::load::<TaskRecord>(&file)? {
        Loaded::Whole(record)
            if record.id == *id && base.as_ref().is_none_or(|base| *base == record.base) =>
        {
            Ok((record, Origin::Saved))
        }
        Loaded::Whole(TaskRecord { id, base, .. }) => Err(Error::invalid(format!(
            "Task {id:?} exists, on the base {base:?}. Remove it, or use another id."
        ))),
        Loaded::Absent if dir.exists() => {
            let dir = Text::from(dir.as_path());
            Err(Error::invalid(format!("{dir} exists, but is no task's. Move it away, or use another id."))
                .at(dir))
        }
        Loaded::Absent => Ok((new, Origin::New)),
        Loaded::Damaged(fault) => match (project.checked_out_branch(id, call)?, base) {
            (Some(branch), Some(base)) => {
                Ok((TaskRecord { branch, base: base.clone(), is_ready: true, ..new }, Origin::Rebuilt))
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

impl Job<'_> {
    fn find_branch(&mut self, options: &StartOptions, origin: Origin) -> Flow<Need> {
        self.empty_trash();
        if origin == Origin::New {
            return self.begin(options, origin);
        }
        if origin == Origin::Rebuilt {
            self.find_fork()?;
        }
        self.remove_abandoned_locks(Evidence::Resumed)?;
        self.recover_checkouts_of_base()?;
        self.revive_worktree()?;
        if self.record.is_ready && self.dir().exists() {
            return Ok(Need::Nothing);
        }
        self.record.is_ready = false;
        let Some(tip) = self.tip()? else { return self.begin(options, origin) };
        self.save()?;
        Ok(Need::Worktree { tip: Some(tip), started: None })
    }

    /// For a rebuilt record. Work that has landed as a squash is then known only by its content.
    fn find_fork(&mut self) -> Result<()> {
        if let Some(tip) = self.tip()? {
            let base = self.newest_base()?.0.ok_or_else(|| self.no_such_base("here or on the remote"))?;
            self.record.forks.extend(self.git(&["merge-base", &base, &tip]).ask()?);
        }
        self.save()
    }

    fn begin(&mut self, options: &StartOptions, origin: Origin) -> Flow<Need> {
        if origin == Origin::New {
            self.record.base = options.base.clone().map_or_else(|| self.default_branch(), Ok)?;
            self.record.branch =
                self.free_branch(&names::slug(&options.title.clone().unwrap_or_default().to_str_lossy()))?;
            self.remove_abandoned_locks(Evidence::Unrecorded)?;
        }
        let (start, problem) = self.newest_base()?;
        if start.is_none() && options.base.is_some() && self.default_branch()? != self.record.base {
            let place = if problem.is_some() {
                "here, and the remote cannot be reached"
            } else {
                "here or on the remote"
            };
            return Err(self.no_such_base(place).into());
        }
        let TaskRecord { id, branch, base, .. } = std::mem::take(self.record);
        *self.record =
            TaskRecord { id, branch, base, forks: start.iter().cloned().collect(), ..TaskRecord::default() };
        self.save()?;
        if let Some(start) = &start {
            let creation = RefChange::own(self.branch_ref(), None, start.clone());
            creation.apply(&self.git, &self.project.common_dir, self.call)?.or_blocked()?;
        }
        Ok(Need::Worktree { tip: start, started: Some(settle(problem.map_or(Ok(Outcome::Current), Err))?) })
    }

    fn no_such_base(&self, place: &str) -> Error {
        Error::invalid(format!("Invalid `base`: there is no branch {:?} {place}.", self.record.base))
    }

    /// A branch that exists and is no task's is the user's, and is never taken over.
    fn free_branch(&self, slug: &str) -> Result<String> {
        let id = &self.record.id;
        let listing = self.git(&["for-each-ref", "--format=%(refname:strip=2)", &names::head(id)]).text()?;
        if listing.lines().chain([self.record.base.as_str()]).any(|name| name == id) {
            return Err(Error::invalid(format!(
                "Invalid `id`: {id:?} is a branch, so git cannot have a branch under it."
            )));
        }
        let mut candidates = std::iter::once(format!("{id}/{slug}"))
            .chain((2..u64::MAX).map(|number| format!("{id}/{slug}-{number}")));
        let is_free = |candidate: &String| {
            !listing.lines().any(|name| name == candidate || name.starts_with(&format!("{candidate}/")))
        };
        Ok(candidates.find(is_free).expect("there are fewer branches than numbers"))
    }
}
