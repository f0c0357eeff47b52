//! Git in a repository that gitkeel changes on a caller's behalf, bare or not. Everything here blocks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::config::Config;
use super::program::{Git, Version};
use super::{GitOptions, Read, Worktree, environment};
use crate::call::{Call, DEFAULT_TIMEOUT, NETWORK_TIMEOUT};
use crate::error::Result;
use crate::process::{Env, EnvChanges, Output};
use crate::text::{self, Text};

#[derive(Clone)]
pub struct Runner {
    git: Git,
    pub env: Env,
    /// Where commands run: the top of a work tree, or a git directory.
    dir: PathBuf,
    git_dir: Option<PathBuf>,
}

/// Each has a default timeout of its own, because a call can be any number of them.
#[derive(Clone)]
pub struct Step<'a> {
    pub read: Read,
    timeout: Duration,
    call: &'a Call,
}

impl Runner {
    /// In no repository as yet.
    pub fn find(options: GitOptions, inherited: Env, dir: &Path, call: &Call) -> Result<Self> {
        let env = environment::for_git(inherited, options.env.as_ref())?;
        let git = call.block_on(Git::find(options.git_path, &env, &call.or_timeout(DEFAULT_TIMEOUT)))?;
        Ok(Self { git, env, dir: dir.to_owned(), git_dir: None })
    }

    /// Naming the git directory keeps git from a parent repository if this one is damaged.
    pub fn within(&self, dir: &Path, git_dir: &Path) -> Self {
        Self { dir: dir.to_owned(), git_dir: Some(git_dir.to_owned()), ..self.clone() }
    }

    /// Git finds the repository itself, and so checks who owns it.
    pub fn at(&self, dir: &Path) -> Self {
        Self { dir: dir.to_owned(), git_dir: None, ..self.clone() }
    }

    /// The work tree that commands run in, for reading through the engine.
    pub fn worktree(&self, call: &Call) -> Result<Worktree> {
        let (git, env) = (self.git.clone(), self.env.clone());
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        call.block_on(Worktree::discover_with(&self.dir, git, env, EnvChanges::default(), true, &call))
    }

    pub fn version(&self) -> Version {
        self.git.version
    }

    /// As the user would run it, hooks and all.
    pub fn as_user<'a>(&self, args: &[&str], call: &'a Call) -> Step<'a> {
        let read = Read::unguarded(&self.git, args, &self.dir, &self.env);
        let read = self.git_dir.iter().fold(read, |read, git_dir| read.env("GIT_DIR", git_dir.as_path()));
        Step { read, timeout: DEFAULT_TIMEOUT, call }
    }

    /// For gitkeel's own bookkeeping, which no hook needs to hear of.
    pub fn quietly<'a>(&self, args: &[&str], call: &'a Call) -> Step<'a> {
        self.as_user(args, call).with(Read::without_hooks)
    }

    pub fn config(&self, call: &Call) -> Result<Config> {
        Config::read(self.quietly(&[], call).read, &call.or_timeout(DEFAULT_TIMEOUT))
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
    pub fn with(self, change: impl FnOnce(Read) -> Read) -> Self {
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

    /// Whatever the exit code.
    pub fn output(self) -> Result<Output> {
        self.call.block_on(self.read.output(&self.call.or_timeout(self.timeout)))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.call.block_on(self.read.run(&self.call.or_timeout(self.timeout)))?.stdout)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(self.bytes()?.trim_end().to_str_lossy().into())
    }

    /// The records of a command with `-z`.
    pub fn records(self) -> Result<Vec<Text>> {
        Ok(text::records(&self.bytes()?).map(Text::from).collect())
    }

    /// `None` if git says no by exiting with 1.
    pub fn ask(self) -> Result<Option<String>> {
        let answer = self.call.block_on(self.read.ask(&self.call.or_timeout(self.timeout)))?;
        Ok(answer.map(|answer| answer.trim_end().to_str_lossy().into()))
    }
}
