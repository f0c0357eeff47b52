//! Putting files back: plan, stage, back up, and only then touch the work tree. Blocks.

mod apply;
mod obstacles;
mod plan;
mod spelling;
mod stage;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::apply::Application;
use self::plan::{Kept, Plan};
use self::stage::Stage;
use super::base::UsualModes;
use super::contents::Contents;
use super::job::{Job, Loaded};
use super::picture::{Coverage, Picture};
use super::present::Present;
use super::save::Draft;
use super::state::State;
use super::survey::{Probe, Survey};
use crate::disk::Scratch;
use crate::error::{Error, Result};
use crate::git::Head;
use crate::snapshot::SnapshotOptions;
use crate::status::Selection;
use crate::text::Text;
use crate::wire::Reply;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreOptions {
    paths: Option<Vec<Text>>,
    dry_run: Option<bool>,
}

pub struct Restored {
    backup: Option<String>,
    plan: Plan,
}

impl Restored {
    pub fn reply(&self) -> Reply {
        #[derive(Serialize)]
        struct Value<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            backup: Option<&'a String>,
        }
        #[derive(Serialize)]
        struct KeptPath<'a> {
            path: &'a Text,
            reason: Kept,
        }
        let files = self.plan.steps.iter().filter(|(_, step)| step.concerns_a_file());
        let [written, deleted] = [true, false].map(|arrives| {
            files
                .clone()
                .filter(|(_, step)| step.to.content().is_some() == arrives)
                .map(|(path, _)| path)
                .collect::<Vec<_>>()
        });
        let kept: Vec<_> =
            self.plan.kept.iter().map(|(path, reason)| KeptPath { path, reason: *reason }).collect();
        Reply::new(&Value { backup: self.backup.as_ref() })
            .extend(&["written"], &written)
            .extend(&["deleted"], &deleted)
            .extend(&["kept"], &kept)
    }
}

impl Job<'_> {
    /// With `until`, only what changed from `id` to that checkpoint is undone.
    pub fn restore(&mut self, id: &str, until: Option<&str>, options: RestoreOptions) -> Result<Restored> {
        let (worktree, call) = (self.worktree(), self.call);
        let selection = call.block_on(Selection::of(worktree, options.paths, call))?;
        let (target, until) = (self.load_own(id)?, until.map(|until| self.load_own(until)).transpose()?);
        let (mut plan, head) = self.plan(&target, until.as_ref(), &selection)?;

        let wanted = plan.steps.values().filter_map(|step| step.to.content());
        let contents = Contents::gather(self.session.store, worktree, wanted, call)?;
        if options.dry_run == Some(true) {
            for (path, step) in &plan.steps {
                step.to
                    .content()
                    .map_or(Ok(()), |content| contents.copy(content, std::io::sink(), id, path))?;
            }
            return Ok(Restored { backup: None, plan });
        }
        // The git directory is nearly always on the work tree's file system, and nothing in it shows in a status.
        let stage = Stage::fill(&Scratch::new(worktree.git_dir.clone()), &plan, &contents, id)?;
        drop(contents);

        self.session.spared_checkpoints = [Some(&target), until.as_ref()]
            .into_iter()
            .flatten()
            .map(|loaded| loaded.record.checkpoint.id.clone())
            .collect();
        let backup = self.back_up(&mut plan, head, format!("Before restoring {id}"))?;
        let call = call.commit()?;
        let applied =
            Application { plan: &mut plan, stage: &stage, probe: Probe::new(worktree, None, &call)? }.run();
        applied.map_err(|error| Error {
            message: format!(
                "{} The restore stopped halfway. Run it again, or restore {backup} to undo it.",
                error.message
            ),
            ..error
        })?;
        Ok(Restored { backup: Some(backup), plan })
    }

    fn plan(
        &mut self,
        target: &Loaded,
        until: Option<&Loaded>,
        selection: &Selection,
    ) -> Result<(Plan, Head)> {
        let (worktree, latest) = (self.worktree(), until.unwrap_or(target));
        let survey = self.survey_like(&latest.record, false)?;
        let mut present = Present::new(&survey.picture, self.surveyor.probe(worktree, self.call)?, latest);
        let mut plan = match until {
            Some(until) => Plan::revert(target, until, &mut present, selection)?,
            None => Plan::restore(&target.picture, &mut present, selection)?,
        };
        plan.respell(&target.picture, &worktree.root)?;
        plan.add_parents(&target.picture, &mut present)?;
        plan.avoid_obstacles(worktree, self.call)?;
        if until.is_none() {
            plan.report_lost(&target.record.checkpoint.skipped, &mut present, selection)?;
            plan.report_uncaptured(&worktree.root, &survey.picture, selection, self.call)?;
        }
        Ok((plan, survey.head))
    }

    /// Saves the plan's paths and no others, with no base, so that the backup depends on nothing in git.
    fn back_up(&mut self, plan: &mut Plan, head: Head, label: String) -> Result<String> {
        let mut probe = Probe::new(self.worktree(), None, self.call)?;
        let (mut overlay, mut sizes) = (BTreeMap::new(), BTreeMap::new());
        for path in plan.steps.keys() {
            let found = if plan.respelled.contains(path) {
                State::Absent.into()
            } else {
                probe.look(path, u64::MAX)?
            };
            overlay.insert(path.clone(), found.state);
            sizes.insert(path.clone(), found.size);
        }
        self.surveyor.learn_from(&probe);
        let options = SnapshotOptions::of_nothing();
        let coverage = Coverage::new(&options, &[], Arc::default());
        let picture = Picture { base: Arc::default(), usual: UsualModes::default(), overlay, coverage };
        let mut survey = Survey { picture, sizes, head, skipped: Vec::new(), warnings: Vec::new() };
        let backup = self
            .save(&mut survey, &Draft { label: Some(label.into_bytes().into()), options, is_backup: true })?;
        for (path, saved) in survey.picture.overlay {
            if saved != plan.steps[&path].from || saved == State::Unknown {
                plan.give_up(&path, Kept::ChangedSince);
            }
        }
        Ok(backup.id)
    }
}
