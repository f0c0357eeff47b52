//! Decides what a restore or a revert would do at each path. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use crate::call::Call;
use crate::checkpoint::job::Loaded;
use crate::checkpoint::picture::{Picture, selection_of};
use crate::checkpoint::present::{Now, Present};
use crate::checkpoint::state::State;
use crate::error::Result;
use crate::snapshot::Skipped;
use crate::status::Selection;
use crate::text::Text;
use crate::{disk, path};

#[derive(Clone, Copy)]
pub struct Step {
    pub from: State,
    pub to: State,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kept {
    NotCaptured,
    ChangedSince,
    Blocked,
}

#[derive(Default)]
pub struct Plan {
    /// Sorted, so a directory comes before what it holds.
    pub steps: BTreeMap<Text, Step>,
    pub kept: BTreeMap<Text, Kept>,
    /// The paths that are free only once another spelling of theirs has been deleted.
    pub respelled: BTreeSet<Text>,
}

impl Step {
    /// Directories come and go with their files, and are not reported.
    pub fn concerns_a_file(self) -> bool {
        self.from.content().or(self.to.content()).is_some()
    }
}

impl Plan {
    pub fn restore(target: &Picture, present: &mut Present<'_>, selection: &Selection) -> Result<Self> {
        let mut plan = Self::default();
        for path in target.may_differ_from(present.picture) {
            if selection.contains(&path) && target.concerns(&path) {
                let now = present.at(&path)?;
                plan.decide(target.at(&path, now.state), path, now, present);
            }
        }
        Ok(plan)
    }

    pub fn revert(
        from: &Loaded,
        to: &Loaded,
        present: &mut Present<'_>,
        selection: &Selection,
    ) -> Result<Self> {
        let mut plan = Self::default();
        for (path, before, after) in from.picture.changes_to(&to.picture) {
            if !(selection.contains(&path) && from.picture.concerns(&path) && to.picture.concerns(&path)) {
                continue;
            }
            let now = present.at(&path)?;
            // `to` may not show that a file was deleted, and to bring it back overwrites nothing.
            let is_gone = after == State::Unknown && now.state == State::Absent;
            if now.state == after || now.state == before || before == State::Unknown || is_gone {
                plan.decide(before, path, now, present);
            } else if [before, after].iter().any(|state| state.content().is_some()) {
                plan.kept.insert(
                    path,
                    if after == State::Unknown { Kept::NotCaptured } else { Kept::ChangedSince },
                );
            }
        }
        let was_skipped = selection_of(&from.record.checkpoint.skipped);
        for skipped in &to.record.checkpoint.skipped {
            let path = path::without_slash(&skipped.path);
            if selection.contains(path) && !was_skipped.contains(path) && !plan.kept.contains_key(path) {
                plan.kept.insert(skipped.path.clone(), Kept::NotCaptured);
            }
        }
        Ok(plan)
    }

    fn decide(&mut self, wanted: State, path: Text, now: Now, present: &Present<'_>) {
        let step = Step { from: now.state, to: wanted };
        let kept = match (now.state, wanted) {
            (State::Unknown, _) => Some(Kept::NotCaptured),
            _ if now.state == wanted => None,
            (State::Absent | State::Directory { .. }, State::Unknown) => None,
            (_, State::Unknown) => Some(Kept::NotCaptured),
            (State::Absent, _) if present.is_left_out_as(&path, wanted) => {
                wanted.content().map(|_| Kept::NotCaptured)
            }
            _ if now.is_captured => {
                self.steps.insert(path, step);
                return;
            }
            (State::Directory { .. }, _) => wanted.content().map(|_| Kept::Blocked),
            _ => Some(Kept::NotCaptured),
        };
        self.kept.extend(kept.map(|kept| (path, kept)));
    }

    /// Adds the directories that the steps need, and that no step makes.
    pub fn add_parents(&mut self, target: &Picture, present: &mut Present<'_>) -> Result<()> {
        let arriving = self.steps.iter().filter(|(_, step)| step.to != State::Absent);
        let mut parents = BTreeSet::new();
        for (path, _) in arriving {
            // Once a directory is in, so are all above it.
            let _ = path::ancestors(path)
                .rev()
                .find(|parent| parent.is_empty() || !parents.insert(Text::from(*parent)));
        }
        for parent in parents {
            if !self.steps.contains_key(&parent) && present.at(&parent)?.state == State::Absent {
                let mode = target
                    .recorded(&parent)
                    .and_then(State::directory_mode)
                    .unwrap_or(target.usual.directory);
                self.steps.insert(parent, Step { from: State::Absent, to: State::Directory { mode } });
            }
        }
        Ok(())
    }

    /// Reports what was skipped and has gone since, so that nobody thinks it is back.
    pub fn report_lost(
        &mut self,
        skipped: &[Skipped],
        present: &mut Present<'_>,
        selection: &Selection,
    ) -> Result<()> {
        for Skipped { path, .. } in skipped {
            let name = path::without_slash(path);
            if selection.contains(name)
                && !self.steps.contains_key(name)
                && present.at(name)?.state == State::Absent
            {
                self.kept.insert(path.clone(), Kept::NotCaptured);
            }
        }
        Ok(())
    }

    /// Reports all else that is on disk and stays because it is ignored or skipped, a directory as one path.
    pub fn report_uncaptured(
        &mut self,
        root: &Path,
        now: &Picture,
        selection: &Selection,
        call: &Call,
    ) -> Result<()> {
        let is_asked = |path: &[u8]| selection.contains(path) && now.coverage.selection.contains(path);
        let mut level = vec![Text::default()];
        while !level.is_empty() {
            let listed = disk::in_parallel(&level, 64, |batch| {
                call.check()?;
                let mut entries = Vec::new();
                for directory in batch {
                    entries.extend(disk::list(root, directory)?);
                }
                entries.retain(|(path, is_directory)| *is_directory || now.recorded(path).is_none());
                Ok(entries)
            })?;
            level.clear();
            for (path, is_directory) in listed {
                if !is_asked(&path) {
                    level.extend(
                        (is_directory && selection.touches(&path) && now.coverage.selection.touches(&path))
                            .then_some(path),
                    );
                } else if is_directory && now.recorded(&path).is_some() {
                    level.push(path);
                } else if !self.kept.contains_key(&path) {
                    self.kept
                        .insert(if is_directory { path::join(&path, b"") } else { path }, Kept::NotCaptured);
                }
            }
        }
        Ok(())
    }

    /// Turns a step into a path that is kept.
    pub fn give_up(&mut self, path: &Text, reason: Kept) {
        if self.steps.remove(path).is_some_and(Step::concerns_a_file) {
            self.kept.insert(path.clone(), reason);
        }
    }
}
