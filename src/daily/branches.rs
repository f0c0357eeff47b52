//! `createBranch` and `deleteBranch`, and the branch that a switch or a new worktree goes to.

use bstr::ByteSlice;
use serde::Deserialize;

use super::context::Context;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, FailedCommand, RefName, Repo, comes_back_to, explain_lock};
use crate::outcome::{BlockReason, EarlyExit, KeepReason, Outcome, StepResult};
use crate::text::Text;
use crate::workspace::{check_branch, keep_branch};

#[derive(Deserialize)]
pub struct CreateOptions {
    name: BranchName,
    from: Option<Text>,
}

#[derive(Deserialize)]
pub struct DeleteOptions {
    name: BranchName,
    discard: Option<bool>,
}

/// A branch that exists, or is about to.
pub(super) struct Target {
    pub name: BranchName,
    pub commit: CommitId,
    /// What it is made from, if it is new.
    start: Option<Text>,
}

impl Target {
    pub fn new(context: Context<'_>, name: &BranchName, from: Option<&Text>) -> Result<Self> {
        check_is_free(context, name)?;
        let start = from.cloned().unwrap_or_else(|| "HEAD".into());
        Ok(Self {
            name: name.clone(),
            commit: context.repo.required_commit(&start, context.call)?,
            start: Some(start),
        })
    }

    /// As in git, the name of just one remote's branch makes a branch that follows it.
    pub fn existing(context: Context<'_>, name: &BranchName) -> Result<Self> {
        let Context { repo, call, .. } = context;
        if let Some(commit) = repo.resolve(name.to_ref(), call)? {
            return Ok(Self { name: name.clone(), commit, start: None });
        }
        let config = repo.config(call)?;
        let mut found = Vec::new();
        for remote in
            config.remotes().into_iter().filter(|_| config.boolean("checkout.guess", true) != Some(false))
        {
            if let Some(tracking) = repo.tracking_ref(&remote, &name.to_ref(), call)? {
                found.extend(repo.resolve(&tracking, call)?.map(|_| (remote, tracking)));
            }
        }
        if found.len() > 1 {
            found.retain(|(remote, _)| {
                config.get("checkout.defaultremote").is_some_and(|it| **it == *remote.as_bytes())
            });
        }
        let (_, tracking) = found.pop().ok_or_else(|| no_such_branch(name))?;
        Self::new(context, name, Some(&Text::from(&tracking)))
    }

    pub fn is_new(&self) -> bool {
        self.start.is_some()
    }

    /// Makes the branch if it is new, and ends the call unless it is free and where it was.
    pub fn claim(&self, context: Context<'_>, git: &Repo) -> StepResult<()> {
        let (name, call) = (&self.name, context.call);
        if self.is_new() {
            git.create_branch(name, self.start.as_ref(), call)?
                .map_err(|failed| explain(failed, git, name))?;
        } else if git.is_used_elsewhere(name, call)? {
            return Err(EarlyExit::blocked(BlockReason::OperationInProgress, Vec::new()));
        }
        let is_there = git.resolve(name.to_ref(), call)?.as_ref() == Some(&self.commit);
        if is_there { Ok(()) } else { Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new())) }
    }

    /// Deletes a branch that `claim` has made in vain. If that fails, the branch is only in nobody's way.
    pub fn give_up(&self, context: Context<'_>) {
        let _ = self
            .is_new()
            .then(|| context.repo.delete_branch(&self.name, &self.commit, &context.call.unstoppable()));
    }
}

/// Git keeps no branch inside another, as `a/b` would be in `a`.
pub(super) fn check_is_free(Context { repo, call, .. }: Context<'_>, name: &BranchName) -> Result<()> {
    let own = name.to_ref();
    let mut taken = repo.refs_under(&format!("{}/", own.to_str_lossy()), call)?;
    for end in own.find_iter("/").skip(2).chain([own.len()]) {
        taken.extend(repo.resolve(&own[..end], call)?.map(|_| RefName::new(&own[..end])));
    }
    match taken.first().and_then(RefName::to_branch) {
        Some(taken) => {
            Err(Error::invalid(format!("The branch {taken:?} exists. Name another than {name:?}.")))
        }
        None => Ok(()),
    }
}

pub(super) fn explain(failed: FailedCommand, repo: &Repo, name: &BranchName) -> Error {
    explain_lock(failed.into_error(), &repo.common_dir, &name.to_ref())
}

fn no_such_branch(name: &BranchName) -> Error {
    Error::new(Code::RevisionNotFound, format!("There is no branch {name:?}."))
}

pub fn create_branch(
    context: Context<'_>,
    CreateOptions { name, from }: &CreateOptions,
) -> StepResult<Outcome> {
    check_branch("name", name)?;
    let Target { start, .. } = Target::new(context, name, from.as_ref())?;
    let git = &context.repo.for_hooks();
    git.create_branch(name, start.as_ref(), context.call)?.map_err(|failed| explain(failed, git, name))?;
    Ok(Outcome::DONE)
}

/// A branch has landed if HEAD or its upstream contains it.
pub fn delete_branch(
    context: Context<'_>,
    DeleteOptions { name, discard }: &DeleteOptions,
) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    check_branch("name", name)?;
    let own = name.to_ref();
    let tip = repo.resolve(&own, call)?.ok_or_else(|| no_such_branch(name))?;
    if repo.is_on_branch(&own, call)?
        || comes_back_to(&repo.git_dir, name)?
        || repo.is_used_elsewhere(name, call)?
    {
        return Ok(Outcome::Kept { reason: KeepReason::InUse });
    }
    let mut is_landed = false;
    for holder in
        [RefName::new("HEAD")].into_iter().chain(repo.branch_refs(name, call)?).filter(|it| *it != own)
    {
        is_landed = is_landed
            || repo.resolve(&holder, call)?.map_or(Ok(false), |it| repo.contains(&it, &tip, call))?;
    }
    if !is_landed && *discard != Some(true) {
        return Ok(Outcome::Kept { reason: KeepReason::Unlanded });
    }
    let backup = (!is_landed).then(|| keep_branch(repo, name, &tip, call)).transpose()?;
    match repo.for_hooks().delete_branch(name, &tip, &call.last_chance_to_stop()?)? {
        Ok(()) => Ok(Outcome::Removed { backup, leftovers: None }),
        Err(_) if repo.resolve(&own, call)?.is_some_and(|now| now != tip) => {
            Ok(Outcome::Kept { reason: KeepReason::Unlanded })
        }
        Err(failed) => Err(explain(failed, repo, name).into()),
    }
}
