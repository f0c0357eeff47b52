//! Putting files back: plan, stage, back up, and only then touch the work tree. Blocks.

mod apply;
mod index;
mod merge;
mod moved;
mod obstacles;
mod plan;
mod report;
mod spelling;
mod stage;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::apply::Application;
use self::index::IndexPlan;
use self::plan::{Kept, Plan};
use self::stage::Stage;
use super::base::UsualModes;
use super::contents::Contents;
use super::coverage::Coverage;
use super::job::{Job, Loaded};
use super::lfs::LfsFiles;
use super::picture::Picture;
use super::present::Present;
use super::save::Draft;
use super::survey::Survey;
use crate::error::{Error, Result};
use crate::git::Head;
use crate::ignore::SavedRules;
use crate::probe::{PathState, Probe};
use crate::snapshot::SnapshotOptions;
use crate::status::Selection;
use crate::text::Text;
use crate::wire::Reply;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreOptions {
    paths: Option<Vec<Text>>,
    dry_run: Option<bool>,
    index: Option<bool>,
    merge: Option<bool>,
}

impl RestoreOptions {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }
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
    pub fn restore(&mut self, id: &str, until: Option<&str>, options: &RestoreOptions) -> Result<Restored> {
        let worktree = self.worktree();
        let call = self.call;
        let selection = Selection::within(&worktree.root, options.paths.as_deref())?;
        let mut target = self.load_own(id)?;
        let mut until = until.map(|until| self.load_own(until)).transpose()?;
        let mut lfs = LfsFiles::new(worktree, call);
        let (mut plan, head) = self.plan(&mut target, until.as_mut(), &selection, &mut lfs)?;
        let merged = match until.as_ref().filter(|_| options.merge == Some(true)) {
            Some(until) => Some(self.merge(&mut plan, id, &until.record.checkpoint.id, &lfs)?),
            None => None,
        };
        plan.avoid_obstacles(worktree, call)?;
        let index = match options.index {
            Some(true) => self.plan_index(&target, until.as_ref(), &selection, &mut plan)?,
            _ => None,
        };

        let wanted = plan.steps.values().filter_map(|step| step.to.content());
        let wanted = wanted.chain(index.iter().flat_map(IndexPlan::lost_blobs));
        let mut elsewhere = lfs.files();
        elsewhere.extend(merged.iter().flat_map(|merged| merged.files.clone()));
        let contents = Contents::gather(self.session.store, worktree, wanted, elsewhere, call)?;
        if options.is_dry_run() {
            for (path, step) in &plan.steps {
                step.to
                    .content()
                    .map_or(Ok(()), |content| contents.copy(content, std::io::sink(), id, path))?;
            }
            return Ok(Restored { backup: None, plan });
        }
        if let Some(index) = &index {
            index.prepare(worktree, &contents, id, call)?;
        }
        let stage = Stage::fill(worktree, &mut plan, &contents, id)?;
        drop(contents);

        self.session.spared_checkpoints = [Some(&target), until.as_ref()]
            .into_iter()
            .flatten()
            .map(|loaded| loaded.record.checkpoint.id.clone())
            .collect();
        if target.record.is_backup {
            lfs.look_up(
                plan.steps.iter().filter(|(_, step)| step.from.content().is_some()).map(|(path, _)| path),
            )?;
        }
        let backup = self.back_up(&mut plan, index.as_ref(), &lfs, head, format!("Before restoring {id}"))?;
        let call = call.commit()?;
        let applied =
            Application { plan: &mut plan, stage: &stage, probe: Probe::new(worktree, None, &call)? }
                .run()
                .and_then(|()| index.map_or(Ok(()), |index| index.apply(worktree, &call)));
        applied.map_err(|error| Error {
            message: format!(
                "{} The restore stopped halfway. Run it again, or restore {backup} to undo it.",
                error.message
            ),
            ..error
        })?;
        Ok(Restored { backup: Some(backup), plan })
    }

    /// The plan may still have steps that something on disk stands in the way of.
    fn plan(
        &mut self,
        target: &mut Loaded,
        mut until: Option<&mut Loaded>,
        selection: &Selection,
        lfs: &mut LfsFiles<'_>,
    ) -> Result<(Plan, Head)> {
        let worktree = self.worktree();
        let mut survey = self.survey_like(&until.as_deref().unwrap_or(target).record, false)?;
        let mut pictures = vec![&mut target.picture, &mut survey.picture];
        pictures.extend(until.as_mut().map(|until| &mut until.picture));
        let lost = lfs.resolve_differing(&mut pictures, selection)?;

        let checkpoints: Vec<&Loaded> = [Some(&*target), until.as_deref()].into_iter().flatten().collect();
        let uncaptured = self.widen(&mut survey, &checkpoints, selection, until.is_none())?;
        let mut present = Present::new(&survey.picture, self.surveyor.probe(worktree, self.call)?);
        let mut plan = match &until {
            Some(until) => Plan::revert(&target.picture, &until.picture, &mut present, selection)?,
            None => Plan::restore(&target.picture, &mut present, selection)?,
        };
        plan.kept.extend(lost.into_iter().map(|path| (path, Kept::NotCaptured)));
        let made = self.session.store.time_of(&target.record);
        plan.spare_moved_files(target, made, &worktree.root, self.call)?;
        plan.respell(&target.picture, &worktree.root)?;
        for step in plan.steps.values_mut() {
            step.to = lfs.resolve(step.to)?;
        }
        plan.add_parents(&target.picture, &mut present)?;
        match &until {
            Some(until) => plan.report_uncaptured_between(target, until, selection),
            None => plan.report_uncaptured(target, &uncaptured, selection),
        }
        Ok((plan, survey.head))
    }

    /// Saves the plan's paths and no others, with no base, so that the backup depends on none of git's objects.
    fn back_up(
        &mut self,
        plan: &mut Plan,
        index: Option<&IndexPlan>,
        lfs: &LfsFiles<'_>,
        head: Head,
        label: String,
    ) -> Result<String> {
        let paths: Vec<_> =
            plan.steps.keys().filter(|path| !plan.respelled.contains(*path)).cloned().collect();
        let found = self.surveyor.read_anew(self.repository, &paths, self.call)?;
        let mut overlay: BTreeMap<_, _> =
            plan.steps.keys().map(|path| (path.clone(), PathState::Absent)).collect();
        let mut sizes = HashMap::default();
        for (path, found) in paths.into_iter().zip(found) {
            overlay.insert(path, lfs.refer_to(found.state));
            sizes.extend(found.state.content().map(|id| (id, found.size)));
        }
        let options = SnapshotOptions::of_nothing();
        let coverage = Coverage::new(&options, &[], SavedRules::default(), Arc::default());
        let picture = Picture { base: Arc::default(), usual: UsualModes::default(), overlay, coverage };
        let staging = index.map(|index| index.before.clone());
        let mut survey = Survey { picture, sizes, staging, head, skipped: Vec::new(), warnings: Vec::new() };
        let label = Some(label.into_bytes().into());
        let backup = self.save(&mut survey, &Draft { label, options, is_backup: true, if_changed: false })?;
        for (path, saved) in survey.picture.overlay {
            if saved != lfs.refer_to(plan.steps[&path].from) || !saved.is_known() {
                plan.give_up(&path, Kept::ChangedSince);
            }
        }
        Ok(backup.id)
    }
}
