//! What has become of an unfinished transaction's files.

use super::files::{Mover, Progress};
use super::folder::Folder;
use super::journal::{FileStep, Journal};
use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;

#[derive(Default)]
pub(super) struct Survey {
    pub edited_old: Vec<RepoPathBuf>,
    pub edited_new: Vec<RepoPathBuf>,
    pub has_steps_left: bool,
    /// The paths that hold what their step has put there, and those that hold someone else's change.
    pub taken: Vec<(RepoPathBuf, PathState)>,
    pub foreign: Vec<(RepoPathBuf, PathState)>,
}

impl Survey {
    pub fn of(repo: &Repo, journal: &Journal, folder: &Folder, call: &Call) -> Result<Self> {
        let areas = folder.areas();
        let mut mover = Mover::new(repo, journal, &areas, call)?;
        let needs_room = journal.needs_room();
        let mut survey = Self::default();
        for step @ FileStep { path, old, new, .. } in &journal.files {
            let progress = mover.progress(step)?;
            let is_taken = if step.gets_file() { progress.is_placed } else { progress.displaced.is_some() };
            survey.has_steps_left |= !is_taken;
            let is_old_spelling = !step.had_file() && !progress.is_placed && needs_room(path);
            let side = edited_side(*old, *new, &progress);
            if is_taken && progress.now == *new {
                survey.taken.push((path.clone(), progress.now));
            } else if is_taken || (side.is_some() && !is_old_spelling) {
                survey.foreign.push((path.clone(), progress.now));
            }
            match side {
                Some(Side::Old) if !is_old_spelling => survey.edited_old.push(path.clone()),
                Some(Side::New) => survey.edited_new.push(path.clone()),
                _ => {}
            }
        }
        Ok(survey)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Side {
    Old,
    New,
}

/// Whether someone's edit builds on the old file or the new one. `None` if the path holds what the step left there.
fn edited_side(old: PathState, new: PathState, progress: &Progress) -> Option<Side> {
    let Progress { is_placed, now, .. } = *progress;
    match () {
        () if is_placed && now == new => None,
        // Someone has taken the new file back, as `git stash` and `git reset --hard` do.
        () if is_placed && now == old => Some(Side::Old),
        () if is_placed => Some(Side::New),
        // A file written where a deleted one was suits either side.
        () if progress.displaced.is_some() && (now == PathState::Absent || new == PathState::Absent) => None,
        () => (now != old).then_some(Side::Old),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::ContentId;

    #[test]
    fn an_edit_belongs_to_the_version_that_was_on_disk() {
        let file =
            |bytes| PathState::File { mode: 0o644, id: ContentId::of(gix_hash::Kind::Sha1, bytes).unwrap() };
        let [old, new, edit] = [b"old", b"new", b"own"].map(|bytes| file(bytes));
        let none = PathState::Absent;
        for (versions, is_displaced, is_placed, now, expected) in [
            ((old, new), false, false, old, None),
            ((old, new), false, false, edit, Some(Side::Old)),
            ((old, new), false, false, none, Some(Side::Old)),
            ((old, new), true, false, none, None),
            ((old, new), true, false, edit, Some(Side::Old)),
            ((old, new), true, true, new, None),
            ((old, new), true, true, edit, Some(Side::New)),
            ((old, new), true, true, none, Some(Side::New)),
            ((old, new), true, true, old, Some(Side::Old)),
            ((none, new), false, false, none, None),
            ((none, new), false, false, edit, Some(Side::Old)),
            ((old, none), true, false, edit, None),
            ((old, none), false, false, edit, Some(Side::Old)),
        ] {
            let progress = Progress { displaced: is_displaced.then(RepoPathBuf::default), is_placed, now };
            assert_eq!(
                edited_side(versions.0, versions.1, &progress),
                expected,
                "{versions:?} {is_displaced} {is_placed} {now:?}"
            );
        }
    }
}
