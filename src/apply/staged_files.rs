//! The index, or the commit that it builds on, as a patch sees it.

use std::collections::BTreeMap;

use super::target::{Existing, FileContent, PatchTarget, TargetKind};
use crate::error::{Error, Result};
use crate::git::{Blob, Index, Mode, ObjectWriter, Objects, RawChange};
use crate::patch;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// An entry of `git add -N` counts as absent.
pub struct StagedFiles<'a> {
    index: &'a Index,
    /// What a commit has in the place of the index's entries.
    committed: Option<BTreeMap<&'a RepoPath, Option<Blob>>>,
    objects: &'a Objects<'a>,
}

impl<'a> StagedFiles<'a> {
    pub fn of_index(index: &'a Index, objects: &'a Objects<'a>) -> Self {
        Self { index, committed: None, objects }
    }

    /// The files of the commit from which `index` differs by `staged`. No tree has to be read for that.
    pub fn of_commit(index: &'a Index, staged: &'a [RawChange], objects: &'a Objects<'a>) -> Self {
        let committed = staged.iter().map(|change| (&*change.path, change.before.if_present())).collect();
        Self { index, committed: Some(committed), objects }
    }

    pub fn blob(&self, path: &RepoPath) -> Option<Blob> {
        let committed = self.committed.as_ref().and_then(|committed| committed.get(path));
        committed.map_or_else(|| self.index.staged_blob(path), |blob| *blob)
    }

    /// The files that cannot stay beside one at `path`: those above it and those under it.
    pub fn in_the_way(&self, path: &RepoPath) -> Vec<RepoPathBuf> {
        let above =
            path.ancestors().filter(|directory| self.blob(directory).is_some()).map(RepoPathBuf::from);
        above.chain(self.under(path)).collect()
    }

    fn under(&self, path: &RepoPath) -> Vec<RepoPathBuf> {
        let prefix = path.as_prefix();
        let later =
            self.committed.iter().flat_map(|committed| committed.range(&*prefix..)).map(|(path, _)| *path);
        let staged = self.index.entries(self.index.under(path));
        let is_there = |path: &&RepoPath| self.blob(path).is_some() || self.is_unmerged(path);
        let paths = staged.map(|entry| entry.path).chain(later.take_while(|path| path.starts_with(&prefix)));
        paths.filter(is_there).map(RepoPathBuf::from).collect()
    }

    fn is_unmerged(&self, path: &RepoPath) -> bool {
        self.index.get(path).is_some_and(|entry| entry.stage() != 0)
    }
}

impl PatchTarget for StagedFiles<'_> {
    fn kind(&self) -> TargetKind {
        if self.committed.is_some() { TargetKind::Commit } else { TargetKind::Index }
    }

    fn get(&self, path: &RepoPath) -> Result<Existing> {
        Ok(match self.blob(path) {
            Some(blob) => Existing::File(FileContent::read(blob, path, self.objects)?),
            None if self.is_unmerged(path) => Existing::Unusable,
            None => Existing::Nothing,
        })
    }

    fn files_under(&self, path: &RepoPath) -> Result<Vec<RepoPathBuf>> {
        Ok(self.under(path))
    }
}

impl FileContent {
    pub fn read(blob: Blob, path: &RepoPath, objects: &Objects<'_>) -> Result<Self> {
        let bytes = match blob.mode {
            Mode::GITLINK => patch::submodule_text(&blob.id),
            _ => objects.required_blob(&blob.id, path)?,
        };
        Ok(Self { mode: blob.mode, bytes })
    }

    pub fn store(&self, path: &RepoPath, objects: &ObjectWriter<'_>) -> Result<Blob> {
        if self.mode != Mode::GITLINK {
            return objects.blob(self.mode, &self.bytes);
        }
        let id = patch::submodule_commit(&self.bytes).filter(|id| id.kind() == objects.kind && !id.is_null());
        let no_commit =
            || Error::invalid(format!("Invalid `patch`: it gives the submodule {path} no commit."));
        Ok(Blob { mode: Mode::GITLINK, id: id.ok_or_else(no_commit)? })
    }
}
