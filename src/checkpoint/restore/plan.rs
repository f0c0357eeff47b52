//! Decides what a restore or a revert would do at each path. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::checkpoint::picture::Picture;
use crate::checkpoint::present::{Now, Present};
use crate::error::Result;
use crate::path;
use crate::probe::PathState;
use crate::status::Selection;
use crate::text::Text;

#[derive(Clone, Copy)]
pub struct Step {
    pub from: PathState,
    pub to: PathState,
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
    /// The files that a revert keeps because they were edited after the turn.
    pub edited: Vec<Edited>,
}

pub struct Edited {
    pub path: Text,
    pub before: PathState,
    pub after: PathState,
    pub now: PathState,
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
        from: &Picture,
        to: &Picture,
        present: &mut Present<'_>,
        selection: &Selection,
    ) -> Result<Self> {
        let mut plan = Self::default();
        for (path, before, after) in from.changes_to(to) {
            if !(selection.contains(&path) && from.concerns(&path) && to.concerns(&path)) {
                continue;
            }
            let now = present.at(&path)?;
            // `to` may not show that a file was deleted, and to bring it back overwrites nothing.
            let is_gone = after == PathState::Unknown && now.state == PathState::Absent;
            if now.state == after || now.state == before || before == PathState::Unknown || is_gone {
                plan.decide(before, path, now, present);
            } else if [before, after].iter().any(|state| state.content().is_some()) {
                let edited = Edited { path: path.clone(), before, after, now: now.state };
                plan.edited.extend(now.is_captured.then_some(edited));
                plan.kept.insert(
                    path,
                    if after == PathState::Unknown { Kept::NotCaptured } else { Kept::ChangedSince },
                );
            }
        }
        Ok(plan)
    }

    fn decide(&mut self, wanted: PathState, path: Text, now: Now, present: &Present<'_>) {
        let step = Step { from: now.state, to: wanted };
        let kept = match (now.state, wanted) {
            (PathState::Unknown, _) => Some(Kept::NotCaptured),
            _ if now.state == wanted => None,
            (PathState::Absent | PathState::Directory { .. }, PathState::Unknown) => None,
            (_, PathState::Unknown) => Some(Kept::NotCaptured),
            (PathState::Absent, _) if present.is_left_out_as(&path, wanted) => {
                wanted.content().map(|_| Kept::NotCaptured)
            }
            _ if now.is_captured => {
                self.steps.insert(path, step);
                return;
            }
            (PathState::Directory { .. }, _) => wanted.content().map(|_| Kept::Blocked),
            _ => Some(Kept::NotCaptured),
        };
        self.kept.extend(kept.map(|kept| (path, kept)));
    }

    /// Adds the directories that the steps need, and that no step makes.
    pub fn add_parents(&mut self, target: &Picture, present: &mut Present<'_>) -> Result<()> {
        let arriving = self.steps.iter().filter(|(_, step)| step.to != PathState::Absent);
        let mut parents = BTreeSet::new();
        for (path, _) in arriving {
            // Once a directory is in, so are all above it.
            let _ = path::ancestors(path)
                .rev()
                .find(|parent| parent.is_empty() || !parents.insert(Text::from(*parent)));
        }
        for parent in parents {
            if !self.steps.contains_key(&parent) && present.at(&parent)?.state == PathState::Absent {
                let mode = target
                    .recorded(&parent)
                    .and_then(PathState::directory_mode)
                    .unwrap_or(target.usual.directory);
                self.steps
                    .insert(parent, Step { from: PathState::Absent, to: PathState::Directory { mode } });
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
