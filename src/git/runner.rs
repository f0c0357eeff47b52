//! Git in a repository that gitkeel changes on a caller's behalf, bare or not. Everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use super::config::Config;
use super::program::{Git, Version};
use super::{GitCommand, GitOptions, Worktree, environment};
use crate::call::{Call, DEFAULT_TIMEOUT, HOOK_TIMEOUT, NETWORK_TIMEOUT};
use crate::error::{Code, Error, Result};
use crate::process::{Env, EnvChanges, Output};
use crate::text::{self, Text};

/// An editor's `git status` holds the index for a moment, and git itself does not wait for it.
const INDEX_PATIENCE: Duration = Duration::from_secs(1);
const INDEX_PAUSE: Duration = Duration::from_millis(25);
/// Git's exit code when it cannot go on at all.
const FATAL: Option<i32> = Some(128);

#[derive(Clone)]
pub struct Runner {
    git: Git,
    pub env: Env,
    /// Where commands run: the top of a work tree, or a git directory.
    pub(super) dir: PathBuf,
    git_dir: Option<PathBuf>,
    /// Whether `dir` is the work tree whatever the repository's config says.
    overrides_work_tree: bool,
    /// A private index, in place of the repository's.
    pub(super) index_file: Option<PathBuf>,
    /// Empty until `with_config` has read it.
    pub config: Arc<Config>,
}

/// Each has a default timeout of its own, because a call can be any number of them.
#[derive(Clone)]
pub struct Step<'a> {
    pub read: GitCommand,
    timeout: Duration,
    call: &'a Call,
}

/// Waits a moment for the index's lock to go, and says whether it has.
pub fn wait_for_index(git_dir: &Path) -> bool {
    let deadline = Instant::now() + INDEX_PATIENCE;
    while git_dir.join("index.lock").exists() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(INDEX_PAUSE);
    }
    true
}

impl Worktree {
    pub fn runner(&self, call: &Call) -> Result<Runner> {
        Ok(Runner {
            git: self.git.clone(),
            env: self.env.clone(),
            dir: self.root.clone(),
            git_dir: Some(self.git_dir.clone()),
            overrides_work_tree: true,
            index_file: None,
            config: self.config(call)?,
        })
    }

    /// As `runner`, but git finds the repository itself: a hook would inherit `GIT_DIR`, and with it misdirect each
    /// git that it runs elsewhere.
    pub fn runner_for_hooks(&self, call: &Call) -> Result<Runner> {
        let mut runner = self.runner(call)?.at(&self.root);
        self.confine(&mut runner.env);
        Ok(runner)
    }
}

impl Runner {
    /// In no repository as yet.
    pub fn find(options: GitOptions, inherited: Env, dir: &Path, call: &Call) -> Result<Self> {
        let env = environment::for_git(inherited, options.env.as_ref())?;
        let git = Git::find(options.git_path, &env, &call.or_timeout(DEFAULT_TIMEOUT))?;
        Ok(Self {
            git,
            env,
            dir: dir.to_owned(),
            git_dir: None,
            overrides_work_tree: false,
            index_file: None,
            config: Arc::default(),
        })
    }

    /// Naming the git directory keeps git from a parent repository if this one is damaged.
    pub fn within(&self, dir: &Path, git_dir: &Path) -> Self {
        Self { git_dir: Some(git_dir.to_owned()), ..self.at(dir) }
    }

    /// Git finds the repository itself, and so checks who owns it.
    pub fn at(&self, dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            git_dir: None,
            overrides_work_tree: false,
            index_file: None,
            ..self.clone()
        }
    }

    /// The same repository and index, with another folder as the work tree.
    pub fn over(&self, work_tree: &Path) -> Self {
        Self { dir: work_tree.to_owned(), overrides_work_tree: true, ..self.clone() }
    }

    /// For a git directory whose work tree may be gone, which git would otherwise try to enter.
    pub fn without_work_tree(&self, git_dir: &Path) -> Self {
        self.within(git_dir, git_dir).over(git_dir)
    }

    pub fn with_index(&self, file: &Path) -> Self {
        Self { index_file: Some(file.to_owned()), ..self.clone() }
    }

    pub fn with_config(self, call: &Call) -> Result<Self> {
        let config = Config::read(self.as_user(&[], call).read, &call.or_timeout(DEFAULT_TIMEOUT))?;
        Ok(Self { config: config.into(), ..self })
    }

    /// The work tree that commands run in, for reading through the engine.
    pub fn worktree(&self, call: &Call) -> Result<Worktree> {
        let (git, env) = (self.git.clone(), self.env.clone());
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        let found = Worktree::discover_with(&self.dir, git, env, EnvChanges::default(), true, &call)?;
        // Git would judge the files of that other folder, and call these clean whatever they hold.
        if crate::path::resolve(&found.root) != crate::path::resolve(&self.dir) && self.git_dir.is_some() {
            let dir = Text::from(self.dir.as_path());
            let message = format!("The repository of {dir} has its work tree elsewhere.");
            return Err(Error::new(Code::NotARepository, message).at(dir));
        }
        Ok(Worktree { index_file: self.index_file.clone().unwrap_or(found.index_file), ..found })
    }

    pub fn version(&self) -> Version {
        self.git.version
    }

    /// As the user would run it, hooks and all.
    pub fn as_user<'a>(&self, args: &[&str], call: &'a Call) -> Step<'a> {
        let mut read = GitCommand::unguarded(&self.git, args, &self.dir, &self.env).waiting_for_ref_locks();
        if cfg!(windows) {
            // A task's folder, and the one that a move stages its files in, are deeper than the user's own.
            read = read.config("core.longpaths", "true");
        }
        if let Some(git_dir) = &self.git_dir {
            read = read.env("GIT_DIR", git_dir.as_path());
        }
        if self.overrides_work_tree {
            read = read.env("GIT_WORK_TREE", self.dir.as_path());
        }
        if let Some(file) = &self.index_file {
            // A split index would write its shared part into the repository.
            read = read.partial_index(file).config("core.splitIndex", "false");
        }
        Step { read, timeout: DEFAULT_TIMEOUT, call }
    }

    /// For gitkeel's own bookkeeping, which no hook needs to hear of.
    pub fn quietly<'a>(&self, args: &[&str], call: &'a Call) -> Step<'a> {
        self.as_user(args, call).with(|read| self.config.disable_hooks(read.without_hooks()))
    }

    /// The commit that a full ref name, or `HEAD`, leads to.
    pub fn resolve(&self, name: &str, call: &Call) -> Result<Option<String>> {
        self.quietly(
            &["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
            call,
        )
        .ask()
    }

    /// The full name of the branch that a symbolic ref names.
    pub fn target_of(&self, name: &str, call: &Call) -> Result<Option<String>> {
        self.quietly(&["symbolic-ref", "--quiet", name], call).ask()
    }

    /// The names of the refs under `prefix`, which ends in "/", without it.
    pub fn names_under(&self, prefix: &str, call: &Call) -> Result<Vec<String>> {
        let listing = self.quietly(&["for-each-ref", "--format=%(refname)", prefix], call).text()?;
        let names = listing.lines().filter_map(|name| name.strip_prefix(prefix));
        Ok(names.filter(|name| *name != "HEAD").map(String::from).collect())
    }

    /// Runs the user's hook, if they have it, from the folder `hooks` if one is given.
    pub fn run_hook(&self, name: &str, args: &[&str], hooks: Option<&Path>, call: &Call) -> Result<Output> {
        let hook = self.as_user(&["hook", "run", "--ignore-missing", name, "--"], call).args(args);
        let from_there = |read: GitCommand| {
            hooks.iter().fold(read, |read, hooks| read.config("core.hooksPath", Text::from(*hooks)))
        };
        hook.with(from_there).patient().output()
    }

    /// Has git-lfs install its hooks. A refusal is no error: it leaves alone a hook that is not its own.
    pub fn install_lfs_hooks(&self, call: &Call) -> Result<()> {
        self.as_user(&["lfs", "update"], call).succeeds().map(drop)
    }

    /// False too if `ancestor` has been pruned.
    pub fn contains(&self, commit: &str, ancestor: &str, call: &Call) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        match self.quietly(&["merge-base", "--is-ancestor", ancestor, commit], call).ask() {
            Err(error) if !error.is_stop() && self.resolve(ancestor, call)?.is_none() => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }
}

impl Step<'_> {
    pub fn with(self, change: impl FnOnce(GitCommand) -> GitCommand) -> Self {
        Self { read: change(self.read), ..self }
    }

    pub fn args(self, args: &[&str]) -> Self {
        self.with(|read| read.args(args))
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        self.with(|read| read.input(input.into()))
    }

    /// For the network, and for checkouts.
    pub fn slow(self) -> Self {
        Self { timeout: NETWORK_TIMEOUT, ..self }
    }

    /// For a git that runs the user's hooks or signs.
    pub fn patient(self) -> Self {
        Self { timeout: HOOK_TIMEOUT, ..self }
    }

    /// Whatever the exit code.
    pub fn output(self) -> Result<Output> {
        self.read.output(&self.call.or_timeout(self.timeout))
    }

    /// As `output`, for a git that writes the index in `git_dir`. `None` if another git keeps the lock.
    pub fn output_once_unlocked(&self, git_dir: &Path) -> Result<Option<Output>> {
        let deadline = Instant::now() + INDEX_PATIENCE;
        let mut has_failed_unlocked = false;
        loop {
            let output = self.clone().output()?;
            let is_locked = git_dir.join("index.lock").exists();
            // The lock may have gone just after git met it, so one failure proves nothing.
            if output.exit.code != FATAL || (has_failed_unlocked && !is_locked) {
                return Ok(Some(output));
            }
            has_failed_unlocked |= !is_locked;
            if is_locked && (Instant::now() >= deadline || !wait_for_index(git_dir)) {
                return Ok(None);
            }
        }
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.read.run(&self.call.or_timeout(self.timeout))?.stdout)
    }

    /// Whether git exits with 0. One that fails is no error, but one that is killed has not answered.
    pub fn succeeds(self) -> Result<bool> {
        let output = self.clone().output()?;
        if output.exit.code.is_some() { Ok(output.succeeded()) } else { Err(self.read.failure(output)) }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into())
    }

    pub fn lines(self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(String::from).collect())
    }

    /// The records of a command with `-z`.
    pub fn records(self) -> Result<Vec<Text>> {
        Ok(text::records(&self.bytes()?).map(Text::from).collect())
    }

    /// `None` if git says no by exiting with 1.
    pub fn ask(self) -> Result<Option<String>> {
        let answer = self.read.ask(&self.call.or_timeout(self.timeout))?;
        Ok(answer.map(|answer| answer.trim_end().to_str_lossy().into()))
    }
}
