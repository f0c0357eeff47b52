//! The directory that holds a project's workspaces, and the repository behind them. Everything here blocks.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::names;
use super::record::{self, Kind, ProjectRecord, TaskRecord};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::{self, FileLock, Scratch};
use crate::error::{Error, IoContext, Result};
use crate::git::{GitOptions, Runner};
use crate::path;
use crate::process::{self, Env, reap::Reaped};
use crate::text::Text;

pub const SWEEP_MIN_AGE: Duration = Duration::from_mins(10);

const RECORD: &str = "project.json";
const LOCK: &str = "project.lock";
const OWN_REPOSITORY: &str = "repository.git";
/// A clone that is not finished yet.
const INCOMING: &str = "incoming.git";
const FOLDERS: [&str; 4] = ["tasks", "records", "locks", "trash"];

#[derive(Deserialize)]
pub struct Source {
    kind: Kind,
    url: Option<Text>,
    path: Option<Text>,
}

pub struct Project {
    pub dir: PathBuf,
    pub record: ProjectRecord,
    pub common_dir: PathBuf,
    pub git: Runner,
    pub scratch: Scratch,
}

#[derive(Serialize)]
pub struct Listed {
    id: String,
    branch: String,
    dir: Text,
    held: bool,
}

impl Source {
    /// With any local path made absolute, before the working directory can change.
    pub fn pinned(self) -> Result<Self> {
        let pin = |name, given: Option<Text>| match given {
            Some(url)
                if name == "source.url"
                    && (url.contains_str("://") || names::host_and_path(&url.to_str_lossy()).is_some()) =>
            {
                Ok(url)
            }
            given => path::absolute(name, &given.unwrap_or_default()).map(|path| Text::from(path.as_path())),
        };
        Ok(match self.kind {
            Kind::Clone => Self { url: Some(pin("source.url", self.url)?), path: None, ..self },
            Kind::Link => Self { path: Some(pin("source.path", self.path)?), url: None, ..self },
            Kind::Init => Self { url: None, path: None, ..self },
        })
    }
}

impl Project {
    pub fn open(
        dir: &Path,
        source: &Source,
        options: GitOptions,
        inherited: Env,
        call: &Call,
    ) -> Result<Self> {
        let dir = path::resolve(dir);
        let git = Runner::find(options, inherited, &dir, call)?;
        let linked =
            source.path.as_ref().map(|path| common_dir_of(&git.at(&path.to_path_buf()), call)).transpose()?;
        let identity = match (&linked, &source.url) {
            (Some(common_dir), _) => common_dir.as_path().into(),
            (_, Some(url)) => names::host_and_path(&url.to_str_lossy())
                .map_or(url.clone(), |(host, path)| format!("{host}/{path}").as_str().into()),
            _ => Text::default(),
        };
        let _lock = claim(&dir, call)?;
        let common_dir = linked.unwrap_or_else(|| dir.join(OWN_REPOSITORY));
        let known = record::load::<ProjectRecord>(&dir.join(RECORD))?;
        let is_other = |known: &&ProjectRecord| {
            (known.kind != source.kind || known.source != identity)
                && (known.kind == Kind::Link || dir.join(OWN_REPOSITORY).exists())
        };
        if let Some(other) = known.as_ref().filter(is_other) {
            let what =
                if other.kind == Kind::Init { "a new repository".into() } else { other.source.to_string() };
            return Err(refusal(&dir, &format!("holds the project of {what}")));
        }
        let id = known.as_ref().map_or_else(disk::random_name, |known| Ok(known.id.clone()))?;
        let record = ProjectRecord { id, kind: source.kind, source: identity };
        if known.is_none_or(|known| known.kind != record.kind || known.source != record.source) {
            record::save(&dir.join(RECORD), &record)?;
        }
        for folder in FOLDERS.map(|name| dir.join(name)) {
            fs::create_dir_all(&folder).during("create", &folder)?;
        }
        // So that it can lie in the linked folder without showing in its status.
        fs::write(dir.join(".gitignore"), "*\n").during("write to", &dir)?;
        if source.kind != Kind::Link {
            prepare_repository(&git, &dir, source.url.as_ref(), call)?;
        }
        let scratch = Scratch::new(dir.clone());
        Ok(Self { git: git.within(&common_dir, &common_dir), dir, record, common_dir, scratch })
    }

    /// Held while the set of tasks, or of their holders, is looked at or changed.
    pub fn lock(&self, call: &Call) -> Result<FileLock> {
        FileLock::take(&self.dir.join(LOCK), &call.or_timeout(NETWORK_TIMEOUT))
    }

    /// Held while a local base or the list of worktrees changes. Every project on the repository shares it.
    pub fn lock_repository(&self, call: &Call) -> Result<FileLock> {
        let folder = self.common_dir.join("gitkeel");
        // If this fails, so does the lock.
        let _ = fs::create_dir(&folder);
        FileLock::take(&folder.join("workspaces.lock"), &call.or_timeout(NETWORK_TIMEOUT))
    }

    /// `None` while another holds the task.
    pub fn try_hold(&self, id: &str, _: &FileLock) -> Result<Option<FileLock>> {
        FileLock::try_take(&self.dir.join("locks").join(id))
    }

    pub fn task_dir(&self, id: &str) -> PathBuf {
        self.dir.join("tasks").join(id)
    }

    pub fn record_file(&self, id: &str) -> PathBuf {
        self.dir.join("records").join(format!("{id}.json"))
    }

    pub fn tasks(&self, call: &Call) -> Result<Vec<Listed>> {
        self.list(&self.lock(call)?)
    }

    fn list(&self, lock: &FileLock) -> Result<Vec<Listed>> {
        let files = disk::entries(&self.dir, b"records").during("list", &self.dir)?;
        let mut tasks = Vec::new();
        for (file, _) in files.iter().filter(|(file, _)| file.ends_with(b".json")) {
            if let Some(TaskRecord { id, branch, .. }) = record::load(&path::on_disk(&self.dir, file))? {
                names::check_id(&id)?;
                let (dir, held) = (self.task_dir(&id).as_path().into(), self.try_hold(&id, lock)?.is_none());
                tasks.push(Listed { id, branch, dir, held });
            }
        }
        tasks.sort_by(|left, right| left.id.cmp(&right.id));
        Ok(tasks)
    }

    /// No task can start meanwhile.
    pub fn sweep(&self, mut request: process::reap::Request, call: &Call) -> Result<Reaped> {
        let lock = self.lock(call)?;
        let unheld = self.list(&lock)?.into_iter().filter(|task| !task.held);
        request.dirs = unheld.map(|task| task.dir.to_path_buf()).chain([self.dir.join("trash")]).collect();
        call.block_on(process::reap(request, self.git.env.clone(), call))
    }
}

fn refusal(dir: &Path, cause: &str) -> Error {
    let dir = Text::from(dir);
    Error::invalid(format!("Invalid `dir`: {dir} {cause}. Give each project an empty directory of its own."))
        .at(dir)
}

fn common_dir_of(git: &Runner, call: &Call) -> Result<PathBuf> {
    let named = git.quietly(&["rev-parse", "--path-format=absolute", "--git-common-dir"], call).bytes()?;
    Ok(Text::from(named.strip_suffix(b"\n").unwrap_or(&named)).to_path_buf())
}

/// Locks `dir`, unless it holds someone else's files.
fn claim(dir: &Path, call: &Call) -> Result<FileLock> {
    let is_foreign = |(name, _): &(Text, _)| !name.starts_with(b"project.");
    if disk::entries(dir, b"").is_ok_and(|entries| entries.iter().any(is_foreign))
        && !dir.join(RECORD).exists()
    {
        return Err(refusal(dir, "holds other files"));
    }
    fs::create_dir_all(dir).during("create", dir)?;
    FileLock::take(&dir.join(LOCK), &call.or_timeout(NETWORK_TIMEOUT))
}

/// Bare, so that no branch is checked out and a landing is one change of a ref.
fn prepare_repository(git: &Runner, dir: &Path, url: Option<&Text>, call: &Call) -> Result<()> {
    let repository = dir.join(OWN_REPOSITORY);
    if repository.exists() {
        let check = git.at(&repository).quietly(&["rev-parse", "--resolve-git-dir", ".", "--git-dir"], call);
        check.with(|read| read.config("safe.bareRepository", "all")).run()?;
        // Its credentials may have changed.
        let git = git.within(&repository, &repository);
        if let Some(url) = url
            .filter(|url| git.config(call).is_ok_and(|config| config.get("remote.origin.url") != Some(url)))
        {
            git.quietly(&["config", "--", "remote.origin.url"], call)
                .with(|read| read.arg(url.clone()))
                .run()?;
        }
        return Ok(());
    }
    // In a directory of its own, since the git of a killed process may still be writing to the last one.
    let scratch = Scratch::new(dir.to_owned()).directory()?;
    let incoming = scratch.path().join(INCOMING);
    let make = match url {
        Some(url) => {
            let tracking = "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*";
            git.quietly(&["clone", "--quiet", "--bare", "--origin=origin", "--config", tracking, "--"], call)
                .with(|read| read.arg(url.clone()))
        }
        None if git.config(call)?.get("init.defaultbranch").is_some() => {
            git.quietly(&["init", "--quiet", "--bare"], call)
        }
        None => git.quietly(&["init", "--quiet", "--bare", "--initial-branch=main"], call),
    };
    make.with(|read| read.arg(incoming.as_path())).slow().run()?;
    // Copies of the remote's branches would look like local work once the remote moves back.
    let git = git.within(&incoming, &incoming);
    let copies = git.quietly(&["for-each-ref", "--format=delete %(refname)", "refs/heads/"], call).bytes()?;
    git.quietly(&["update-ref", "--stdin"], call).input(copies).run()?;
    fs::rename(&incoming, &repository).during("create", &repository)
}
