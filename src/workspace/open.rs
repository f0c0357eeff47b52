//! Opening a project: claiming its directory, and making or checking the repository behind it.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::Deserialize;

use super::names;
use super::project::{self, Folder, Project};
use super::record::{self, Kind, Loaded, ProjectRecord};
use crate::call::Call;
use crate::disk::{self, Scratch};
use crate::error::{Error, IoContext, Result};
use crate::git::{self, GitOptions, Runner};
use crate::path;
use crate::process::Env;
use crate::text::Text;

const RECORD: &str = "project.json";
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
    pub async fn open(
        dir: PathBuf,
        source: Source,
        options: GitOptions,
        inherited: Env,
        call: &Call,
    ) -> Result<Self> {
        let linked_folder = source.path.as_ref().map(Text::to_path_buf);
        let find = move |call: &Call| {
            let dir = path::resolve(&dir);
            let git = Runner::find(options, inherited, &dir, call)?;
            let linked = linked_folder.map(|folder| common_dir_of(&git.at(&folder), call)).transpose()?;
            claim(&dir)?;
            Ok((dir, git, linked))
        };
        let (dir, git, linked) = call.on_thread(find).await?;
        let lock = project::lock(&dir, call).await?;
        call.on_thread(move |call| {
            let _lock = lock;
            Self::set_up(dir, &source, &git, linked, call)
        })
        .await
    }

    /// `linked` is the common directory of a linked folder. Blocks.
    fn set_up(
        dir: PathBuf,
        source: &Source,
        git: &Runner,
        linked: Option<PathBuf>,
        call: &Call,
    ) -> Result<Self> {
        let identity = match (&linked, &source.url) {
            (Some(common_dir), _) => common_dir.as_path().into(),
            (_, Some(url)) => identity_of(url),
            _ => Text::default(),
        };
        let common_dir = linked.unwrap_or_else(|| dir.join(OWN_REPOSITORY));
        let (known, is_saved) = match record::load::<ProjectRecord>(&dir.join(RECORD))? {
            Loaded::Whole(known) => (Some(known), true),
            Loaded::Damaged(_) => (record_from_disk(git, &dir, call)?, false),
            Loaded::Absent => (None, false),
        };
        let is_same =
            |known: &ProjectRecord| known.kind == source.kind && is_same_source(&known.source, &identity);
        let is_in_use = |known: &ProjectRecord| known.kind == Kind::Link || dir.join(OWN_REPOSITORY).exists();
        if let Some(other) = known.as_ref().filter(|known| !is_same(known) && is_in_use(known)) {
            let what =
                if other.kind == Kind::Init { "a new repository".into() } else { other.source.to_string() };
            return Err(refusal(&dir, &format!("holds the project of {what}")));
        }
        let is_saved = is_saved && known.as_ref().is_some_and(is_same);
        let id = known.map_or_else(disk::random_name, |known| Ok(known.id))?;
        let record = ProjectRecord { id, kind: source.kind, source: identity };
        if !is_saved {
            record::save(&dir.join(RECORD), &record)?;
        }
        for folder in FOLDERS.map(|name| dir.join(name)) {
            fs::create_dir_all(&folder).during("create", &folder)?;
        }
        // So that it can lie in the linked folder without showing in its status.
        fs::write(dir.join(".gitignore"), "*\n").during("write to", &dir)?;
        if source.kind != Kind::Link {
            prepare_repository(git, &dir, source.url.as_ref(), call)?;
        }
        let scratch = Scratch::new(dir.clone());
        let linked = source.path.as_ref().map(|path| work_tree_of(&git.at(&path.to_path_buf()), call));
        let linked = linked.transpose()?.flatten();
        Ok(Self { git: git.within(&common_dir, &common_dir), dir, record, common_dir, linked, scratch })
    }
}

/// A URL without its credentials, which can change.
fn identity_of(url: &Text) -> Text {
    let without_credentials = |(host, path)| format!("{host}/{path}").as_str().into();
    names::host_and_path(&url.to_str_lossy()).map_or(url.clone(), without_credentials)
}

/// A folder has many spellings: through a symlink, in another case, or on Windows with short names.
fn is_same_source(left: &Text, right: &Text) -> bool {
    let folder = |source: &Text| Some(source.to_path_buf()).filter(|path| path.is_absolute());
    left == right
        || folder(left)
            .zip(folder(right))
            .is_some_and(|(left, right)| path::resolve(&left) == path::resolve(&right))
}

/// What a damaged record said, as far as the repository or a task's worktree shows it.
fn record_from_disk(git: &Runner, dir: &Path, call: &Call) -> Result<Option<ProjectRecord>> {
    let id = disk::random_name()?;
    let repository = dir.join(OWN_REPOSITORY);
    if repository.exists() {
        let config = git.within(&repository, &repository).with_config(call)?.config;
        let url = config.get("remote.origin.url");
        let kind = if url.is_some() { Kind::Clone } else { Kind::Init };
        return Ok(Some(ProjectRecord { id, kind, source: url.map(identity_of).unwrap_or_default() }));
    }
    for (task, _) in disk::list(dir, b"tasks")? {
        let folder = path::on_disk(dir, &task);
        if git::repository_at(&folder)?.is_some() {
            let source = common_dir_of(&git.at(&folder), call)?.as_path().into();
            return Ok(Some(ProjectRecord { id, kind: Kind::Link, source }));
        }
    }
    Ok(None)
}

fn refusal(dir: &Path, cause: &str) -> Error {
    let dir = Text::from(dir);
    Error::invalid(format!("Invalid `dir`: {dir} {cause}. Give each project an empty directory of its own."))
        .at(dir)
}

fn common_dir_of(git: &Runner, call: &Call) -> Result<PathBuf> {
    let named = git.quietly(&["rev-parse", "--path-format=absolute", "--git-common-dir"], call).bytes()?;
    Ok(path::from_git(named.strip_suffix(b"\n").unwrap_or(&named)))
}

/// `None` for a bare repository.
fn work_tree_of(git: &Runner, call: &Call) -> Result<Option<Folder>> {
    let worktree = Error::unless_broken(git.worktree(call))?;
    Ok(worktree.map(|worktree| Folder { root: worktree.root, git_dir: worktree.git_dir }))
}

/// Makes `dir`, unless it holds someone else's files.
fn claim(dir: &Path) -> Result<()> {
    let is_foreign = |(name, _): &(Text, _)| !name.starts_with(b"project.");
    let entries = disk::if_present(disk::entries(dir, b"")).during("list", dir)?;
    if entries.iter().flatten().any(is_foreign) && !dir.join(RECORD).exists() {
        return Err(refusal(dir, "holds other files"));
    }
    fs::create_dir_all(dir).during("create", dir)
}

/// Bare, so that no branch is checked out and a landing is one change of a ref.
fn prepare_repository(git: &Runner, dir: &Path, url: Option<&Text>, call: &Call) -> Result<()> {
    let repository = dir.join(OWN_REPOSITORY);
    if repository.exists() {
        let check = git.at(&repository).quietly(&["rev-parse", "--resolve-git-dir", ".", "--git-dir"], call);
        check.with(|read| read.config("safe.bareRepository", "all")).run()?;
        // Its credentials may have changed.
        let git = git.within(&repository, &repository).with_config(call)?;
        if let Some(url) = url.filter(|url| git.config.get("remote.origin.url") != Some(url)) {
            git.quietly(&["config", "--", "remote.origin.url"], call)
                .with(|read| read.arg(url.clone()))
                .run()?;
        }
        return git.activate_submodules(call);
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
        None if git.clone().with_config(call)?.config.get("init.defaultbranch").is_some() => {
            git.quietly(&["init", "--quiet", "--bare"], call)
        }
        None => git.quietly(&["init", "--quiet", "--bare", "--initial-branch=main"], call),
    };
    make.with(|read| read.arg(incoming.as_path())).slow().run()?;
    // Copies of the remote's branches would look like local work once the remote moves back.
    let git = git.within(&incoming, &incoming);
    let copies = git.quietly(&["for-each-ref", "--format=delete %(refname)", "refs/heads/"], call).bytes()?;
    git.quietly(&["update-ref", "--stdin"], call).input(copies).run()?;
    git.activate_submodules(call)?;
    disk::rename(&incoming, &repository).during("create", &repository)
}
