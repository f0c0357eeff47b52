//! The part of a move that changes nothing: proving that it overwrites no work, and having git write the new files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::files::look;
use super::journal::{self, DISPLACED, FileChange, Journal, STAGED, Version};
use super::{Blockers, Checkout, untracked_in_the_way};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{GitCommand, Mode, RawChange};
use crate::probe::{PathState, Probe};
use crate::status::{IgnoreSubmodules, Selection, Untracked, has_entries};
use crate::text::Text;
use crate::workspace::index::{self, IndexCopy};
use crate::workspace::outcome::{Block, Flow, Halt};
use crate::workspace::ref_change::RefChange;

/// Put before a filter's command, which may use files of the real work tree, such as `.lfsconfig` or a script.
const IN_THE_WORK_TREE: &[u8] = br#"cd "$GITKEEL_WORK_TREE" || exit; GIT_WORK_TREE=$GITKEEL_WORK_TREE; "#;

impl Checkout<'_> {
    pub(super) fn stage(&self, change: &RefChange, blockers: Blockers) -> Flow<Journal> {
        let staged = self.folder().join(STAGED);
        for folder in [&staged, &self.folder().join(DISPLACED)] {
            fs::create_dir_all(folder).during("create", folder)?;
        }
        let changes = self.git.changes(change.from.as_deref(), &change.to, self.call)?;
        let mut journal =
            Journal { work_tree: self.dir.as_path().into(), change: change.clone(), files: Vec::new() };
        let Some(hash_kind) = changes.first().map(|change| change.after.id.kind()) else {
            return Ok(journal);
        };

        // The files are read before git judges them, so that any edit which git does not see changes their hash.
        let mut work_tree = Probe::under(&self.dir, hash_kind, self.call)?;
        let read_old = |change: &RawChange| {
            if change.before.mode.is_blob() {
                look(&mut work_tree, &change.path)
            } else {
                Ok(PathState::Absent)
            }
        };
        let old_files = changes.iter().map(read_old).collect::<Result<Vec<_>>>()?;
        let index = IndexCopy::new(&self.git, &self.git_dir, &self.project.scratch, self.call)?;
        let mut in_the_way = self.changes_in_the_way(&index, &changes, blockers)?;
        in_the_way.extend(untracked_in_the_way(&self.dir, &changes, self.call)?);
        let unreadable = changes.iter().zip(&old_files).filter(|(_, old)| **old == PathState::Unknown);
        in_the_way.extend(unreadable.map(|(change, _)| change.path.clone()));
        if !in_the_way.is_empty() {
            return Err(Halt::blocked(Block::LocalChanges, in_the_way.into_iter().collect()));
        }
        if index.entries.values().any(|entry| entry.is_unmerged) {
            return Err(Halt::blocked(Block::OperationInProgress, Vec::new()));
        }

        self.write_new_files(&index, change, &staged)?;
        let new_entries = index.git.index_entries(self.call)?;
        let mut new_files = Probe::under(&staged, hash_kind, self.call)?;
        for (number, (change, old_file)) in changes.into_iter().zip(old_files).enumerate() {
            let RawChange { path, before, after, .. } = change;
            let was_skipped = index.entries.get(&path).is_some_and(|entry| entry.skips_worktree);
            let is_skipped = new_entries.get(&path).is_some_and(|entry| entry.skips_worktree);
            let new_file =
                if after.mode.is_blob() { look(&mut new_files, &path)? } else { PathState::Absent };
            if after.mode.is_blob() && !is_skipped && new_file.content().is_none() {
                return Err(Error::new(Code::GitFailed, format!("Git did not write {path}."))
                    .at(path)
                    .into());
            }
            let old = Version::new(before, was_skipped, old_file);
            let new = Version::new(after, after.mode != Mode::NONE && (is_skipped || was_skipped), new_file);
            let is_respelling =
                new.has_file() && !old.has_file() && look(&mut work_tree, &path)? != PathState::Absent;
            journal.files.push(FileChange { number, path, old, new, is_respelling });
        }
        Ok(journal)
    }

    fn changes_in_the_way(
        &self,
        index: &IndexCopy,
        changes: &[RawChange],
        blockers: Blockers,
    ) -> Result<BTreeSet<Text>> {
        let paths = || changes.iter().map(|change| &change.path);
        index.reveal(&self.dir, paths(), self.call)?;
        let engine = index::engine(&index.git, self.call)?;
        let status = index::status(&engine, Untracked::No, IgnoreSubmodules::All, self.call)?;
        has_entries(&status)?;
        let changing = Selection::exactly(paths().cloned());
        let blocks = |path: &Text| blockers == Blockers::AnyChange || changing.touches(path);
        // That status leaves out submodules, whose staged pointers are work too.
        let is_staged =
            |change: &&RawChange| !journal::is_listed_as(change.before, index.entries.get(&change.path));
        let staged = changes.iter().filter(is_staged).map(|change| change.path.clone());
        Ok(status.entries.into_iter().map(|entry| entry.path).filter(blocks).chain(staged).collect())
    }

    /// In an empty work tree git writes only the files that change, with its filters and sparse rules.
    fn write_new_files(&self, index: &IndexCopy, change: &RefChange, staged: &Path) -> Result<()> {
        let from = self.git.commit_or_empty_tree(change.from.as_deref(), self.call)?;
        let with_filters = |read: GitCommand| {
            let read = read.env("GITKEEL_WORK_TREE", self.dir.as_path());
            let filters = self.git.config.smudge_filters();
            filters.fold(read, |read, (key, command)| read.config(key, [IN_THE_WORK_TREE, command].concat()))
        };
        let args = ["read-tree", "-m", "-u", "--no-recurse-submodules", &from, &change.to];
        index.git.over(staged).quietly(&args, self.call).with(with_filters).slow().run()
    }
}
