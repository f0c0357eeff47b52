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
    branch: Option<String>,
    copy: Option<Vec<Text>>,
    submodules: Option<bool>,
}

impl StartOptions {
    fn check(&self) -> Result<()> {
        names::check_id(&self.id)?;
        for (option, name) in [("base", &self.base), ("branch", &self.branch)] {
            name.as_deref().map_or(Ok(()), |name| names::check_branch(option, name))?;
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
enum Origin {
    New,
    Saved,
    /// The saved one is damaged, and this one is read from the worktree.
    Rebuilt,
}

/// What a task still needs, once its base is known.
enum Need {
    /// Its branch is there, at this commit.
    Worktree(String),
    /// A branch at this commit of the base, and a worktree. The outcome says whether that is the newest.
    Everything(Option<String>, Outcome),
}

pub async fn start(
    project: &Arc<Project>,
    options: StartOptions,
    call: &Call,
) -> Result<(Arc<Mutex<Held>>, Started)> {
    options.check()?;
    let options = Arc::new(options);
    let (task_lock, key) = hold(project, &options.id, call).await?;
    let owner = project.clone();
    let asked = options.clone();
    let (record, origin) = call.on_thread(move |call| load_record(&owner, &asked, key, call)).await?;
    let held = Arc::new(Mutex::new(Some((task_lock, record))));
    let steps = Steps::new(project.clone(), held.clone().lock_owned().await, call);
    let ready = make_ready(&steps, options, origin).await;
    if ready.is_err() && origin == Origin::New {
        // The first failure is the one to report. What cannot be taken back now is resumed by the next start.
        let _ = steps.unstoppable().run_locked(|job| Ok(job.take_back_start()?)).await;
    }
    let (sync, mut warnings) = ready.map_err(Halt::into_error)?;
    if let Some(sync) = sync {
        return Ok((held, Started { resumed: false, sync, warnings }));
    }
    let resume = |job: &mut Job<'_>| {
        job.recover()?;
        job.settled_tip()?;
        job.point_head_at_branch()?;
        job.sync()
    };
    let sync = match steps.run(resume).await {
        Ok((sync, more)) => {
            warnings
                .extend(more.into_iter().filter(|warning| !warnings.contains(warning)).collect::<Vec<_>>());
            sync
        }
        Err(halt) => settle(Err(halt))?,
    };
    Ok((held, Started { resumed: true, sync, warnings }))
}

/// Gives the warnings, and for a new task whether it starts from the newest base.
async fn make_ready(
    steps: &Steps,
    options: Arc<StartOptions>,
    origin: Origin,
) -> Flow<(Option<Outcome>, Vec<String>)> {
    let asked = options.clone();
    let mut started = None;
    if let Some(need) = steps.run(move |job| job.find_branch(&asked, origin)).await? {
        let asked = options.clone();
        let register = move |job: &mut Job<'_>| {
            let (tip, started) = match need {
                Need::Everything(start, outcome) => (job.create_branch(&asked, start)?, Some(outcome)),
                Need::Worktree(tip) => (Some(tip), None),
            };
            job.add_worktree(tip.as_deref())?;
            Ok((tip.is_some(), started))
        };
        let has_commit;
        (has_commit, started) = steps.run_locked(register).await?;
        steps.run(move |job| job.check_out(has_commit)).await?;
    }
    let set_up = move |job: &mut Job<'_>| {
        if let Some(wanted) = options.submodules.filter(|wanted| *wanted != job.record.has_submodules) {
            job.record.has_submodules = wanted;
            job.save()?;
        }
        Ok(if job.record.needs_set_up { job.set_up(options.copy.as_deref())? } else { Vec::new() })
    };
    Ok((started, steps.run(set_up).await?))
}

/// A killed holder's lock outlives it for a moment if it was just starting a child, which shares the lock until it execs.
///
/// Gives the task's lock and its key.
async fn hold(project: &Arc<Project>, id: &str, call: &Call) -> Result<(FileLock, String)> {
    for pause_ms in [0, 5, 20, 75, 200] {
        call.wait(tokio::time::sleep(Duration::from_millis(pause_ms))).await?;
        let lock = project::lock(&project.dir, call).await?;
        let owner = project.clone();
        let wanted = id.to_owned();
        let try_hold = move || {
            let key = owner.key_of(&wanted, &lock)?;
            Ok::<_, Error>(owner.try_hold(&key, &lock)?.map(|task_lock| (task_lock, key)))
        };
        if let Some(hold) = call.blocking(try_hold).await?? {
            return Ok(hold);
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
) -> Result<(TaskRecord, Origin)> {
    let StartOptions { id, base, .. } = options;
    let file = project.record_file(&key);
    let dir = project.task_dir(&key);
    let new = TaskRecord { id: id.clone(), key: key.clone(), ..TaskRecord::default() };
    match record::load::<TaskRecord>(&file)? {
        Loaded::Whole(record) if record.id == *id => Ok((TaskRecord { key, ..record }, Origin::Saved)),
        Loaded::Whole(TaskRecord { id: other, .. }) => Err(Error::invalid(format!(
            "Invalid `id`: {id:?} names the folder of the task {other:?}. Use another."
        ))),
        Loaded::Absent if dir.exists() => {
            let dir = Text::from(dir.as_path());
            Err(Error::invalid(format!("{dir} exists, but is no task's. Move it away, or use another id."))
                .at(dir))
        }
        Loaded::Absent => Ok((new, Origin::New)),
        Loaded::Damaged(fault) => match (project.checked_out_branch(&key, call)?, base) {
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
    /// `None` if the task has its branch and its worktree.
    fn find_branch(&mut self, options: &StartOptions, origin: Origin) -> Flow<Option<Need>> {
        self.empty_trash();
        if origin == Origin::New {
            match &options.base {
                Some(base) => self.name_base(base)?,
                None => self.record.base = self.default_branch()?,
            }
            self.record.has_submodules = options.submodules != Some(false);
            self.remove_abandoned_locks(Evidence::Unrecorded)?;
            return self.find_start(options).map(Some);
        }
        if origin == Origin::Rebuilt {
            self.name_base(&self.record.base.clone())?;
            self.find_fork()?;
        }
        self.check_is_same(options)?;
        self.remove_abandoned_locks(Evidence::Resumed)?;
        self.recover_checkouts_of_base()?;
        self.revive_worktree()?;
        if self.record.is_ready && self.dir().exists() {
            return Ok(None);
        }
        self.record.is_ready = false;
        let Some(tip) = self.tip()? else { return self.find_start(options).map(Some) };
        self.save()?;
        Ok(Some(Need::Worktree(tip)))
    }

    /// `typed` is a branch, or else a remote's name and its branch.
    fn name_base(&mut self, typed: &str) -> Result<()> {
        let on_remote =
            |remote: String| Some((typed.strip_prefix(&remote)?.strip_prefix('/')?.to_owned(), remote));
        let found = self.git.config.remotes().into_iter().rev().find_map(on_remote);
        let is_usable = |(base, remote): &(String, String)| {
            !remote.starts_with('-') && names::check_branch("base", base).is_ok()
        };
        (self.record.base, self.record.base_remote) = match found.filter(is_usable) {
            Some((base, remote)) if self.resolve(&names::head(typed))?.is_none() => (base, Some(remote)),
            _ => (typed.into(), None),
        };
        Ok(())
    }

    fn check_is_same(&self, options: &StartOptions) -> Result<()> {
        let TaskRecord { id, base, branch, .. } = &*self.record;
        let with_remote = self.remote().map(|remote| format!("{remote}/{base}"));
        let difference = if options
            .base
            .as_ref()
            .is_some_and(|typed| typed != base && Some(typed) != with_remote.as_ref())
        {
            format!("the base {base:?}")
        } else if options.branch.as_ref().is_some_and(|typed| typed != branch) {
            format!("the branch {branch:?}")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("Task {id:?} exists, on {difference}. Remove it, or use another id.")))
    }

    /// For a rebuilt record. Work that has landed as a squash is then known only by its content.
    fn find_fork(&mut self) -> Result<()> {
        if let Some(tip) = self.tip()? {
            let base = self.newest_base()?.0.ok_or_else(|| self.no_such_base("here or on the remote"))?;
            self.record.forks.extend(self.git(&["merge-base", &base, &tip]).ask()?);
        }
        self.save()
    }

    fn find_start(&self, options: &StartOptions) -> Flow<Need> {
        let (start, problem) = self.newest_base()?;
        if start.is_none()
            && options.base.is_some()
            && (self.record.base_remote.is_some() || self.default_branch()? != self.record.base)
        {
            let place = if problem.is_some() {
                "here, and the remote cannot be reached"
            } else {
                "here or on the remote"
            };
            return Err(self.no_such_base(place).into());
        }
        Ok(Need::Everything(start, settle(problem.map_or(Ok(Outcome::Current), Err))?))
    }

    /// Gives `start` back. The caller holds the repository's lock, so that no two tasks choose one name.
    fn create_branch(&mut self, options: &StartOptions, start: Option<String>) -> Flow<Option<String>> {
        if self.record.branch.is_empty() {
            let title = options.title.clone().unwrap_or_default();
            self.record.branch = self.choose_branch(options.branch.as_deref(), &title.to_str_lossy())?;
        }
        let TaskRecord { id, key, branch, base, base_remote, has_submodules, .. } =
            std::mem::take(self.record);
        let forks = start.iter().cloned().collect();
        *self.record =
            TaskRecord { id, key, branch, base, base_remote, has_submodules, forks, ..TaskRecord::default() };
        self.save()?;
        if let Some(start) = &start {
            let creation = RefChange::own(self.branch_ref(), None, start.clone());
            creation.apply(&self.git, &self.project.common_dir, self.call)?.or_blocked()?;
        }
        Ok(start)
    }

    /// Removes all that a new task's failed start has made, unless a hook has committed there.
    fn take_back_start(&mut self) -> Result<()> {
        let tip = if self.record.branch.is_empty() { None } else { self.tip()? };
        if tip.is_some() && tip.as_ref() != self.record.forks.first() {
            return Ok(());
        }
        self.git = self.git.within(&self.project.common_dir, &self.project.common_dir);
        self.move_to_trash(&self.dir())?;
        self.remove_from_repository(tip)?;
        self.remove_record()
    }

    fn no_such_base(&self, place: &str) -> Error {
        Error::invalid(format!("Invalid `base`: there is no branch {:?} {place}.", self.record.base))
    }
}
