//! Git commands that the caller spells out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::program::Git;
use super::{Repo, environment, failure};
use crate::call::{Call, DEFAULT_TIMEOUT, NETWORK_TIMEOUT};
use crate::error::Result;
use crate::process::{self, Capture, Env, Output, RunOptions};
use crate::queue::Turn;
use crate::text::Text;

const NETWORK_COMMANDS: [&[u8]; 7] =
    [b"clone", b"fetch", b"ls-remote", b"pull", b"push", b"remote", b"submodule"];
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
        process::run(git.command(self.options.args, &cwd, env), self.capture, &call).await
    }

    /// The default timeout starts with the turn: each call ahead has a limit of its own.
    pub async fn run_in(self, repo: &Arc<Repo>, turn: Option<Turn>, call: &Call) -> Result<Output> {
        let mut env = environment::for_git(self.inherited, Some(&repo.env_changes))?;
        repo.confine(&mut env);
        env.apply(self.options.env.as_ref())?;
        let cwd = match &self.options.cwd {
            Some(cwd) => repo.root.join(crate::path::expanded("cwd", cwd)?),
            None => repo.root.clone(),
        };
        if let Some(turn) = &turn {
            call.wait(turn.reached()).await?;
        }
        let call = call.or_timeout(default_timeout(&self.options.args));
        let checked = repo.clone();
        call.blocking(move || checked.check_not_replaced()).await??;
        let output = process::run(repo.git.command(self.options.args, &cwd, env), self.capture, &call).await;
        output.map_err(|error| failure::explain_start(error, &repo.root))
    }
}

fn default_timeout(args: &[Text]) -> Duration {
    let mut args = args.iter().map(|arg| &**arg);
    while let Some(arg) = args.next() {
        if OPTIONS_WITH_A_VALUE.contains(&arg) {
            args.next();
        } else if NETWORK_COMMANDS.contains(&arg) {
            return NETWORK_TIMEOUT;
        } else if !arg.starts_with(b"-") {
            break;
        }
    }
    DEFAULT_TIMEOUT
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
