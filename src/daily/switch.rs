//! `switch`: takes the files, the index and HEAD to another branch in one transaction.

use serde::Deserialize;

use super::branches::{Target, check_is_free, explain};
use super::context::Context;
use crate::error::{Error, Result};
use crate::git::{BranchName, CommitId, Head, Mode, Repo};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::text::Text;
use crate::workspace::{Blockers, Checkout, check_branch};
use crate::write::HeadMove;

#[derive(Deserialize)]
pub struct SwitchOptions {
    branch: BranchName,
    create: Option<bool>,
    from: Option<Text>,
}

pub(super) fn find_target(
    context: Context<'_>,
    name: &BranchName,
    create: Option<bool>,
    from: Option<&Text>,
) -> Result<Target> {
    match (create, from) {
        (Some(true), from) => Target::new(context, name, from),
        (_, None) => Target::existing(context, name),
        (_, Some(_)) => Err(Error::invalid("Invalid `from`: it needs `create`.")),
    }
}

pub fn switch(
    context: Context<'_>,
    SwitchOptions { branch, create, from }: &SwitchOptions,
) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    check_branch("branch", branch)?;
    let (mut transaction, git) = context.begin()?;
    context.check_idle()?;
    if *create == Some(true) && from.is_none() {
        check_is_free(context, branch)?;
        // A failing `post-checkout` hook is git's exit code, although the switch has been made.
        return match git.switch_to_new(branch, call)? {
            Err(failed) if !repo.is_on_branch(&branch.to_ref(), call)? => {
                Err(explain(failed, repo, branch).into())
            }
            _ => Ok(Outcome::DONE),
        };
    }
    let head = repo.current_head(call)?;
    if head.branch.as_ref() == Some(branch) && *create != Some(true) && from.is_none() {
        return Ok(Outcome::DONE);
    }
    let target = find_target(context, branch, *create, from.as_ref())?;
    let left = head.commit.map(CommitId::from);
    Checkout { repo, blockers: Blockers::ChangesInTheWay, call }.plan(
        &mut transaction,
        left.as_ref(),
        &target.commit,
    )?;
    transaction.lock_index(call)?;
    context.check_idle()?;
    if repo.current_head(call)? != head {
        return Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()));
    }
    target.claim(context, &git)?;
    let to = Head { branch: Some(target.name.clone()), commit: Some(target.commit.0) };
    transaction.move_head(HeadMove { to, ..HeadMove::staying_at(&head) });
    transaction.run(call).inspect_err(|_| target.give_up(context))?;
    // A message that a squash has prepared is for a commit on the branch that was left.
    let _ = repo.pending_commit(call).and_then(|pending| repo.clear_pending(&pending, call));
    drop(transaction);
    // The switch is made, whatever becomes of what follows it.
    let outcome = follow_submodules(context, &git, [left.as_ref(), Some(&target.commit)]);
    if git.may_have_hook("post-checkout", call).unwrap_or(false) {
        let left = left.unwrap_or_else(|| target.commit.to_null());
        let _ =
            git.run_hook("post-checkout", &[Text::from(&left), Text::from(&target.commit), "1".into()], call);
    }
    Ok(outcome)
}

/// Moves the submodules whose pointers differ between the commits, if the user's config asks for that. The call is done
/// either way, so a failure is a warning.
pub(super) fn follow_submodules(
    Context { call, .. }: Context<'_>,
    git: &Repo,
    commits: [Option<&CommitId>; 2],
) -> Outcome {
    let follow = || {
        if !git.config(call)?.is_true("submodule.recurse") {
            return Ok(());
        }
        let changes = git.commit_changes(commits, call)?.into_iter();
        let moved: Vec<_> =
            changes.filter(|change| change.after.mode == Mode::GITLINK).map(|change| change.path).collect();
        if moved.is_empty() { Ok(()) } else { git.follow_pointers(&moved, call) }
    };
    let warnings =
        Vec::from_iter(follow().err().map(|error| format!("warning: a submodule was not updated: {error}")));
    Outcome::Done { backup: None, warnings, left_out: Vec::new() }
}
