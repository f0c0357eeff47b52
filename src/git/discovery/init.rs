//! The user's git before there is a repository: making one, and finding one.

use std::path::{Path, PathBuf};

use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::Result;
use crate::git::config;
use crate::git::repo::Trust;
use crate::git::run::environment;
use crate::git::run::program::Git;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{GitCommand, GitOptions, GitSetup, Repo, is_git_dir};
use crate::path;
use crate::process::{Env, EnvChanges};
use crate::text::Text;

pub struct UserGit {
    git: Git,
    env: Env,
}

impl UserGit {
    pub fn find(options: GitOptions, inherited: Env, call: &Call) -> Result<Self> {
        let env = environment::for_git(inherited, options.env.as_ref())?;
        Ok(Self { git: Git::find(options.git_path, &env, &call.or_timeout(DEFAULT_TIMEOUT))?, env })
    }

    /// The work tree that holds `dir`.
    pub fn discover(&self, dir: &Path, call: &Call) -> Result<Repo> {
        let Self { git, env } = self;
        let setup = GitSetup {
            git: git.clone(),
            env: env.clone(),
            env_changes: EnvChanges::default(),
            trust: Trust::Everything,
        };
        Repo::discover(dir, setup, call)
    }

    /// The repository in `common_dir`, apart from any work tree.
    pub fn open(&self, common_dir: &Path, call: &Call) -> Result<Repo> {
        let dir = common_dir.to_owned();
        let folder = Repo::without_repository(dir.clone(), dir, self.git.clone(), self.env.clone());
        Repo { trust: Trust::Everything, ..folder }.other(common_dir, common_dir, call)
    }

    /// Clones `url` into `target`, and has later fetches keep remote-tracking refs, which a bare clone would not.
    pub fn clone_bare(&self, url: &Text, target: &Path, call: &Call) -> Result<()> {
        let tracking = "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*";
        let args = ["clone", "--bare", "--origin=origin", "--config", tracking];
        let clone = self.command(&args, target.parent().unwrap_or(target), call);
        clone.with_progress().arg("--").arg(url.clone()).arg(target).run()
    }

    /// The first branch is `main`, unless the user has configured another name.
    pub fn init_bare(&self, target: &Path, call: &Call) -> Result<()> {
        let dir = target.parent().unwrap_or(target);
        let settings = config::list(self.command(config::LIST, dir, call).command, call)?;
        let mut init = self.command(&["init", "--quiet", "--bare"], dir, call);
        if crate::git::Config::fixed(settings).get("init.defaultbranch").is_none() {
            init = init.arg("--initial-branch=main");
        }
        init.arg(target).network_timeout().run()
    }

    /// Fails unless `dir` is itself a git directory, whose ownership git accepts.
    pub fn check_is_git_dir(&self, dir: &Path, call: &Call) -> Result<()> {
        let check = self.command(&["rev-parse", "--resolve-git-dir", ".", "--git-dir"], dir, call);
        check.config("safe.bareRepository", "all").run()
    }

    /// The common directory of the repository that holds `dir`.
    pub fn common_dir(&self, dir: &Path, call: &Call) -> Result<PathBuf> {
        let mut ask = self.command(&["rev-parse", "--path-format=absolute", "--git-common-dir"], dir, call);
        // The setting guards against finding a bare repository by chance, and the caller has named this one.
        if is_git_dir(dir) {
            ask = ask.config("safe.bareRepository", "all");
        }
        let line = ask.bytes()?;
        Ok(path::from_git(line.strip_suffix(b"\n").unwrap_or(&line)))
    }

    fn command<'a>(&self, args: &[&str], dir: &Path, call: &'a Call) -> TimedCommand<'a> {
        TimedCommand::new(GitCommand::writing(&self.git, args, dir, &self.env).without_hooks(), call)
    }
}
