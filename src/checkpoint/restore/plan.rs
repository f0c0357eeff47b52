//! Decides what a restore or a revert would do at each path. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::checkpoint::current::{CurrentState, CurrentTree};
use crate::checkpoint::manifest::Manifest;
use crate::error::Result;
use crate::git::Obstacle;
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

/// The change of one path.
#[derive(Clone, Copy)]
pub struct RestoreStep {
    pub from: PathState,
    pub to: PathState,
}

/// Why a restore leaves a path as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum KeptReason {
    NotCaptured,
    ChangedSince,
    Blocked,
}

impl From<Obstacle> for KeptReason {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Changed => Self::ChangedSince,
            Obstacle::Blocked => Self::Blocked,
        }
    }
}

#[derive(Default)]
pub struct RestorePlan {
    /// Sorted, so a directory comes before what it holds.
    pub steps: BTreeMap<RepoPathBuf, RestoreStep>,
    pub kept: BTreeMap<RepoPathBuf, KeptReason>,
    /// The paths that can be written only after a spelling of theirs in another letter case has been deleted.
    pub case_renames: BTreeSet<RepoPathBuf>,
    /// The files that a revert keeps because they were edited after its later checkpoint.
    pub edited: Vec<EditedFile>,
}

/// A file's states in a revert's two checkpoints, and in the work tree.
pub struct EditedFile {
    pub path: RepoPathBuf,
    pub before: PathState,
    pub after: PathState,
    pub now: PathState,
}

impl RestoreStep {
    /// Whether the step writes or deletes a file. Other steps are not reported: directories come and go with
    /// their files.
    pub fn concerns_a_file(self) -> bool {
        self.from.content().or(self.to.content()).is_some()
    }
}

impl RestorePlan {
    pub fn restore(target: &Manifest, current: &mut CurrentTree<'_>, selection: &Selection) -> Result<Self> {
        let mut plan = Self::default();
        for path in target.may_differ_from(current.manifest) {
            if selection.contains(&path) && target.concerns(&path) {
                let now = current.at(&path)?;
                plan.decide(target.at(&path, now.state), path, now, current);
            }
        }
        Ok(plan)
    }

    pub fn revert(
        from: &Manifest,
        to: &Manifest,
        current: &mut CurrentTree<'_>,
        selection: &Selection,
    ) -> Result<Self> {
        let mut plan = Self::default();
        for (path, before, after) in from.changes_to(to) {
            if !(selection.contains(&path) && from.concerns(&path) && to.concerns(&path)) {
                continue;
            }
            let now = current.at(&path)?;
            // `to` may not have captured that the file was deleted, and bringing it back overwrites nothing.
            let is_gone = after == PathState::Unknown && now.state == PathState::Absent;
            if now.state == after || now.state == before || before == PathState::Unknown || is_gone {
                plan.decide(before, path, now, current);
            } else if [before, after].iter().any(|state| state.content().is_some()) {
                let edited = EditedFile { path: path.clone(), before, after, now: now.state };
                plan.edited.extend(now.is_captured.then_some(edited));
                plan.kept.insert(
                    path,
                    if after == PathState::Unknown {
                        KeptReason::NotCaptured
                    } else {
                        KeptReason::ChangedSince
                    },
                );
            }
        }
        Ok(plan)
    }

    fn decide(&mut self, wanted: PathState, path: RepoPathBuf, now: CurrentState, current: &CurrentTree<'_>) {
        let step = RestoreStep { from: now.state, to: wanted };
        let kept = match (now.state, wanted) {
            (PathState::Unknown, _) => Some(KeptReason::NotCaptured),
            _ if now.state == wanted => None,
            (PathState::Absent | PathState::Directory { .. }, PathState::Unknown) => None,
            (_, PathState::Unknown) => Some(KeptReason::NotCaptured),
            (PathState::Absent, _) if current.is_left_out_as(&path, wanted) => {
                wanted.content().map(|_| KeptReason::NotCaptured)
            }
            _ if now.is_captured => {
                self.steps.insert(path, step);
                return;
            }
            (PathState::Directory { .. }, _) => wanted.content().map(|_| KeptReason::Blocked),
            _ => Some(KeptReason::NotCaptured),
        };
        self.kept.extend(kept.map(|kept| (path, kept)));
    }

    /// Adds the directories that the steps need, and that no step makes.
    pub fn add_parents(&mut self, target: &Manifest, current: &mut CurrentTree<'_>) -> Result<()> {
        let arriving = self.steps.iter().filter(|(_, step)| step.to != PathState::Absent);
        let mut parents = BTreeSet::new();
        for (path, _) in arriving {
            // The walk stops at a directory that is in the set already, since all above it are too.
            let _ = path
                .ancestors()
                .rev()
                .find(|parent| parent.is_empty() || !parents.insert(RepoPathBuf::from(*parent)));
        }
        for parent in parents {
            if !self.steps.contains_key(&parent) && current.at(&parent)?.state == PathState::Absent {
                let mode = target
                    .recorded(&parent)
                    .and_then(PathState::directory_mode)
                    .unwrap_or(target.usual.directory);
                self.steps.insert(
                    parent,
                    RestoreStep { from: PathState::Absent, to: PathState::Directory { mode } },
                );
            }
        }
        Ok(())
    }

    /// Drops the path's step. If that was about a file, the path is reported as kept.
    pub fn give_up(&mut self, path: &RepoPath, reason: KeptReason) {
        if self.steps.remove(path).is_some_and(RestoreStep::concerns_a_file) {
            self.kept.insert(path.to_owned(), reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use gix_hash::Kind;

    use super::KeptReason::{ChangedSince, NotCaptured};
    use super::*;
    use crate::call::Scope;
    use crate::checkpoint::base::UsualModes;
    use crate::checkpoint::scope::CaptureScope;
    use crate::git::ContentId;
    use crate::ignore::SavedRules;
    use crate::probe::PathState::{Absent, Unknown};
    use crate::probe::Probe;
    use crate::snapshot::SnapshotOptions;
    use crate::testing;

    const PATH: &str = "dir/file";
    const DIRECTORY: PathState = PathState::Directory { mode: 0o755 };

    #[derive(Debug, PartialEq)]
    enum PathOutcome {
        Nothing,
        ChangeTo(PathState),
        Keep(KeptReason),
    }
    use PathOutcome::{ChangeTo, Keep, Nothing};

    fn file(mode: u32, content: &str) -> PathState {
        PathState::File { mode, id: ContentId::of(Kind::Sha1, content.as_bytes()).unwrap() }
    }

    fn manifest(state: PathState) -> Manifest {
        Manifest {
            base: Arc::default(),
            usual: UsualModes::default(),
            overlay: (state != Absent).then(|| (PATH.into(), state)).into_iter().collect(),
            scope: CaptureScope::new(&SnapshotOptions::default(), &[], SavedRules::default(), Arc::default()),
        }
    }

    /// Plans against a work tree with `now` at `PATH`. For `Unknown`, a file is there that the scan did not capture.
    fn plan(now: PathState, make: impl FnOnce(&mut CurrentTree<'_>) -> Result<RestorePlan>) -> RestorePlan {
        let root = tempfile::tempdir().unwrap();
        if now == Unknown {
            std::fs::create_dir(root.path().join("dir")).unwrap();
            std::fs::write(root.path().join(PATH), "ignored").unwrap();
        }
        let call = Scope::host().unwrap().call();
        let probe = Probe::under(root.path(), Kind::Sha1, &call).unwrap();
        make(&mut CurrentTree::new(&manifest(now), probe)).unwrap()
    }

    fn outcome(plan: &RestorePlan) -> PathOutcome {
        match (plan.steps.get(testing::path(PATH)), plan.kept.get(testing::path(PATH))) {
            (None, None) => Nothing,
            (Some(step), None) => ChangeTo(step.to),
            (None, Some(reason)) => Keep(*reason),
            (Some(_), Some(_)) => panic!("the path is both changed and kept"),
        }
    }

    #[test]
    fn a_restore_changes_a_path_only_if_both_of_its_states_are_captured() {
        let old = file(0o644, "old");
        let new = file(0o644, "new");
        for (saved, now, expected) in [
            (old, old, Nothing),
            (old, new, ChangeTo(old)),
            (old, file(0o600, "old"), ChangeTo(old)),
            (old, Absent, ChangeTo(old)),
            (old, DIRECTORY, ChangeTo(old)),
            (Absent, new, ChangeTo(Absent)),
            (DIRECTORY, new, ChangeTo(DIRECTORY)),
            (old, Unknown, Keep(NotCaptured)),
            (Absent, Unknown, Keep(NotCaptured)),
            (Unknown, new, Keep(NotCaptured)),
            (Unknown, Absent, Nothing),
            (Unknown, DIRECTORY, Nothing),
        ] {
            let plan = plan(now, |current| {
                RestorePlan::restore(&manifest(saved), current, &Selection::everything())
            });
            assert_eq!(outcome(&plan), expected, "from {now:?} to {saved:?}");
        }
    }

    #[test]
    fn a_revert_changes_a_path_only_if_it_is_as_the_later_checkpoint_left_it() {
        let [old, new, edited] = ["old", "new", "edited"].map(|content| file(0o644, content));
        for (before, after, now, expected) in [
            (old, new, new, ChangeTo(old)),
            (Absent, new, new, ChangeTo(Absent)),
            (old, Absent, Absent, ChangeTo(old)),
            (old, Unknown, Absent, ChangeTo(old)),
            (old, new, old, Nothing),
            (old, old, edited, Nothing),
            (old, new, edited, Keep(ChangedSince)),
            (old, new, Absent, Keep(ChangedSince)),
            (Absent, new, edited, Keep(ChangedSince)),
            (old, Unknown, edited, Keep(NotCaptured)),
            (Unknown, new, new, Keep(NotCaptured)),
        ] {
            let everything = Selection::everything();
            let plan = plan(now, |current| {
                RestorePlan::revert(&manifest(before), &manifest(after), current, &everything)
            });
            assert_eq!(outcome(&plan), expected, "{before:?}, then {after:?}, now {now:?}");
        }
    }

    #[test]
    fn only_a_selected_path_is_restored_and_it_gets_its_directory() {
        let saved = manifest(file(0o644, "old"));
        for (selected, expected) in [("dir", &["dir", PATH][..]), ("other", &[])] {
            let plan = plan(Absent, |current| {
                let mut plan = RestorePlan::restore(&saved, current, &Selection::exactly([selected.into()]))?;
                plan.add_parents(&saved, current).map(|()| plan)
            });
            let expected: Vec<_> = expected.iter().copied().map(RepoPathBuf::from).collect();
            assert_eq!(plan.steps.into_keys().collect::<Vec<_>>(), expected);
        }
    }
}
