//! The one way in which an index is changed: from the entries that are expected to new ones. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use gix_validate::path::component;
use serde::{Deserialize, Serialize};

use super::entry::{Blob, EntryValue, Mode, NewEntry, StatData};
use super::refresh::{CleanFile, Refresher};
use super::rewrite::{KnownTrees, Splice, rewrite};
use super::table::Index;
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{Config, Repo, Selection};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Git refuses a deeper tree.
const MAX_DEPTH: usize = 2048;

/// The change of one path. No entry stands for its absence, and several for a conflict.
#[derive(Clone, Serialize, Deserialize)]
pub struct EntryChange {
    pub old: Vec<EntryValue>,
    pub new: Vec<EntryValue>,
    /// How to know the file that the new entry stands for. Without it, that file's bytes must be the blob's.
    #[serde(skip)]
    pub file: Option<CleanFile>,
}

#[derive(Clone, Default)]
pub struct IndexEdit {
    pub changes: BTreeMap<RepoPathBuf, EntryChange>,
    /// Trees that have just been stored. A directory that equals one is marked so, which spares git comparing them.
    pub trees: KnownTrees,
}

/// Why a change cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Someone has changed the path since the change was planned.
    Changed,
    /// Something else is in the way, or the path is one that cannot be written.
    Blocked,
}

impl Index {
    /// The change that stages `blob` at `path`, or removes the path. The entry keeps its flags.
    pub fn change_to(&self, path: &RepoPath, blob: Option<Blob>) -> EntryChange {
        let old = self.values_at(path);
        let with_flags = |blob| EntryValue {
            skips_worktree: old.iter().any(|old| old.skips_worktree),
            is_assumed_unchanged: old.iter().any(|old| old.is_assumed_unchanged),
            ..EntryValue::plain(blob)
        };
        EntryChange { new: Vec::from_iter(blob.map(with_flags)), old, file: None }
    }

    /// Whether `path` has these entries, whatever flags hide them.
    pub fn has_values(&self, path: &RepoPath, values: &[EntryValue]) -> bool {
        self.entries(self.at(path)).map(|it| it.value().revealed()).eq(values.iter().map(|it| it.revealed()))
    }
}

impl IndexEdit {
    pub fn of(changes: impl IntoIterator<Item = (RepoPathBuf, EntryChange)>) -> Self {
        Self { changes: changes.into_iter().collect(), trees: KnownTrees::default() }
    }

    pub fn reversed(&self) -> Self {
        let undo = |change: &EntryChange| EntryChange {
            old: change.new.clone(),
            new: change.old.clone(),
            file: None,
        };
        Self::of(self.changes.iter().map(|(path, change)| (path.clone(), undo(change))))
    }

    /// Takes out the changes that cannot be made to `index`, and gives their paths.
    pub fn drop_impossible(&mut self, index: &Index, config: &Config) -> Vec<(RepoPathBuf, Obstacle)> {
        let stale = self.changes.extract_if(.., |path, change| !index.has_values(path, &change.old));
        let mut dropped: Vec<_> = stale.map(|(path, _)| (path, Obstacle::Changed)).collect();
        let stays = |path: &RepoPath| self.changes.get(path).is_none_or(|change| !change.new.is_empty());
        for (path, EntryChange { old, new, .. }) in &self.changes {
            let is_refused = new.iter().any(|entry| !config.allows_in_index(path, entry.mode));
            if is_refused || (old.is_empty() && !new.is_empty() && index.in_the_way(path).any(stays)) {
                dropped.push((path.clone(), Obstacle::Blocked));
            }
        }
        for (path, _) in &dropped {
            self.changes.remove(path);
        }
        dropped
    }
}

impl Config {
    /// Whether git would take this entry. It refuses each name that some system takes for `.git`.
    pub fn allows_in_index(&self, path: &RepoPath, mode: Mode) -> bool {
        let options = component::Options {
            protect_windows: cfg!(windows),
            protect_hfs: self.boolean("core.protecthfs", cfg!(target_os = "macos")) != Some(false),
            protect_ntfs: self.boolean("core.protectntfs", true) != Some(false),
        };
        let kind = (mode == Mode::SYMLINK).then_some(component::Mode::Symlink);
        // NTFS also ends a name at a backslash.
        let after_backslashes = path.split_str("\\").skip(1).filter(|_| options.protect_ntfs);
        let hidden_names = after_backslashes.filter_map(|rest| rest.split_str("/").next());
        let is_dot_git = |name: &[u8]| {
            matches!(
                gix_validate::path::component(name.as_bstr(), None, options),
                Err(component::Error::DotGitDir)
            )
        };
        path.ancestors().count() <= MAX_DEPTH
            && !path.contains(&0)
            && path
                .split_str("/")
                .all(|name| gix_validate::path::component(name.as_bstr(), kind, options).is_ok())
            && !hidden_names.into_iter().any(is_dot_git)
    }
}

impl Repo {
    /// The index as it is now, with every entry that `edit` concerns spelled out.
    pub fn index_for(&self, edit: &IndexEdit, call: &Call) -> Result<Arc<Index>> {
        self.index_covering(&Selection::exactly(edit.changes.keys().cloned()), call)
    }

    /// Writes `index` with `edit` to `file`. The caller has dropped the changes that are impossible.
    pub fn write_index(&self, index: &Index, edit: &IndexEdit, file: &Path, call: &Call) -> Result<()> {
        let out = File::create(file).during("write", file)?;
        let began = out.metadata().and_then(|created| created.modified()).during("write", file)?;
        let splices = Refresher::new(self, call)?.splices(index, edit)?;
        let is_flushed = self.config(call)?.has("core.fsync");
        let write = || -> io::Result<()> {
            rewrite(index, &splices, &edit.trees, &out)?;
            // Git distrusts each entry that is as new as the index, so the index is dated before any file was checked.
            // A file system that refuses this leaves the same brief doubt as git's own writing does.
            let _ = out.set_modified(began);
            if is_flushed { disk::flush_file(&out) } else { Ok(()) }
        };
        write().during("write", file)
    }

    /// Edits an index that is this call's own, and gives the paths that could not be changed.
    pub fn edit_private_index(
        &self,
        mut edit: IndexEdit,
        call: &Call,
    ) -> Result<Vec<(RepoPathBuf, Obstacle)>> {
        let index = self.index_for(&edit, call)?;
        let dropped = edit.drop_impossible(&index, &*self.config(call)?);
        self.write_index(&index, &edit, &self.index_file, call).map(|()| dropped)
    }
}

impl Refresher<'_> {
    /// The new entries with their stat data, and the old ones that must lose theirs, in the index's order.
    fn splices(&self, index: &Index, edit: &IndexEdit) -> Result<Vec<Splice>> {
        let changes: Vec<_> = edit.changes.iter().collect();
        let mut splices = disk::in_parallel(&changes, Self::BATCH, |batch| {
            batch.iter().map(|(path, change)| self.splice(index, path, change)).collect()
        })?;
        let racy = index.all().filter(|position| {
            let entry = index.entry(*position);
            index.raciness(entry)[0] && !edit.changes.contains_key(entry.path)
        });
        splices.extend(disk::in_parallel(&racy.collect::<Vec<_>>(), Self::BATCH, |batch| {
            let mut smudged = Vec::new();
            for &position in batch {
                let entry = index.entry(position);
                if self.hides_edit(entry)? {
                    let stat = StatData { size: 0, ..entry.stat() };
                    let new = vec![NewEntry::new(entry.path.into(), entry.value(), stat)];
                    smudged.push(Splice { old: position..position + 1, new });
                }
            }
            Ok(smudged)
        })?);
        // The sort is stable, so new paths at one position keep their order, and come before the entry that is there.
        splices.sort_by_key(|splice| (splice.old.start, splice.old.end));
        Ok(splices)
    }

    fn splice(&self, index: &Index, path: &RepoPath, change: &EntryChange) -> Result<Splice> {
        let mut new = Vec::new();
        for &value in &change.new {
            let same = index.get(path).filter(|old| old.value().revealed() == value.revealed());
            let stat = match same.filter(|old| change.file.is_none() && !index.raciness(*old)[0]) {
                Some(old) => old.stat(),
                None => self.stat_if_clean(path, value, change.file)?.unwrap_or_default(),
            };
            new.push(NewEntry::new(path.into(), value, stat));
        }
        Ok(Splice { old: index.at(path), new })
    }
}
