//! `fetch` and `push`, and the fetch that a pull begins with.

use bstr::ByteSlice;
use serde::Deserialize;

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, Config, FailedCommand, PushFailure, RefName};
use crate::outcome::{EarlyExit, Outcome, StepResult, UnavailableReason};
use crate::workspace::{FailureCause, exit_for_push, unless_silent};

/// Of two fetches that update one ref, the slower fails. The next try has nothing left to do.
const FETCH_TRIES: usize = 3;

#[derive(Deserialize)]
pub struct FetchOptions {
    remote: Option<String>,
}

#[derive(Deserialize)]
pub struct PushOptions {
    remote: Option<String>,
    force: Option<bool>,
}

/// What a pull has fetched for the current branch.
pub(super) struct Source {
    pub branch: BranchName,
    pub commit: CommitId,
    /// Its line in `FETCH_HEAD`.
    pub description: Vec<u8>,
    pub tracking: Option<RefName>,
}

/// A remote's name is never taken for a URL or a path.
fn check_remote<'a>(config: &Config, name: &'a str) -> Result<&'a str> {
    let is_known = config.remotes().contains(name) || config.has(format!("remote.{name}.pushurl"));
    if is_known {
        Ok(name)
    } else {
        Err(Error::invalid(format!("Invalid `remote`: there is no remote {name:?}.")))
    }
}

fn current_branch(Context { repo, call, .. }: Context<'_>) -> Result<BranchName> {
    repo.current_head(call)?
        .branch
        .ok_or_else(|| Error::invalid("HEAD is on no branch. Switch to one first."))
}

fn setting(config: &Config, key: impl AsRef<[u8]>) -> Option<String> {
    config.get(key).filter(|value| !value.is_empty()).map(|value| value.to_str_lossy().into())
}

pub fn fetch(context: Context<'_>, options: &FetchOptions) -> StepResult<Outcome> {
    let config = context.repo.config(context.call)?;
    let named = options.remote.as_deref().map(|name| check_remote(&config, name)).transpose()?;
    fetch_from(context, named, None)?.map_or(Ok(Outcome::DONE), |failed| Err(failed.into_error().into()))
}

/// Gives a failure back unless it is the network's or the server's.
fn fetch_from(
    context: Context<'_>,
    remote: Option<&str>,
    only: Option<&RefName>,
) -> StepResult<Option<FailedCommand>> {
    let Context { repo, call, .. } = context;
    let config = repo.config(call)?;
    let mut tries = 1..;
    loop {
        let Err(failed) = unless_silent(repo.fetch(remote, only, call), call)? else { return Ok(None) };
        let branch = repo.current_head(call)?.branch.unwrap_or_default();
        let asked = remote.map(String::from).or_else(|| config.remote_of(&branch)).unwrap_or_default();
        let cause = FailureCause::at_remote(&failed.output, &asked, &config);
        if cause.unavailable_reason().is_some() {
            return Err(cause.into_exit(failed));
        }
        if failed.output.exit.code != Some(1) || tries.next() == Some(FETCH_TRIES) {
            return Ok(Some(failed));
        }
    }
}

/// Fetches the current branch's upstream, or from another remote the branch of the same name.
pub(super) fn fetch_source(context: Context<'_>, named: Option<&str>) -> StepResult<Source> {
    let Context { repo, call, .. } = context;
    let (config, branch) = (repo.config(call)?, current_branch(context)?);
    let upstream = setting(&config, branch.config_key("remote")).zip(config.get(branch.config_key("merge")));
    let (remote, name) = match (upstream, named) {
        (Some((remote, merge)), _) if named.is_none_or(|named| named == remote) => {
            (remote, RefName::new(merge))
        }
        (_, Some(named)) => (check_remote(&config, named)?.into(), branch.to_ref()),
        _ => {
            return Err(Error::invalid(format!(
                "The branch {branch:?} has no upstream. Push it, or name a `remote`."
            ))
            .into());
        }
    };
    let tracking = repo.tracking_ref(&remote, &name, call)?;
    // Any fetch overwrites `FETCH_HEAD`, so its line counts only if the tracking ref agrees.
    for only in [None, Some(&name)] {
        let failure = fetch_from(context, Some(&remote), only)?;
        let known = tracking.as_ref().map(|tracking| repo.resolve(tracking, call)).transpose()?;
        let agrees =
            |(commit, _): &(CommitId, _)| known.as_ref().is_none_or(|known| known.as_ref() == Some(commit));
        if let Some((commit, description)) =
            repo.fetched(&name, call)?.filter(|it| failure.is_none() && agrees(it))
        {
            return Ok(Source { branch, commit, description, tracking });
        }
        if let Some(failed) = failure.filter(|_| only.is_some()) {
            return Err(match unless_silent(repo.remote_ref(&remote, &name, call), call)? {
                Ok(None) => EarlyExit::unavailable(UnavailableReason::NotFound, failed.output.transcript()),
                _ => failed.into_error().into(),
            });
        }
    }
    Err(Error::new(Code::Locked, "Another fetch keeps replacing what this one has fetched. Try again.")
        .into())
}

pub fn push(context: Context<'_>, options: &PushOptions) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    let (config, branch) = (repo.config(call)?, current_branch(context)?);
    repo.required_commit(&"HEAD".into(), call)?;
    let (remote, usual) = destination(&config, &branch, options.remote.as_deref())?;
    let mapped = repo.pushed_ref(&remote, &branch, call)?;
    if mapped.is_none()
        && options.remote.is_none()
        && config.get("push.default").is_some_and(|it| **it == *b"nothing")
    {
        return Err(Error::invalid("The config has `push.default=nothing`, so name the `remote`.").into());
    }
    let (remote, target) = (&remote, &mapped.unwrap_or(usual));
    let forces = options.force == Some(true);
    let if_had = |commit: Option<CommitId>| -> Result<Option<CommitId>> {
        let Some(commit) = commit else { return Ok(None) };
        Ok(repo.has_ever_contained(&branch.to_ref(), &commit, call)?.then_some(commit))
    };
    let tracking = repo.tracking_ref(remote, target, call)?.filter(|_| forces);
    let lease = if_had(tracking.map(|tracking| repo.resolve(tracking, call)).transpose()?.flatten())?;
    let attempt = |lease: Option<&CommitId>| {
        unless_silent(repo.push_branch(remote, (&branch, target), lease, call), call)
    };
    let mut pushed = attempt(lease.as_ref())?;
    // The tracking ref may be out of date, as after a push from another clone of the same commits.
    if forces
        && pushed.as_ref().is_err_and(|failed| failed.reason == PushFailure::RefusedByRemote)
        && let Ok(there) = unless_silent(repo.remote_ref(remote, target, call), call)?
        && there != lease
        && let had = if_had(there.clone())?
        && had == there
    {
        pushed = attempt(had.as_ref())?;
    }
    pushed.map(|()| Outcome::DONE).map_err(|failed| exit_for_push(failed, remote, &config))
}

/// The remote and its ref. That has the branch's own name, unless the user's config sends it to its upstream.
fn destination(config: &Config, branch: &BranchName, named: Option<&str>) -> Result<(String, RefName)> {
    let upstream = setting(config, branch.config_key("remote")).filter(|remote| remote != ".");
    let configured =
        setting(config, branch.config_key("pushremote")).or_else(|| setting(config, "remote.pushdefault"));
    let remote = match named {
        Some(named) => Some(check_remote(config, named)?.into()),
        None => configured.or_else(|| upstream.clone()).or_else(|| config.remote_of(branch)),
    };
    let remote = remote
        .ok_or_else(|| Error::invalid("The repository has no remote to push to. Add one, or name it."))?;
    let follows_upstream =
        config.get("push.default").is_some_and(|it| matches!(&**it, b"upstream" | b"tracking"));
    let merge = config
        .get(branch.config_key("merge"))
        .filter(|_| follows_upstream && upstream.as_ref() == Some(&remote));
    Ok((remote, merge.map_or_else(|| branch.to_ref(), RefName::new)))
}
