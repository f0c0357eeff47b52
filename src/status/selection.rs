//! Limits a status to the paths that a caller named.
//!
//! `git status` takes paths only as arguments, and compares each with every file. A long list is
//! therefore applied here, to a status of the whole tree.

use std::sync::Arc;

use super::types::{Details, Entry, Kind, StatusCode, SubmoduleState, TrackedState};
use crate::call::Call;
use crate::error::Result;
use crate::git::{Mode, Repo, Selection};
use crate::text::Text;

impl Selection {
    /// As `within`, on a blocking thread.
    pub async fn of(repo: &Arc<Repo>, paths: Option<Vec<Text>>, call: &Call) -> Result<Self> {
        let Some(paths) = paths else { return Ok(Self::everything()) };
        let repo = repo.clone();
        call.reading(move |_| Self::within(&repo.root, Some(&paths))).await
    }

    /// Keeps what git would have listed for these paths. A rename with only one end selected becomes an addition or a
    /// deletion.
    pub fn filter(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut kept: Vec<_> = entries
            .into_iter()
            .filter_map(|entry| {
                match (self.contains(&entry.path), entry.original_path().map(|path| self.contains(path))) {
                    (true, None | Some(true)) => Some(entry),
                    (true, Some(false)) => Some(as_addition(entry)),
                    (false, Some(true)) if entry.kind == Kind::Renamed => as_deletion(entry),
                    (false, _) => None,
                }
            })
            .collect();
        kept.sort_by(|left, right| left.order().cmp(&right.order()));
        kept
    }
}

const HEAD: usize = 0;
const INDEX: usize = 1;
const WORKTREE: usize = 2;

fn is_staged_rename(tracked: &TrackedState) -> bool {
    matches!(tracked.index, StatusCode::Renamed | StatusCode::Copied)
}

/// Zeroes the mode and the object id of the sides where the path does not exist.
fn clear_sides(tracked: &mut TrackedState, sides: &[usize]) {
    if let Some(Details { modes, objects }) = &mut tracked.details {
        for &side in sides {
            modes[side] = Mode::NONE;
            if let Some(object) = objects.get_mut(side) {
                object.0 = object.0.kind().null();
            }
        }
    }
}

fn as_addition(mut entry: Entry) -> Entry {
    entry.kind = Kind::Changed;
    if let Some(tracked) = &mut entry.tracked {
        tracked.origin = None;
        if is_staged_rename(tracked) {
            tracked.index = StatusCode::Added;
            clear_sides(tracked, &[HEAD]);
        } else {
            tracked.worktree = StatusCode::Added;
            clear_sides(tracked, &[HEAD, INDEX]);
        }
    }
    entry
}

fn as_deletion(entry: Entry) -> Option<Entry> {
    let mut tracked = entry.tracked?;
    let path = tracked.origin.take()?.original_path;
    tracked.submodule = tracked.submodule.map(|_| SubmoduleState::default());
    if is_staged_rename(&tracked) {
        (tracked.index, tracked.worktree) = (StatusCode::Deleted, StatusCode::Unchanged);
        clear_sides(&mut tracked, &[INDEX, WORKTREE]);
    } else {
        tracked.worktree = StatusCode::Deleted;
        clear_sides(&mut tracked, &[WORKTREE]);
    }
    Some(Entry::new(Kind::Changed, path, Some(tracked)))
}
