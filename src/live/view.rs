//! The answer to a query, worked out from the status with the default options.

use bstr::ByteSlice;

use crate::git::Index;
use crate::status::{self, Entry, Ignored, Kind, Query, Renames, Selection, Status, StatusCode, Untracked};

pub struct View {
    selection: Selection,
    untracked: Untracked,
    renames: bool,
    details: bool,
}

impl View {
    /// `None` for a query that asks for more than the default status holds.
    pub fn new(query: &Query, selection: &Selection, details: bool) -> Option<Self> {
        let (untracked, renames) = query.untracked.zip(query.renames)?;
        let is_derivable = query.ignored == Ignored::No
            && renames != Renames::Copies
            && query.ignore_submodules.is_none()
            && query.overrides_untracked_config
            && (untracked != Untracked::Normal || selection.is_everything());
        is_derivable.then(|| Self {
            selection: selection.clone(),
            untracked,
            renames: renames == Renames::On,
            details,
        })
    }

    /// `None` where git might answer otherwise.
    pub fn of(&self, full: &Status, index: Option<&Index>) -> Option<Status> {
        let is_whole = self.selection.is_everything();
        // The warnings may concern other paths.
        if !full.warnings.is_empty() && (!is_whole || self.untracked == Untracked::No) {
            return None;
        }
        let mut entries = Vec::new();
        for entry in &full.entries {
            let is_selected = is_whole || self.selection.contains(&entry.path);
            let source_is_selected =
                entry.original_path().map_or(is_selected, |path| self.selection.contains(path));
            match entry.tracked.as_deref() {
                // Rename detection lets a conflicted file hide a deleted one, which another query would list.
                _ if entry.kind == Kind::Unmerged && !(is_whole && self.renames) => return None,
                _ if !is_selected && !source_is_selected => {}
                None => self.add_untracked(entry, index, &mut entries)?,
                // Without untracked files git does not look for them in submodules either.
                Some(tracked)
                    if self.untracked == Untracked::No
                        && tracked.submodule.is_some_and(|flags| flags.untracked) =>
                {
                    return None;
                }
                Some(tracked) if tracked.origin.is_none() => entries.push(entry.clone()),
                Some(_) if self.renames && is_selected && source_is_selected => entries.push(entry.clone()),
                // The end that is left could pair with another; and an unstaged rename hides what is staged at its source.
                Some(tracked)
                    if self.renames
                        || tracked.worktree == StatusCode::Renamed
                        || tracked.submodule.is_some() =>
                {
                    return None;
                }
                Some(_) => {
                    entries.extend(is_selected.then(|| status::as_addition(entry.clone())));
                    entries.extend(source_is_selected.then(|| status::as_deletion(entry.clone())).flatten());
                }
            }
        }
        entries.sort_by(|left, right| left.order().cmp(&right.order()));
        for tracked in entries.iter_mut().filter_map(|entry| entry.tracked.as_mut()).filter(|_| !self.details)
        {
            tracked.details = None;
        }
        Some(full.with_entries(entries))
    }

    fn add_untracked(&self, entry: &Entry, index: Option<&Index>, entries: &mut Vec<Entry>) -> Option<()> {
        match self.untracked {
            Untracked::No => {}
            Untracked::All => entries.push(entry.clone()),
            Untracked::Normal => {
                let index = index?;
                let end = entry.path.find_iter("/").find(|&end| index.under(&entry.path[..end]).is_empty());
                let shown = end.map_or(&*entry.path, |end| &entry.path[..=end]);
                // Git leaves out a directory that stands where a tracked file did.
                let is_hidden = end.is_some_and(|end| !index.at(&entry.path[..end]).is_empty());
                if !is_hidden
                    && entries.last().is_none_or(|last| last.kind != Kind::Untracked || *last.path != *shown)
                {
                    entries.push(Entry::new(Kind::Untracked, shown.into(), None));
                }
            }
        }
        Some(())
    }
}
