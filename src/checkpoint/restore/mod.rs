//! Puts files back: plan, prepare the new files, back up the old ones, and only then touch the work tree. Blocks.

mod backup;
mod files;
mod head;
mod index;
mod merge;
mod moved;
mod obstacles;
mod plan;
mod report;
mod spelling;
mod steps;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::backup::{back_up, keep_what_does_not_fit};
use self::files::plan_files;
use self::head::plan_head;
use self::index::{IndexPlan, IndexRequest, plan_index};
use self::merge::merge_edited_files;
use self::obstacles::avoid_obstacles;
use self::plan::{KeptReason, RestorePlan};
use self::report::find_gone;
use self::steps::{directory_steps, prepare_files};
use super::contents::ContentReader;
use super::context::{Context, LoadedCheckpoint};
use super::lfs::LfsFiles;
use super::scan::{Purpose, Scan};
use crate::error::{Code, Error, Result};
use crate::git::{Head, Operation};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;
use crate::text::Text;
use crate::wire::Reply;
use crate::write::{HeadMove, Refusal, Transaction, WriteError, WriteTurn};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreOptions {
    paths: Option<Vec<Text>>,
    dry_run: Option<bool>,
    index: Option<bool>,
    commits: Option<bool>,
    merge: Option<bool>,
}

impl RestoreOptions {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }
}

pub struct Restored {
    /// The id of the checkpoint that undoes this restore. `None` after a dry run, and if nothing had to change.
    pub(super) backup: Option<String>,
    pub(super) plan: RestorePlan,
    gone: BTreeSet<RepoPathBuf>,
    head: Head,
    ended: Option<Operation>,
}

impl Restored {
    pub fn reply(&self) -> Reply {
        #[derive(Serialize)]
        struct RestoreSummary<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            backup: Option<&'a String>,
            head: &'a Head,
            #[serde(skip_serializing_if = "Option::is_none")]
            ended: Option<Operation>,
        }
        #[derive(Serialize)]
        struct KeptPath<'a> {
            path: &'a RepoPath,
            reason: KeptReason,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            gone: bool,
        }
        let files = self.plan.steps.iter().filter(|(_, step)| step.concerns_a_file());
        let [written, deleted] = [true, false].map(|arrives| {
            files
                .clone()
                .filter(|(_, step)| step.to.content().is_some() == arrives)
                .map(|(path, _)| path)
                .collect::<Vec<_>>()
        });
        let kept: Vec<_> = self
            .plan
            .kept
            .iter()
            .map(|(path, reason)| KeptPath { path, reason: *reason, gone: self.gone.contains(path) })
            .collect();
        Reply::new(&RestoreSummary { backup: self.backup.as_ref(), head: &self.head, ended: self.ended })
            .extend(&["written"], &written)
            .extend(&["deleted"], &deleted)
            .extend(&["kept"], &kept)
    }
}

/// With `until`, only what changed from `id` to that checkpoint is undone. Without a `turn` it is a dry run.
pub fn restore(
    context: &mut Context<'_>,
    id: &str,
    until: Option<&str>,
    options: &RestoreOptions,
    turn: Option<WriteTurn>,
) -> Result<Restored> {
    let (repo, call) = (context.repo(), context.call);
    let selection = &Selection::within(&repo.root, options.paths.as_deref())?;
    let transaction = turn.map(|turn| Transaction::begin(repo, turn, call)).transpose();
    let transaction = transaction.map_err(|error| error.into_error(repo))?;
    let mut target = context.load_own(id)?;
    let mut later = until.map(|until| context.load_own(until)).transpose()?;
    context.locked.spared_checkpoints = [Some(id), until].into_iter().flatten().map(String::from).collect();
    let mut scan =
        context.scan_like(&later.as_ref().unwrap_or(&target).record, selection, Purpose::Restore)?;
    let head_move = &decide_head(context, &target, later.as_ref(), &scan, options)?;

    let mut lfs = LfsFiles::new(repo, call);
    let (mut plan, mut brought, uncaptured) =
        plan_files(context, (&mut target, later.as_mut()), &mut scan, head_move, selection, &mut lfs)?;
    if let Some(until) = until.filter(|_| options.merge == Some(true)) {
        merge_edited_files(context, &mut plan, [id, until], &lfs, &mut brought.merged)?;
    }
    if target.record.is_backup {
        lfs.look_up(
            plan.steps.iter().filter(|(_, step)| step.from.content().is_some()).map(|(path, _)| path),
        )?;
    } else {
        keep_what_does_not_fit(context, &mut plan, &lfs)?;
    }
    avoid_obstacles(&mut plan, repo, call)?;
    let (is_asked, until, now) = (options.index, later.as_ref(), &scan);
    let request =
        IndexRequest { is_asked, target: &target, until, now, head_move, brought: &brought.paths, selection };
    let index = plan_index(context, &request, &mut plan)?;
    let wanted = plan.steps.values().filter_map(|step| step.to.content());
    let wanted = wanted.chain(index.iter().flat_map(IndexPlan::lost_blobs));
    let contents = ContentReader::gather(context, wanted, &lfs, &brought.merged)?;

    let gone = find_gone(context, &plan, &target, &uncaptured)?;
    let mut backup = None;
    if let Some(mut transaction) = transaction {
        if let Some(index) = &index {
            index.store_lost_blobs(repo, &contents, id, call)?;
        }
        prepare_files(&mut transaction, &repo.root, &mut plan, (&contents, id), call)?;
        drop(contents);
        let changes_git =
            !head_move.is_nothing() || index.as_ref().is_some_and(|it| !it.edit.changes.is_empty());
        // The lock comes first, so that a restore which cannot have it leaves no backup.
        if changes_git {
            lock_index_as_scanned(context, &mut transaction, &scan)?;
        }
        if changes_git || !plan.steps.is_empty() {
            let label = format!("Before restoring {id}");
            let unstages_all =
                index.is_some() && scan.operation.is_none() && options.paths.is_none() && until.is_none();
            backup =
                Some(back_up(context, &mut plan, index.as_ref(), &lfs, (head_move, scan.operation), label)?);
            carry_out(context, transaction, &mut plan, index, head_move)?;
            if unstages_all && !target.record.is_backup {
                repo.drop_message_prepared_since(context.locked.store.time_of(&target.record))?;
            }
        }
    } else {
        for (path, step) in &plan.steps {
            step.to.content().map_or(Ok(()), |content| contents.copy(content, std::io::sink(), id, path))?;
        }
    }

    Ok(Restored {
        backup,
        plan,
        gone,
        head: head_move.to.clone(),
        ended: head_move.ends.as_ref().map(|it| it.kind),
    })
}

/// HEAD stays where it is unless the whole work tree goes back.
fn decide_head(
    context: &Context<'_>,
    target: &LoadedCheckpoint,
    until: Option<&LoadedCheckpoint>,
    scan: &Scan,
    options: &RestoreOptions,
) -> Result<HeadMove> {
    let is_whole = |loaded: &LoadedCheckpoint| {
        loaded.record.is_of_repository() && loaded.manifest.scope.selection.is_everything()
    };
    let takes_commits = options.commits == Some(true);
    if context.repo().has_repository
        && options.paths.is_none()
        && (target.record.is_backup || is_whole(target))
        && until.is_none_or(is_whole)
    {
        plan_head(context, &target.record, until.map(|until| &until.record), scan, takes_commits)
    } else if takes_commits {
        Err(Error::invalid("Invalid `commits`: it needs a checkpoint of a whole repository, and no `paths`."))
    } else {
        Ok(HeadMove::staying_at(&scan.head))
    }
}

/// Keeps other gits from committing, merging or switching, and checks that none has since the scan.
fn lock_index_as_scanned(
    context: &Context<'_>,
    transaction: &mut Transaction<'_>,
    scan: &Scan,
) -> Result<()> {
    let (repo, call) = (context.repo(), context.call);
    transaction.lock_index(call).map_err(|error| error.into_error(repo))?;
    if repo.head(call)? == scan.head && repo.open_operation(call)? == scan.operation {
        return Ok(());
    }
    Err(head_has_moved())
}

fn head_has_moved() -> Error {
    Error::new(
        Code::Locked,
        "Someone has just committed, merged or switched, so nothing was restored. Try again.",
    )
}

fn carry_out(
    context: &Context<'_>,
    mut transaction: Transaction<'_>,
    plan: &mut RestorePlan,
    index: Option<IndexPlan>,
    head_move: &HeadMove,
) -> Result<()> {
    transaction.retain_files(|path| plan.steps.contains_key(path));
    transaction.change_directories(directory_steps(plan));
    transaction.edit_index(index.map(|index| index.edit).unwrap_or_default());
    if !head_move.is_nothing() {
        transaction.move_head(head_move.clone());
    }
    let left_out = transaction.run_what_fits(context.call).map_err(|error| match error {
        WriteError::Refused(Refusal::Overtaken) => head_has_moved(),
        other => other.into_error(context.repo()),
    })?;
    for (path, obstacle) in left_out.files {
        plan.give_up(&path, obstacle.into());
    }
    plan.kept.extend(left_out.entries.into_iter().map(|(path, obstacle)| (path, obstacle.into())));
    Ok(())
}
