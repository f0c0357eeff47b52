//! `openProject()`: claims the project's directory, and makes or checks the repository behind it.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::Deserialize;

use super::folder::{self, Project, WorkTreeDirs};
use super::names;
use super::record::{self, LoadedRecord, ProjectRecord, SourceKind};
use crate::call::Call;
use crate::disk::{self, Scratch, permissions};
use crate::error::{Error, IoContext, Result};
use crate::git::{self, GitOptions, UserGit};
use crate::path;
use crate::process::Env;
use crate::redact::without_secrets;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::wire::Amount;
use crate::workspace::spare;

const RECORD: &str = "project.json";
const OWN_REPOSITORY: &str = "repository.git";
/// The name of a clone until it is finished.
const INCOMING: &str = "incoming.git";
const FOLDERS: [&str; 4] = ["tasks", "records", "locks", "trash"];

#[derive(Deserialize)]
pub struct ProjectOptions {
    spares: Option<Amount>,
}

#[derive(Deserialize)]
pub struct ProjectSource {
    kind: SourceKind,
    url: Option<Text>,
    path: Option<Text>,
}

impl ProjectSource {
    /// Makes any local path absolute, before the working directory can change.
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
            SourceKind::Clone => Self { url: Some(pin("source.url", self.url)?), path: None, ..self },
            SourceKind::Link => Self { path: Some(pin("source.path", self.path)?), url: None, ..self },
            SourceKind::Init => Self { url: None, path: None, ..self },
        })
    }
}

pub async fn open_project(
    dir: PathBuf,
    source: ProjectSource,
    (options, ProjectOptions { spares }): (GitOptions, ProjectOptions),
    inherited: Env,
    call: &Call,
) -> Result<Project> {
    let linked_folder = source.path.as_ref().map(Text::to_path_buf);
    let find = move |call: &Call| {
        let dir = path::resolve(&dir);
        let git = UserGit::find(options, inherited, call)?;
        let linked = linked_folder.map(|folder| git.common_dir(&folder, call)).transpose()?;
        claim(&dir)?;
        Ok((dir, git, linked))
    };
    let (dir, git, linked) = call.on_thread(find).await?;
    let lock = folder::lock(&dir, call).await?;
    call.on_thread(move |call| {
        let project =
            Project { spares: spares.map_or(1, Amount::count), ..set_up(dir, &source, &git, linked, call)? };
        drop(lock);
        spare::delete_surplus(&project).map(|()| project)
    })
    .await
}

/// Reads or writes the project's record, and makes its folders. `linked` is the common directory of a linked folder.
fn set_up(
    dir: PathBuf,
    source: &ProjectSource,
    git: &UserGit,
    linked: Option<PathBuf>,
    call: &Call,
) -> Result<Project> {
    let identity = match (&linked, &source.url) {
        (Some(common_dir), _) => common_dir.as_path().into(),
        (_, Some(url)) => identity_of(url),
        _ => Text::default(),
    };
    let common_dir = linked.unwrap_or_else(|| dir.join(OWN_REPOSITORY));
    let (known, is_saved) = match record::load::<ProjectRecord>(&dir.join(RECORD))? {
        LoadedRecord::Whole(known) => (Some(known), true),
        LoadedRecord::Damaged(_) => (record_from_disk(git, &dir, call)?, false),
        LoadedRecord::Absent => (None, false),
    };
    // A record can hold a URL's query, and with it a token.
    let known = known.map(|known| ProjectRecord { source: without_query(&known.source), ..known });
    let is_same =
        |known: &ProjectRecord| known.kind == source.kind && is_same_source(&known.source, &identity);
    let is_in_use =
        |known: &ProjectRecord| known.kind == SourceKind::Link || dir.join(OWN_REPOSITORY).exists();
    if let Some(other) = known.as_ref().filter(|known| !is_same(known) && is_in_use(known)) {
        let what =
            if other.kind == SourceKind::Init { "a new repository".into() } else { other.source.to_string() };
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
    // The project's directory may lie in the linked folder, and must not show in its status.
    fs::write(dir.join(".gitignore"), "*\n").during("write to", &dir)?;
    if source.kind != SourceKind::Link {
        prepare_repository(git, &dir, source.url.as_ref(), call)?;
    }
    let scratch = Scratch::new(dir.clone());
    let linked = source.path.as_ref().map(|path| work_tree_of(git, &path.to_path_buf(), call));
    let linked = linked.transpose()?.flatten();
    Ok(Project { git: git.open(&common_dir, call)?, dir, record, common_dir, linked, scratch, spares: 0 })
}

/// A URL without its credentials, which can change.
fn identity_of(url: &Text) -> Text {
    let without_credentials = |(host, path)| format!("{host}/{path}").as_str().into();
    names::host_and_path(&without_secrets(url).to_str_lossy()).map_or(url.clone(), without_credentials)
}

fn without_query(source: &Text) -> Text {
    match source.split_once_str("?").filter(|_| !source.to_path_buf().is_absolute()) {
        Some((place, _)) => place.strip_suffix(b".git").unwrap_or(place).into(),
        None => source.clone(),
    }
}

/// Compares folders by their real paths: one can be spelled through a symlink, in another case, or with Windows' short
/// names.
fn is_same_source(left: &Text, right: &Text) -> bool {
    let folder = |source: &Text| Some(source.to_path_buf()).filter(|path| path.is_absolute());
    left == right
        || folder(left)
            .zip(folder(right))
            .is_some_and(|(left, right)| path::resolve(&left) == path::resolve(&right))
}

/// What a damaged record said, as far as the repository or a task's worktree shows it.
fn record_from_disk(git: &UserGit, dir: &Path, call: &Call) -> Result<Option<ProjectRecord>> {
    let id = disk::random_name()?;
    let repository = dir.join(OWN_REPOSITORY);
    if repository.exists() {
        let config = git.open(&repository, call)?.config(call)?;
        let url = config.get("remote.origin.url");
        let kind = if url.is_some() { SourceKind::Clone } else { SourceKind::Init };
        return Ok(Some(ProjectRecord { id, kind, source: url.map(identity_of).unwrap_or_default() }));
    }
    for (task, _) in disk::list(dir, RepoPath::new(b"tasks"))? {
        let folder = task.on_disk(dir);
        if git::repository_at(&folder)?.is_some() {
            let source = git.common_dir(&folder, call)?.as_path().into();
            return Ok(Some(ProjectRecord { id, kind: SourceKind::Link, source }));
        }
    }
    Ok(None)
}

fn refusal(dir: &Path, cause: &str) -> Error {
    let dir = Text::from(dir);
    Error::invalid(format!("Invalid `dir`: {dir} {cause}. Give each project an empty directory of its own."))
        .at(dir)
}

/// `None` for a bare repository.
fn work_tree_of(git: &UserGit, dir: &Path, call: &Call) -> Result<Option<WorkTreeDirs>> {
    let repo = Error::unless_broken(git.discover(dir, call))?;
    Ok(repo.map(|repo| WorkTreeDirs { root: repo.root, git_dir: repo.git_dir }))
}

/// Makes `dir`, unless it holds someone else's files. It is private, since it gets URLs with tokens and copies of secrets.
fn claim(dir: &Path) -> Result<()> {
    let is_foreign = |(name, _): &(RepoPathBuf, _)| !name.starts_with(b"project.");
    let entries = disk::if_present(disk::entries(dir, RepoPath::ROOT)).during("list", dir)?;
    if entries.iter().flatten().any(is_foreign) && !dir.join(RECORD).exists() {
        return Err(refusal(dir, "holds other files"));
    }
    fs::create_dir_all(dir).and_then(|()| permissions::make_private(dir)).during("create", dir)
}

/// Makes or checks the project's own repository. It is bare, so that no branch is checked out and a landing only moves
/// a ref.
fn prepare_repository(git: &UserGit, dir: &Path, url: Option<&Text>, call: &Call) -> Result<()> {
    let repository = dir.join(OWN_REPOSITORY);
    if repository.exists() {
        git.check_is_git_dir(&repository, call)?;
        let git = git.open(&repository, call)?;
        let config = git.config(call)?;
        // The URL's credentials may have changed.
        if let Some(url) = url.filter(|url| config.get("remote.origin.url") != Some(url)) {
            git.set_config("remote.origin.url", url.clone(), call)?;
        }
        return git.activate_submodules(call);
    }
    // Each try gets a new directory, since the git of a killed process may still be writing to the last one.
    let scratch = Scratch::new(dir.to_owned()).directory()?;
    let incoming = scratch.path().join(INCOMING);
    match url {
        Some(url) => git.clone_bare(url, &incoming, call)?,
        None => git.init_bare(&incoming, call)?,
    }
    let git = git.open(&incoming, call)?;
    // A bare clone copies the remote's branches, which would look like local work once the remote moves back.
    git.delete_refs_under("refs/heads/", call)?;
    git.activate_submodules(call)?;
    disk::rename(&incoming, &repository).during("create", &repository)
}
