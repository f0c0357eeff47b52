//! Runs git in a repository that gitkeel changes on a caller's behalf, bare or not.
//!
//! This file says where and how a `Runner` starts git. Its commands are in the files beside it, by subject.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::config::Config;
use super::program::Git;
use super::timed_command::TimedCommand;
use super::{GitCommand, GitOptions, Worktree, environment};
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::{Code, Error, Result};
use crate::process::{Env, EnvChanges};
use crate::text::Text;

#[derive(Clone)]
pub struct Runner {
    pub(super) git: Git,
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
    /// Finds the git program, and gives a runner in `dir` that is not tied to a repository yet.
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

    /// Runs in `dir` with `git_dir` named, so that git cannot fall back on a parent repository if this one is damaged.
    pub fn within(&self, dir: &Path, git_dir: &Path) -> Self {
        Self { git_dir: Some(git_dir.to_owned()), ..self.at(dir) }
    }

    /// Runs in `dir` and lets git find the repository itself, which makes it check who owns it.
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
        let config = Config::read(self.as_user(&[], call).command, &call.or_timeout(DEFAULT_TIMEOUT))?;
        Ok(Self { config: config.into(), ..self })
    }

    /// The work tree that commands run in, for reading through the engine.
    pub fn worktree(&self, call: &Call) -> Result<Worktree> {
        let call = call.or_timeout(DEFAULT_TIMEOUT);
        let found = Worktree::discover_with(
            &self.dir,
            self.git.clone(),
            self.env.clone(),
            EnvChanges::default(),
            true,
            &call,
        )?;
        // If `core.worktree` names another folder, git judges the files there and misses every change in this one.
        if crate::path::resolve(&found.root) != crate::path::resolve(&self.dir) && self.git_dir.is_some() {
            let dir = Text::from(self.dir.as_path());
            let message = format!("The repository of {dir} has its work tree elsewhere.");
            return Err(Error::new(Code::NotARepository, message).at(dir));
        }
        Ok(Worktree { index_file: self.index_file.clone().unwrap_or(found.index_file), ..found })
    }

    /// A command that runs as the user would run it, with their hooks.
    pub(super) fn as_user<'a>(&self, args: &[&str], call: &'a Call) -> TimedCommand<'a> {
        let mut command =
            GitCommand::unguarded(&self.git, args, &self.dir, &self.env).waiting_for_ref_locks();
        if cfg!(windows) {
            // A task's folder, and the one that a move stages its files in, are deeper than the user's own.
            command = command.config("core.longpaths", "true");
        }
        if let Some(git_dir) = &self.git_dir {
            command = command.env("GIT_DIR", git_dir.as_path());
        }
        if self.overrides_work_tree {
            command = command.env("GIT_WORK_TREE", self.dir.as_path());
        }
        if let Some(file) = &self.index_file {
            // A split index would write its shared part into the repository.
            command = command.partial_index(file).config("core.splitIndex", "false");
        }
        TimedCommand::new(command, call)
    }

    /// A command that runs no hook, for gitkeel's own bookkeeping.
    pub(super) fn quietly<'a>(&self, args: &[&str], call: &'a Call) -> TimedCommand<'a> {
        self.as_user(args, call).with(|command| self.config.disable_hooks(command.without_hooks()))
    }
}
