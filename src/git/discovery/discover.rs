//! Finding the work tree that holds a directory. Git does the search, since only that checks ownership.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use serde::Deserialize;

use super::layout::{common_dir_of, git_dir_at, leads_to, nearest_root};
use crate::git::config::files::ExpectedFiles;
use crate::git::index::LastIndex;
use crate::git::repo::{Named, Trust};
use crate::git::run::program::{Git, Version};

use crate::call::Call;
use crate::disk::{self, Scratch};
use crate::error::{Code, Error, Result};
use crate::git::config;
use crate::git::run::environment;
use crate::git::{Config, GitCommand, Repo};
use crate::path;
use crate::process::{Env, EnvChanges};
use crate::text::{Text, without_newline};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenOptions {
    git_path: Option<Text>,
    env: Option<EnvChanges>,
    trusted: Option<bool>,
}

/// Which git to run, and in what environment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GitOptions {
    pub git_path: Option<Text>,
    pub env: Option<EnvChanges>,
}

/// All that a caller's options decide about how git runs. Callers share git's answers only if theirs are equal.
#[derive(Clone)]
pub struct GitSetup {
    pub(in crate::git) git: Git,
    pub(in crate::git) env: Env,
    pub(in crate::git) env_changes: EnvChanges,
    pub(in crate::git) trust: Trust,
}

impl OpenOptions {
    /// Blocks.
    pub fn into_setup(self, inherited: Env) -> Result<GitSetup> {
        let env = environment::for_git(inherited, self.env.as_ref())?;
        Ok(GitSetup {
            git: Git::locate(self.git_path, &env)?,
            env,
            env_changes: self.env.unwrap_or_default(),
            trust: match self.trusted {
                Some(true) => Trust::Everything,
                None => Trust::StandardFilters,
                Some(false) => Trust::Nothing,
            },
        })
    }
}

const QUESTIONS: [&str; 4] = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];

impl Repo {
    /// Has git find the work tree that holds `dir`, and list its config.
    pub fn discover(dir: &Path, setup: GitSetup, call: &Call) -> Result<Self> {
        let guess = nearest_root(dir).and_then(|root| Some((git_dir_at(&root).ok()??, root)));
        let expected = guess.map_or_else(
            || ExpectedFiles::stamp(Vec::new()),
            |(git_dir, root)| {
                let common_dir = path::resolve(&common_dir_of(&git_dir).unwrap_or_default());
                Self::at([root, path::resolve(&git_dir), common_dir], setup.clone()).expect_usual_config()
            },
        );
        let GitSetup { git, env, .. } = &setup;
        let rev_parse = GitCommand::new(git, &["rev-parse", "--path-format=absolute"], dir, env);
        let list = GitCommand::unguarded(git, config::LIST, dir, env);
        // On a small tree these processes are most of a first read, so they run side by side.
        let (git, (settings, located)) = disk::both(
            || git.clone().accepted(env, call),
            || disk::both(|| config::list(list, call), || locate(&rev_parse, call)),
        );
        let git = git?;
        let [root, git_dir, common_dir, object_format] = match located {
            Err(error) if error.code == Code::GitFailed => {
                return Err(without_work_tree(rev_parse, dir, error, call));
            }
            answers => answers?,
        };
        let places = [root, git_dir, common_dir].map(|dir| path::from_git(&dir));
        let repo = Self {
            discoverable: leads_to(&places[0], &places[1])?,
            object_hash: object_format.to_str_lossy().parse().ok(),
            ..Self::at(places, GitSetup { git, ..setup })
        };
        let config = settings.map(|settings| repo.remember_config(settings, expected)).unwrap_or_default();
        repo.note_accepted(&config);
        Ok(repo)
    }

    fn at([root, git_dir, common_dir]: [PathBuf; 3], setup: GitSetup) -> Self {
        let GitSetup { git, env, env_changes, trust } = setup;
        Self {
            discoverable: false,
            has_repository: true,
            index_file: git_dir.join("index"),
            index: LastIndex::shared(&git_dir.join("index")),
            scratch: Scratch::new(scratch_parent(&env, &root, &git_dir)).into(),
            named: Named::GitDirAndWorkTree,
            root,
            git_dir,
            common_dir,
            git,
            env,
            env_changes,
            trust,
            object_hash: Some(gix_hash::Kind::Sha1),
            accepted: Arc::default(),
            nested: Arc::default(),
            hooks_dir: None,
            config: Arc::default(),
        }
    }

    /// The options that this repository was opened with, for opening another in the same way.
    pub fn setup(&self) -> GitSetup {
        let Self { git, env, env_changes, trust, .. } = self;
        GitSetup { git: git.clone(), env: env.clone(), env_changes: env_changes.clone(), trust: *trust }
    }

    pub fn has_setup(&self, setup: &GitSetup) -> bool {
        (&self.git, &self.env, &self.env_changes, self.trust)
            == (&setup.git, &setup.env, &setup.env_changes, setup.trust)
    }

    /// Whether the two are the same repository and work tree, opened with the same options.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let facts = |repo: &'_ Self| (repo.object_hash, repo.discoverable, repo.has_repository);
        [&self.root, &self.git_dir, &self.common_dir, &self.index_file]
            == [&other.root, &other.git_dir, &other.common_dir, &other.index_file]
            && facts(self) == facts(other)
            && self.has_setup(&other.setup())
    }

    /// A work tree with nothing tracked and no ignore rules but those of its own `.gitignore` files. Blocks.
    pub fn of_folder(root: PathBuf, own_dir: PathBuf, setup: GitSetup, call: &Call) -> Result<Self> {
        let git = setup.git.clone().accepted(&setup.env, call)?;
        let folder = Self::without_repository(root, own_dir, git, setup.env);
        Ok(Self { env_changes: setup.env_changes, trust: setup.trust, ..folder })
    }

    /// As `of_folder`, with the same git. Blocks.
    pub fn folder_alike(&self, root: PathBuf, own_dir: PathBuf) -> Self {
        Self::without_repository(root, own_dir, self.git.clone(), self.env.clone())
    }

    pub(in crate::git) fn without_repository(root: PathBuf, own_dir: PathBuf, git: Git, env: Env) -> Self {
        let setup = GitSetup { git, env, env_changes: EnvChanges::default(), trust: Trust::Nothing };
        Self {
            has_repository: false,
            config: Mutex::new(Some(Config::without_shared_rules().into())).into(),
            ..Self::at([root, own_dir.clone(), own_dir], setup)
        }
    }

    /// Whether the root is the user's home directory. Blocks.
    pub fn is_home(&self) -> bool {
        self.env.homes().contains(&self.root)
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

    pub fn git_version(&self) -> Version {
        self.git.version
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
