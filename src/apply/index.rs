//! An index as a patch sees it, and the changing of its entries.

use std::collections::BTreeMap;

use super::target::{Existing, FileContent, PatchTarget};
use crate::call::Call;
use crate::error::{Error, IoContext, Result};
use crate::git::{Blob, FlagChange, LsFilesEntry, Mode, Objects, Repo};
use crate::patch;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct StagedFiles<'a> {
    repo: &'a Repo,
    git: &'a Repo,
    /// The index's entries, without those of `git add -N` if it is the user's.
    pub entries: BTreeMap<RepoPathBuf, LsFilesEntry>,
    objects: Objects<'a>,
    call: &'a Call,
}

impl<'a> StagedFiles<'a> {
    /// Reads the user's index, which must be the one that `git` uses.
    pub fn of_user(repo: &'a Repo, git: &'a Repo, call: &'a Call) -> Result<Self> {
        let mut files = Self::of(repo, git, call)?;
        let empty_blob = repo.hash_kind()?.empty_blob();
        files.entries.retain(|path, entry| entry.blob.id != empty_blob || !repo.is_intent_to_add(path));
        Ok(files)
    }

    pub fn of(repo: &'a Repo, git: &'a Repo, call: &'a Call) -> Result<Self> {
        Ok(Self { repo, git, entries: git.index_entries(call)?, objects: repo.objects(call), call })
    }

    /// Whether the user's index still has at each path what it had when it was read.
    pub fn is_current_at<'p>(&self, mut paths: impl Iterator<Item = &'p RepoPathBuf>) -> Result<bool> {
        let now = Self::of_user(self.repo, self.git, self.call)?.entries;
        Ok(paths.all(|path| {
            now.get(path).map(|entry| entry.blob) == self.entries.get(path).map(|entry| entry.blob)
        }))
    }

    pub fn read(&self, path: &RepoPath, blob: Blob) -> Result<FileContent> {
        let bytes = match blob.mode {
            Mode::GITLINK => patch::submodule_text(&blob.id),
            _ => self.objects.required_blob(&blob.id, path)?,
        };
        Ok(FileContent { mode: blob.mode, bytes })
    }

    /// Stores the files' contents, and gives the entry for each. `None` stands for a deletion.
    pub fn store<'f>(
        &self,
        files: impl Iterator<Item = (&'f RepoPathBuf, Option<&'f FileContent>)>,
    ) -> Result<Vec<(RepoPathBuf, Blob)>> {
        let none = Blob::none(self.repo.hash_kind()?);
        let folder = self.repo.scratch.directory()?;
        let mut entries = Vec::new();
        let mut unstored = Vec::new();
        for (path, file) in files {
            let blob = match file {
                None => none,
                Some(FileContent { mode: Mode::GITLINK, bytes }) => {
                    let id = patch::submodule_commit(bytes)
                        .filter(|id| id.kind() == none.id.kind() && !id.is_null());
                    let no_commit = || {
                        Error::invalid(format!("Invalid `patch`: it gives the submodule {path} no commit."))
                    };
                    Blob { mode: Mode::GITLINK, id: id.ok_or_else(no_commit)? }
                }
                Some(FileContent { mode, bytes }) => {
                    let copy = folder.path().join(entries.len().to_string());
                    std::fs::write(&copy, bytes).during("write", &copy)?;
                    unstored.push((entries.len(), copy));
                    Blob { mode: *mode, ..none }
                }
            };
            entries.push((path.clone(), blob));
        }
        let (positions, copies): (Vec<_>, Vec<_>) = unstored.into_iter().unzip();
        if !copies.is_empty() {
            for (position, id) in positions.into_iter().zip(self.git.store_files(&copies, self.call)?) {
                entries[position].1.id = id;
            }
        }
        Ok(entries)
    }

    /// Sets the entries in the user's index, where each keeps its flags. False if another git keeps the lock.
    pub fn set(&self, entries: &[(RepoPathBuf, Blob)], call: &Call) -> Result<bool> {
        let kept = || entries.iter().filter(|(_, blob)| blob.mode != Mode::NONE).map(|(path, _)| path);
        let with_flag = |has_it: fn(&LsFilesEntry) -> bool| -> Vec<_> {
            kept().filter(|path| self.entries.get(*path).is_some_and(has_it)).collect()
        };
        let flags = [
            (FlagChange::SkipWorktree, with_flag(|entry| entry.skips_worktree)),
            (FlagChange::AssumeUnchanged, with_flag(|entry| entry.is_assumed_unchanged)),
        ];
        let flags = flags
            .iter()
            .filter(|(_, paths)| !paths.is_empty())
            .map(|(flag, paths)| self.git.set_flag(*flag, paths, call));
        let set = self.git.set_entries(entries.iter().map(|(path, blob)| (path, *blob)).collect(), call);
        for step in (!entries.is_empty()).then_some(set).into_iter().chain(flags) {
            if !self.repo.change_index(step?, call)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl PatchTarget for StagedFiles<'_> {
    fn is_work_tree(&self) -> bool {
        false
    }

    fn get(&self, path: &RepoPath) -> Result<Existing> {
        Ok(match self.entries.get(path) {
            None => Existing::Nothing,
            Some(entry) if entry.is_unmerged => Existing::Unusable,
            Some(entry) => Existing::File(self.read(path, entry.blob)?),
        })
    }

    fn files_under(&self, path: &RepoPath) -> Result<Vec<RepoPathBuf>> {
        let prefix = path.as_prefix();
        let later = self.entries.range(prefix.clone()..).map(|(path, _)| path);
        Ok(later.take_while(|path| path.starts_with(&prefix)).cloned().collect())
    }
}
