//! Finding the work tree that holds a directory. Git does the search, since only that checks ownership.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use serde::Deserialize;

use super::layout::{common_dir_of, has_stores, leads_to, repository_at};
use super::program::{Git, Version};
use super::repo::Named;
use super::{Config, GitCommand, Repo, config, environment};
use crate::call::Call;
use crate::disk::{self, Scratch};
use crate::error::{Code, Error, Result};
use crate::path;
use crate::process::{Env, EnvChanges};
use crate::text::{Text, without_newline};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenOptions {
    git_path: Option<Text>,
    env: Option<EnvChanges>,
    trusted: Option<bool>,
    /// Whether the handle serves one read and is closed, so that its config need not be followed.
    #[serde(default, rename = "gitkeel:oneShot")]
    one_shot: bool,
}

/// Which git to run, and in what environment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitOptions {
    pub git_path: Option<Text>,
    pub env: Option<EnvChanges>,
}

const QUESTIONS: [&str; 4] = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];

impl Repo {
    pub fn discover(dir: &Path, options: OpenOptions, inherited: Env, call: &Call) -> Result<Self> {
        let env = environment::for_git(inherited, options.env.as_ref())?;
        let git = Git::find(options.git_path, &env, call)?;
        // On a small tree the two processes are a third of a one-shot read, so they run side by side.
        let list = options.one_shot.then(|| GitCommand::unguarded(&git, config::LIST, dir, &env));
        let trusted = options.trusted.unwrap_or(true);
        let discover = || Self::discover_with(dir, git, env, options.env.unwrap_or_default(), trusted, call);
        let (repo, settings) = match list {
            Some(list) => disk::both(discover, || config::list(list, call).ok()),
            None => (discover(), None),
        };
        let config = Mutex::new(settings.map(|settings| Config::fixed(settings).into()));
        Ok(Self { config: config.into(), ..repo? })
    }

    /// A work tree with nothing tracked and no ignore rules but those of its own `.gitignore` files. Blocks.
    pub fn of_folder(
        root: PathBuf,
        own_dir: PathBuf,
        options: OpenOptions,
        inherited: Env,
        call: &Call,
    ) -> Result<Self> {
        let env = environment::for_git(inherited, options.env.as_ref())?;
        let git = Git::find(options.git_path, &env, call)?;
        let folder = Self::without_repository(root, own_dir, git, env);
        Ok(Self {
            env_changes: options.env.unwrap_or_default(),
            trusted: options.trusted.unwrap_or(true),
            ..folder
        })
    }

    /// As `of_folder`, with the same git. Blocks.
    pub fn folder_alike(&self, root: PathBuf, own_dir: PathBuf) -> Self {
        Self::without_repository(root, own_dir, self.git.clone(), self.env.clone())
    }

    pub(super) fn without_repository(root: PathBuf, own_dir: PathBuf, git: Git, env: Env) -> Self {
        Self {
            discoverable: false,
            has_repository: false,
            index_file: own_dir.join("index"),
            scratch: Scratch::new(scratch_parent(&env, &root, &own_dir)).into(),
            named: Named::GitDirAndWorkTree,
            root,
            git_dir: own_dir.clone(),
            common_dir: own_dir,
            git,
            env,
            env_changes: EnvChanges::default(),
            trusted: false,
            object_hash: Some(gix_hash::Kind::Sha1),
            config: Mutex::new(Some(Config::without_shared_rules().into())).into(),
            index: Arc::default(),
        }
    }

    /// Whether the root is the user's home directory. Blocks.
    pub fn is_home(&self) -> bool {
        self.env.homes().contains(&self.root)
    }

    /// Opens another work tree, such as a submodule's, with the same options.
    pub fn open_alike(&self, dir: &Path, call: &Call) -> Result<Self> {
        Self::discover_with(
            dir,
            self.git.clone(),
            self.env.clone(),
            self.env_changes.clone(),
            self.trusted,
            call,
        )
    }

    /// Another repository, whose directories the caller has found. Git does not judge who owns it.
    pub fn other(&self, root: &Path, git_dir: &Path, call: &Call) -> Result<Self> {
        let common_dir = path::resolve(&common_dir_of(git_dir)?);
        let other = Self { common_dir, has_repository: true, ..self.at_worktree(root, git_dir) };
        let config = other.config(call)?;
        let format = config.get("extensions.objectformat").map_or("sha1".into(), |name| name.to_str_lossy());
        Ok(Self { object_hash: format.parse().ok(), ..other })
    }

    /// As `other`, for a git directory whose work tree may be gone, which git would otherwise try to enter.
    pub fn other_without_files(&self, git_dir: &Path, call: &Call) -> Result<Self> {
        Ok(self.other(git_dir, git_dir, call)?.over(git_dir))
    }

    /// This repository, once git has found it from the root by itself and accepted its owner.
    pub fn confirmed(&self, call: &Call) -> Result<Self> {
        let found = self.open_alike(&self.root, call)?;
        // If `core.worktree` names another folder, git judges the files there and misses every change in this one.
        if path::resolve(&found.root) != path::resolve(&self.root) {
            let dir = Text::from(self.root.as_path());
            let message = format!("The repository of {dir} has its work tree elsewhere.");
            return Err(Error::new(Code::NotARepository, message).at(dir));
        }
        Ok(self.over(&self.root))
    }

    pub(super) fn discover_with(
        dir: &Path,
        git: Git,
        env: Env,
        env_changes: EnvChanges,
        trusted: bool,
        call: &Call,
    ) -> Result<Self> {
        let rev_parse = GitCommand::new(&git, &["rev-parse", "--path-format=absolute"], dir, &env);
        let [root, git_dir, common_dir, object_format] = match locate(&rev_parse, call) {
            Err(error) if error.code == Code::GitFailed => {
                return Err(without_work_tree(rev_parse, dir, error, call));
            }
            answers => answers?,
        };
        let [root, git_dir, common_dir] = [root, git_dir, common_dir].map(|dir| path::from_git(&dir));
        Ok(Self {
            discoverable: leads_to(&root, &git_dir)?,
            has_repository: true,
            index_file: git_dir.join("index"),
            scratch: Scratch::new(scratch_parent(&env, &root, &git_dir)).into(),
            named: Named::GitDirAndWorkTree,
            root,
            git_dir,
            common_dir,
            git,
            env,
            env_changes,
            trusted,
            object_hash: object_format.to_str_lossy().parse().ok(),
            config: Arc::default(),
            index: Arc::default(),
        })
    }

    pub fn git_version(&self) -> Version {
        self.git.version
    }

    /// Blocks.
    pub fn check_exists(&self) -> Result<()> {
        if self.exists()? {
            return Ok(());
        }
        let root = Text::from(self.root.as_path());
        let what = if self.has_repository { "repository" } else { "folder" };
        Err(Error::new(Code::NotARepository, format!("The {what} at {root} has been moved or deleted."))
            .at(root))
    }

    /// Fails if git, started at the root, would find another repository there. Blocks.
    pub fn check_not_replaced(&self) -> Result<()> {
        let is_replaced = self.discoverable
            && repository_at(&self.root)?.is_some()
            && !leads_to(&self.root, &self.git_dir)?;
        if is_replaced { self.check_exists() } else { Ok(()) }
    }

    /// Whether the work tree and its repository are still where they were found.
    pub fn exists(&self) -> Result<bool> {
        if !self.has_repository {
            return Ok(self.root.symlink_metadata().is_ok_and(|found| found.is_dir()));
        }
        Ok(self.git_dir.join("HEAD").symlink_metadata().is_ok()
            && has_stores(&self.common_dir)
            && if self.discoverable { leads_to(&self.root, &self.git_dir)? } else { self.root.exists() })
    }
}

fn locate(rev_parse: &GitCommand, call: &Call) -> Result<[Text; 4]> {
    let together = QUESTIONS.into_iter().fold(rev_parse.clone(), GitCommand::arg).run(call)?.stdout;
    let lines: Vec<_> = without_newline(&together).split_str("\n").map(Text::from).collect();
    if let Ok(answers) = lines.try_into() {
        return Ok(answers);
    }
    // A path holds a newline, and rev-parse has no -z.
    let mut answers: [Text; 4] = Default::default();
    for (question, answer) in QUESTIONS.into_iter().zip(&mut answers) {
        *answer = without_newline(&rev_parse.clone().arg(question).run(call)?.stdout).into();
    }
    Ok(answers)
}

fn without_work_tree(rev_parse: GitCommand, dir: &Path, failure: Error, call: &Call) -> Error {
    let dir = Text::from(dir);
    let answers = rev_parse.arg("--is-bare-repository").arg("--is-inside-git-dir").run(call);
    let (code, message) = match answers.as_ref().map(|streams| streams.stdout.as_slice()) {
        Ok([b't', ..]) => (
            Code::Unsupported,
            "is a bare repository, which has no work tree. Open a clone or a worktree of it.",
        ),
        Ok(b"false\ntrue\n") => {
            (Code::NotARepository, "is inside a git directory. Pass a directory of the work tree.")
        }
        _ => return failure,
    };
    Error::new(code, format!("{dir} {message}")).at(dir)
}

/// The temporary directory, unless our files would show in the status there.
fn scratch_parent(env: &Env, root: &Path, git_dir: &Path) -> PathBuf {
    let temporary = environment::temporary_directory(env);
    match (path::real(&temporary), path::real(root)) {
        (Ok(real), Ok(root)) if real.starts_with(&root) => git_dir.to_owned(),
        _ => temporary,
    }
}
