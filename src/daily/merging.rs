//! `merge` and `pull`.

use bstr::ByteSlice;
use serde::Deserialize;

use super::context::Context;
use super::git_run::GitRun;
use super::merge_retry::{Try, with_retries};
use super::operations::check_replay;
use super::remotes::{Source, fetch_source};
use super::sides::Sides;
use super::switch::follow_submodules;
use crate::disk;
use crate::git::{BranchName, CommitId, Config, Repo, check_message};
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult};
use crate::text::Text;

#[derive(Deserialize)]
pub struct MergeOptions {
    revision: Text,
    message: Option<Text>,
}

#[derive(Deserialize)]
pub struct PullOptions {
    remote: Option<String>,
    rebase: Option<bool>,
}

pub fn merge(context: Context<'_>, options: &MergeOptions) -> StepResult<Outcome> {
    options.message.as_ref().map_or(Ok(()), |message| check_message("message", message))?;
    with_retries(|| try_merge(context, options))
}

fn try_merge(context: Context<'_>, MergeOptions { revision, message }: &MergeOptions) -> StepResult<Try> {
    let Context { repo, call, .. } = context;
    let (mut transaction, git) = context.begin()?;
    let theirs = repo.required_commit(revision, call)?;
    context.check_idle()?;
    let sides = Sides::of(context, theirs)?;
    if sides.is_merged() {
        return Ok(Try::Ended(Outcome::DONE));
    }
    let config = repo.config(call)?;
    let options =
        repo.current_head(call)?.branch.and_then(|branch| config.get(branch.config_key("mergeoptions")));
    let only = options
        .is_some_and(|options| options.fields().any(|option| option == b"--ff-only"))
        .then(|| Text::from("only"));
    check_fast_forward(&sides, only.as_ref().or(config.get("merge.ff")))?;
    let staged_before = sides.check_merge(context, config.is_true("merge.autostash"))?;
    let run = GitRun::of(context, &git, |git| git.merge(revision, &[], message.as_deref(), call))?;
    Try::of(context, &mut transaction, &sides, &staged_before, run)
}

/// Ends the call if the user's config allows only a fast-forward, and the branches have parted.
fn check_fast_forward(sides: &Sides, setting: Option<&Text>) -> StepResult<()> {
    let is_refused =
        setting.is_some_and(|it| **it == *b"only") && !sides.can_fast_forward() && !sides.is_merged();
    if is_refused { Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new())) } else { Ok(()) }
}

pub fn pull(context: Context<'_>, options: &PullOptions) -> StepResult<Outcome> {
    context.check_idle()?;
    let source = fetch_source(context, options.remote.as_deref())?;
    with_retries(|| try_pull(context, &source, options))
}

fn try_pull(context: Context<'_>, source: &Source, options: &PullOptions) -> StepResult<Try> {
    let Context { repo, call, .. } = context;
    let (mut transaction, mut git) = context.begin()?;
    context.check_idle()?;
    if !repo.is_on_branch(&source.branch.to_ref(), call)? {
        return Err(EarlyExit::blocked(BlockReason::BranchMoved, Vec::new()));
    }
    let sides = Sides::of(context, source.commit.clone())?;
    git.env.set(
        "GIT_REFLOG_ACTION",
        repo.env.get("GIT_REFLOG_ACTION").cloned().unwrap_or_else(|| "pull".into()),
    );
    let config = repo.config(call)?;
    let rebase = rebase_flags(&config, &source.branch, options.rebase);
    if sides.is_merged() && (rebase.is_none() || sides.can_fast_forward()) {
        return Ok(Try::Ended(Outcome::DONE));
    }
    if options.rebase.is_none() {
        check_fast_forward(
            &sides,
            config.get("pull.ff").or(config.get("merge.ff").filter(|_| rebase.is_none())),
        )?;
    }
    let stash_key = if rebase.is_some() { "rebase.autostash" } else { "merge.autostash" };
    let stashes = config.is_true(if config.has("pull.autostash") { "pull.autostash" } else { stash_key });
    let stash_flag = if stashes { "--autostash" } else { "--no-autostash" };
    let tried = if let Some(flags) = rebase.filter(|_| !sides.can_fast_forward()) {
        Try::Ended(rebase_onto(context, &git, (&sides, source), &[flags, &[stash_flag]].concat(), stashes)?)
    } else {
        let forward = match config.boolean("pull.ff", true) {
            _ if rebase.is_some() => Some("--ff-only"),
            Some(false) => Some("--no-ff"),
            _ => config.has("pull.ff").then_some("--ff"),
        };
        let may_commit = !sides.can_fast_forward() || config.has("pull.ff") || config.has("merge.ff");
        let (staged_before, message) = disk::both(
            || sides.check_merge(context, stashes),
            || may_commit.then(|| git.merge_message(source.description.clone(), call)).transpose(),
        );
        let (staged_before, message) = (staged_before?, message?);
        let flags: Vec<_> = forward.into_iter().chain([stash_flag]).collect();
        let run = GitRun::of(context, &git, |git| {
            git.merge(&Text::from(&sides.theirs), &flags, message.as_deref(), call)
        })?;
        Try::of(context, &mut transaction, &sides, &staged_before, run)?
    };
    if matches!(tried, Try::Ended(Outcome::Done { .. })) {
        let head = repo.resolve("HEAD", call)?;
        return Ok(Try::Ended(follow_submodules(context, &git, [sides.ours.as_ref(), head.as_ref()])));
    }
    Ok(tried)
}

/// `None` for a pull that merges.
fn rebase_flags(
    config: &Config,
    branch: &BranchName,
    asked: Option<bool>,
) -> Option<&'static [&'static str]> {
    let key = Some(branch.config_key("rebase"))
        .filter(|key| config.has(key))
        .unwrap_or_else(|| "pull.rebase".into());
    let keeps_merges = config.get(&key).is_some_and(|value| matches!(&**value, b"merges" | b"m"));
    let rebases = asked.unwrap_or_else(|| config.boolean(&key, false) != Some(false));
    rebases.then_some(if keeps_merges { &["--rebase-merges"] } else { &[] })
}

fn rebase_onto(
    context: Context<'_>,
    git: &Repo,
    (sides, source): (&Sides, &Source),
    flags: &[&str],
    stashes: bool,
) -> StepResult<Outcome> {
    let Context { repo, call, .. } = context;
    let Sides { ours: Some(ours), theirs, .. } = sides else { return Ok(Outcome::DONE) };
    // What the upstream once had is not the user's to replay, even if a forced push has dropped it.
    let fork =
        source.tracking.as_ref().map(|tracking| repo.fork_point(tracking, ours, call)).transpose()?.flatten();
    let is_dropped = |fork: &CommitId| repo.contains(theirs, fork, call).is_ok_and(|is_kept| !is_kept);
    let upstream = fork.as_ref().filter(|fork| is_dropped(fork)).unwrap_or(theirs);
    let own = repo.commits_outside(ours, &[upstream], call)?;
    // A rebase in place still straightens merges, and drops what the upstream has dropped.
    if sides.is_merged() && upstream == theirs && own.iter().all(|commit| commit.parents.len() == 1) {
        return Ok(Outcome::DONE);
    }
    sides.check_rebase(context, stashes)?;
    check_replay(context, &own.into_iter().map(|commit| commit.id).collect::<Vec<_>>())?;
    GitRun::of(context, git, |git| git.rebase([theirs, upstream], flags, call))?.outcome(context, true)
}
