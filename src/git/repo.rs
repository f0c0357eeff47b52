//! One repository, seen from one of its work trees, and the three ways in which git is started there.
//!
//! Its commands and its readers are in the files beside this one, by subject.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::index::LastIndex;
use super::run::program::Git;
use super::run::timed_command::TimedCommand;

use super::{Config, GitCommand};
use crate::call::Call;
use crate::disk::Scratch;
use crate::error::Result;
use crate::process::{Env, EnvChanges};
use crate::text::Text;

/// A clone shares the remembered config and index.
#[derive(Clone)]
pub struct Repo {
    /// Where commands run: the top of the work tree, or the git directory if the work tree is not wanted.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The user's index, or a private one that stands in for it.
    pub index_file: PathBuf,
    pub scratch: Arc<Scratch>,
    pub(super) git: Git,
    /// The environment as it was when the repository was opened.
    pub env: Env,
    pub(super) env_changes: EnvChanges,
    pub(super) trust: Trust,
    /// The folder whose hooks run in place of those that the config names.
    pub hooks_dir: Option<PathBuf>,
    pub(super) object_hash: Option<gix_hash::Kind>,
    pub(super) named: Named,
    /// Whether git, started at the root, finds this repository by itself.
    pub discoverable: bool,
    /// False for a plain folder. Its `git_dir` is then only a place for gitkeel's own files, where git cannot run.
    pub has_repository: bool,
    /// `None` if git has not been asked to find this repository, and so has not judged its owner.
    pub(super) accepted: Arc<Mutex<Option<Acceptance>>>,
    pub(super) config: Arc<Mutex<Option<Arc<Config>>>>,
    pub(super) index: Arc<LastIndex>,
    /// The submodules that have been opened, by their folders.
    pub(super) nested: Arc<Mutex<HashMap<PathBuf, Self>>>,
}

/// The filters of the user's and the system's config always run. This says which of the repository's own do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Everything,
    /// The standard command lines of git-lfs and git-crypt.
    StandardFilters,
    Nothing,
}

/// Digests of what git went by when it last found a repository, so that it need not be asked while they stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Acceptance {
    pub owners: u128,
    pub settings: u128,
}

/// What a git that may write is told in its environment. Without `GIT_DIR`, it would fall back on a parent repository
/// if this one were damaged.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Named {
    Nothing,
    GitDir,
    GitDirAndWorkTree,
}

impl Repo {
    /// Another worktree of this repository.
    pub fn at_worktree(&self, root: &Path, git_dir: &Path) -> Self {
        Self {
            root: root.to_owned(),
            git_dir: git_dir.to_owned(),
            index_file: git_dir.join("index"),
            named: Named::GitDir,
            discoverable: root != git_dir,
            accepted: Arc::default(),
            nested: Arc::default(),
            hooks_dir: None,
            config: Arc::default(),
            index: LastIndex::shared(&git_dir.join("index")),
            ..self.clone()
        }
    }

    /// The same repository and index, with another folder as the work tree.
    pub fn over(&self, work_tree: &Path) -> Self {
        Self { root: work_tree.to_owned(), named: Named::GitDirAndWorkTree, ..self.clone() }
    }

    pub fn with_index(&self, file: &Path) -> Self {
        Self { index_file: file.to_owned(), index: Arc::default(), ..self.clone() }
    }

    /// Git then finds the repository itself: a hook would inherit `GIT_DIR`, and with it misdirect each git that it
    /// runs elsewhere.
    pub fn for_hooks(&self) -> Self {
        let mut env = self.env.clone();
        self.confine(&mut env);
        Self { env, named: Named::Nothing, ..self.clone() }
    }

    /// Keeps git from acting on a parent repository if this one is damaged or deleted.
    ///
    /// A ceiling is the gentler way: `GIT_DIR` would also misdirect `git -C`, `git init` and hooks.
    pub(super) fn confine(&self, env: &mut Env) {
        let inherited = env.get("GIT_CEILING_DIRECTORIES").map(Text::to_os_string).unwrap_or_default();
        let parent = self.root.parent().map(Path::to_owned);
        match std::env::join_paths(parent.into_iter().chain(std::env::split_paths(&inherited))) {
            Ok(ceilings) if self.discoverable => env.set("GIT_CEILING_DIRECTORIES", Path::new(&ceilings)),
            _ => {
                env.set("GIT_DIR", self.git_dir.as_path());
                env.set("GIT_WORK_TREE", self.root.as_path());
            }
        }
    }

    pub fn temporary_directory(&self) -> PathBuf {
        super::run::environment::temporary_directory(&self.env)
    }

    /// The git directory as git spells it after finding it by itself: through `PWD`, if that leads to the root. A
    /// conditional include can name that spelling. Blocks.
    pub(super) fn git_dir_as_named(&self) -> Text {
        let leads_to_root = |named: &PathBuf| {
            named.is_absolute() && crate::path::real(named).is_ok_and(|real| real == self.root)
        };
        let is_usual = cfg!(unix) && self.git_dir == self.root.join(".git");
        let through_pwd = self.env.path("PWD").filter(|named| is_usual && leads_to_root(named));
        through_pwd.map_or_else(|| self.git_dir.as_path().into(), |named| named.join(".git").as_path().into())
    }

    /// A command that only reads: no lock, no write, no hook and no network.
    pub(super) fn read(&self, args: &[&str]) -> GitCommand {
        GitCommand::new(&self.git, args, &self.root, &self.env)
            .env("GIT_DIR", self.git_dir_as_named())
            .env("GIT_WORK_TREE", self.root.as_path())
            .index_file(&self.index_file)
    }

    /// A command that runs as the user would run it, with their hooks.
    pub(super) fn as_user<'a>(&self, args: &[&str], call: &'a Call) -> TimedCommand<'a> {
        let mut command = GitCommand::writing(&self.git, args, &self.root, &self.env);
        if self.named >= Named::GitDir {
            command = command.env("GIT_DIR", self.git_dir_as_named());
        }
        if self.named == Named::GitDirAndWorkTree {
            command = command.env("GIT_WORK_TREE", self.root.as_path());
        }
        if let Some(hooks) = &self.hooks_dir {
            command = command.config("core.hooksPath", Text::from(hooks.as_path()));
        }
        if self.index_file != self.git_dir.join("index") {
            // A split index would write its shared part into the repository.
            command = command.partial_index(&self.index_file).config("core.splitIndex", "false");
        }
        TimedCommand::new(command, call)
    }

    /// A command that may write, and runs no hook.
    pub(super) fn without_hooks<'a>(&self, args: &[&str], call: &'a Call) -> Result<TimedCommand<'a>> {
        let git = self.as_user(args, call).with(GitCommand::without_hooks);
        if self.git.version < Config::FIRST_WITH_HOOKS {
            return Ok(git);
        }
        let config = self.config(call)?;
        Ok(git.with(|command| config.disable_hooks(command)))
    }
}
