//! Brings a status up to date by asking git about the dirty paths alone.
//!
//! HEAD and the index are unchanged, so the staged half of every entry stands. Only the work-tree half is replaced.

use std::collections::BTreeSet;
use std::sync::Arc;

use gix_index::entry::{Flags, Mode};

use crate::call::Call;
use crate::error::Result;
use crate::git::Index;
use crate::path;
use crate::status::{self, Changed, Details, Entry, Findings, Kind, Selection, Status, StatusCode, Tracked};
use crate::text::Text;
use crate::watch::Sighting;

/// Past this many tracked files, a scan with its threads and its untracked cache is as quick.
const MAX_ENTRIES: usize = 5000;
const WORKTREE_MODE: usize = 2;

/// `None` if that takes a scan.
pub async fn apply(
    old: &Arc<Status>,
    sighting: &Sighting,
    index: &Arc<Index>,
    call: &Call,
) -> Result<Option<Arc<Status>>> {
    let Some(paths) = plan(sighting, index) else { return Ok(None) };
    if paths.is_empty() {
        return Ok(Some(old.clone()));
    }
    let findings = match status::examine(&sighting.worktrees[0], index, &paths, call).await {
        Err(error) if error.is_stop() => return Err(error),
        Err(_) => return Ok(None),
        Ok(findings) => findings,
    };
    let (old, index) = (old.clone(), index.clone());
    call.blocking_if(old.is_large() || findings.untracked.len() > MAX_ENTRIES, move || {
        let entries = merge(&old.entries, &Selection::exactly(paths), findings, &index)?;
        Some(Arc::new(old.with_entries(entries)))
    })
    .await
}

/// The paths to ask about, none under another.
fn plan(sighting: &Sighting, index: &Index) -> Option<Vec<Text>> {
    let entries_at = |path: &[u8]| &index.entries()[index.at(path)];
    // Git shows a repository that stands in a file's place by its commit, which nothing here follows.
    if sighting.nested.iter().flat_map(|path| entries_at(path)).any(|entry| entry.mode != Mode::COMMIT) {
        return None;
    }
    let mut wanted = BTreeSet::new();
    for path in &sighting.dirty {
        if path.is_empty()
            || path::ancestors(path).flat_map(entries_at).any(|entry| entry.mode == Mode::COMMIT)
        {
            return None;
        }
        match path::ancestors(path)
            .find(|directory| sighting.nested.binary_search_by(|nested| (**nested).cmp(directory)).is_ok())
        {
            // Git does not look inside a repository, unless it sees tracked files there.
            Some(repository) if index.under(repository).is_empty() => {}
            Some(repository) => drop(wanted.insert(repository)),
            None => drop(wanted.insert(path)),
        }
    }
    let outermost =
        wanted.iter().filter(|path| !path::ancestors(path).any(|directory| wanted.contains(directory)));
    let paths: Vec<_> = outermost.copied().map(Text::from).collect();

    let tracked = || {
        paths.iter().flat_map(|path| index.at(path).chain(index.under(path))).map(|at| &index.entries()[at])
    };
    let is_plain = |entry: &gix_index::Entry| {
        !matches!(entry.mode, Mode::COMMIT | Mode::DIR)
            && entry.stage_raw() == 0
            && !entry.flags.contains(Flags::INTENT_TO_ADD)
    };
    (status::fit_as_arguments(paths.iter())
        && tracked().nth(MAX_ENTRIES).is_none()
        && tracked().all(is_plain))
    .then_some(paths)
}

fn merge(old: &[Entry], asked: &Selection, findings: Findings, index: &Index) -> Option<Vec<Entry>> {
    // A deleted file can pair up, as a rename, with a distant one that is marked for adding.
    let pairs_up = |tracked: &Tracked| matches!(tracked.worktree, StatusCode::Added | StatusCode::Renamed);
    if old.iter().filter_map(|entry| entry.tracked.as_deref()).any(pairs_up) {
        let was_deleted = |entry: &Entry| match entry.tracked.as_ref().map(|tracked| tracked.worktree) {
            Some(StatusCode::Deleted) => asked.contains(&entry.path),
            Some(StatusCode::Renamed) => entry.original_path().is_some_and(|path| asked.contains(path)),
            _ => false,
        };
        if old.iter().any(was_deleted)
            || findings.changed.iter().any(|changed| changed.code == StatusCode::Deleted)
        {
            return None;
        }
    }

    // It can pair up with a conflicted file too, and git then lists the deletion nowhere.
    if old.iter().any(|entry| entry.kind == Kind::Unmerged) {
        let listed = old.iter().filter_map(|entry| {
            Some(entry.tracked.as_ref()?.worktree).filter(|_| entry.kind != Kind::Unmerged)
        });
        if listed
            .chain(findings.changed.iter().map(|changed| changed.code))
            .any(|code| code == StatusCode::Deleted)
        {
            return None;
        }
    }

    let mut entries = Vec::with_capacity(old.len());
    for mut entry in old.iter().cloned() {
        if asked.contains(&entry.path) {
            let Some(tracked) =
                entry.tracked.as_mut().filter(|tracked| tracked.index != StatusCode::Unchanged)
            else {
                continue;
            };
            let index_mode = tracked.details.as_ref()?.modes[WORKTREE_MODE - 1].clone();
            set_worktree(tracked, StatusCode::Unchanged, index_mode)?;
        }
        entries.push(entry);
    }
    let staged = entries.len();
    for Changed { path, code, mode } in findings.changed {
        let unstaged = Entry::new(Kind::Changed, path, None);
        let at = entries[..staged]
            .binary_search_by(|entry| entry.order().cmp(&unstaged.order()))
            .unwrap_or(entries.len());
        if at == entries.len() {
            entries.push(Entry { tracked: Some(Box::new(unchanged(index, &unstaged.path)?)), ..unstaged });
        }
        set_worktree(entries[at].tracked.as_mut()?, code, mode)?;
    }
    entries.extend(findings.untracked.into_iter().map(|path| Entry::new(Kind::Untracked, path, None)));
    entries.sort_by(|left, right| left.order().cmp(&right.order()));
    Some(entries)
}

fn set_worktree(tracked: &mut Tracked, code: StatusCode, mode: Text) -> Option<()> {
    tracked.worktree = code;
    tracked.details.as_mut()?.modes[WORKTREE_MODE] = mode;
    Some(())
}

/// The record of a file that is the same in HEAD and in the index.
fn unchanged(index: &Index, path: &[u8]) -> Option<Tracked> {
    let entry = index.entries()[index.at(path)].first()?;
    let [mode, id] = [format!("{:06o}", entry.mode.bits()), entry.id.to_string()]
        .map(|text| Text::from(text.into_bytes()));
    let details = Some(Details { modes: vec![mode; 3], objects: vec![id; 2] });
    Some(Tracked {
        index: StatusCode::Unchanged,
        worktree: StatusCode::Unchanged,
        submodule: None,
        origin: None,
        details,
    })
}
