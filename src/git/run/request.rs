//! Git commands that the caller spells out.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::program::Git;
use super::{environment, failure};
use crate::call::{Call, DEFAULT_TIMEOUT, NETWORK_TIMEOUT};
use crate::error::Result;
use crate::git::Repo;
use crate::process::{self, Capture, Command, Env, Output, RunOptions, Stop};
use crate::queue::QueueTurn;
use crate::text::Text;

const NETWORK_COMMANDS: [&[u8]; 7] =
    [b"clone", b"fetch", b"ls-remote", b"pull", b"push", b"remote", b"submodule"];
/// The commands that run the hooks of a commit or a push, which may have hidden the user's edits.
const COMMANDS_WITH_CHECKS: [&[u8]; 8] =
    [b"am", b"cherry-pick", b"commit", b"merge", b"pull", b"push", b"rebase", b"revert"];
const OPTIONS_WITH_A_VALUE: [&[u8]; 6] =
    [b"-c", b"-C", b"--config-env", b"--git-dir", b"--namespace", b"--work-tree"];

pub struct GitRequest {
    pub options: RunOptions,
    pub capture: Capture,
    pub inherited: Env,
}

impl GitRequest {
    pub async fn run(self, git_path: Option<Text>, cwd: PathBuf, call: &Call) -> Result<Output> {
        let call = call.or_timeout(default_timeout(&self.options.args));
        let mut env = environment::for_git(self.inherited, None)?;
        env.apply(self.options.env.as_ref())?;
        let (git, env) = call.reading(move |call| Ok((Git::find(git_path, &env, call)?, env))).await?;
        process::run(command(&git, self.options.args, &cwd, env), self.capture, &call).await
    }

    /// The default timeout starts with the turn: each call ahead has a limit of its own.
    pub async fn run_in(self, repo: &Arc<Repo>, writes: bool, call: &Call) -> Result<Output> {
        let mut env = environment::for_git(self.inherited, Some(&repo.env_changes))?;
        repo.confine(&mut env);
        env.apply(self.options.env.as_ref())?;
        let cwd = match &self.options.cwd {
            Some(cwd) => repo.root.join(crate::path::expanded("cwd", cwd)?),
            None => repo.root.clone(),
        };
        // Worktrees share the config and the refs, and git does not wait for a lock on those.
        let turn = writes.then(|| QueueTurn::take(&repo.common_dir));
        if let Some(turn) = &turn {
            call.wait(turn.reached()).await?;
        }
        let call = call.or_timeout(default_timeout(&self.options.args));
        let checked = repo.clone();
        call.blocking(move || checked.check_not_replaced()).await??;
        let output =
            process::run(command(&repo.git, self.options.args, &cwd, env), self.capture, &call).await;
        output.map_err(|error| failure::explain_start(error, &repo.root))
    }
}

fn subcommand(args: &[Text]) -> &[u8] {
    let mut args = args.iter().map(|arg| &**arg);
    while let Some(arg) = args.next() {
        if OPTIONS_WITH_A_VALUE.contains(&arg) {
            args.next();
        } else if !arg.starts_with(b"-") {
            return arg;
        }
    }
    b""
}

fn default_timeout(args: &[Text]) -> Duration {
    if NETWORK_COMMANDS.contains(&subcommand(args)) { NETWORK_TIMEOUT } else { DEFAULT_TIMEOUT }
}

fn command(git: &Git, args: Vec<Text>, cwd: &Path, env: Env) -> Command {
    let stop = if COMMANDS_WITH_CHECKS.contains(&subcommand(&args)) {
        Stop::Interrupting
    } else {
        Stop::Terminating
    };
    Command { stop, ..git.command(args, cwd, env) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_network_commands_get_the_longer_timeout() {
        let timeout = |line: &str| default_timeout(&line.split(' ').map(Text::from).collect::<Vec<_>>());
        assert_eq!(timeout("-c a=b --no-pager push origin"), NETWORK_TIMEOUT);
        assert_eq!(timeout("-C fetch status"), DEFAULT_TIMEOUT);
        assert_eq!(timeout("stash push"), DEFAULT_TIMEOUT);
    }
}
