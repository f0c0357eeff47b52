//! What one call works with: a locked store, and the work tree that it saves. Everything here blocks.

use std::path::Path;
use std::sync::Arc;

use super::budget;
use super::exclusions::Exclusions;
use super::manifest::Manifest;
use super::scan::{Purpose, Scan, ScanRequest, Scanner};
use super::scope::CaptureScope;
use super::store::{CheckpointRecord, LockedStore, damaged, read_overlay, read_rules, read_unlisted};
use crate::call::Call;
use crate::engine::Engine;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::path;
use crate::repo_path::{self, RepoPathBuf};
use crate::snapshot::SnapshotOptions;
use crate::status::Selection;
use crate::text::Text;

pub struct Context<'a> {
    pub engine: &'a Engine,
    /// The directory that the caller named, which may lie below the root.
    pub opened_at: &'a Path,
    pub scanner: &'a mut Scanner,
    pub locked: LockedStore<'a>,
    pub exclusions: Arc<Exclusions>,
    pub call: &'a Call,
}

pub struct LoadedCheckpoint {
    pub record: CheckpointRecord,
    pub manifest: Manifest,
}

impl LoadedCheckpoint {
    /// The paths that existed but are not in the checkpoint. A directory's path ends in "/".
    pub fn uncaptured(&self) -> impl Iterator<Item = &RepoPathBuf> {
        self.record
            .checkpoint
            .skipped
            .iter()
            .map(|skipped| &skipped.path)
            .chain(&self.manifest.scope.unlisted)
    }
}

impl<'a> Context<'a> {
    pub fn repo(&self) -> &'a Arc<Repo> {
        &self.engine.repo
    }

    /// Whether the store is in the work tree's own git directory, so that the two are moved together.
    pub fn moves_with_root(&self) -> bool {
        self.repo().discoverable && self.locked.store.dir.starts_with(&self.repo().git_dir)
    }

    pub fn load(&mut self, id: &str) -> Result<LoadedCheckpoint> {
        let record = self.locked.store.record(id)?;
        self.load_record(record)
    }

    /// As `load`, for use against the work tree, which must be the one that was captured.
    pub fn load_own(&mut self, id: &str) -> Result<LoadedCheckpoint> {
        let record = self.locked.store.record(id)?;
        let root = Text::from(self.repo().root.as_path());
        if record.root != root && !(record.moves_with_root && self.moves_with_root()) {
            let message =
                format!("Checkpoint {id} is of the work tree {}, and this one is {root}.", record.root);
            return Err(Error::invalid(message).at(record.root));
        }
        self.load_record(record)
    }

    pub fn load_record(&mut self, record: CheckpointRecord) -> Result<LoadedCheckpoint> {
        let store = self.locked.store;
        let overlay = read_overlay(store, &record)?;
        let exclusions = Arc::new(Exclusions::new(record.ignore.clone())?);
        let mut scope = CaptureScope::new(
            &record.options,
            &record.checkpoint.skipped,
            read_rules(store, &record)?,
            exclusions,
        );
        scope.unlisted = read_unlisted(store, &record)?;
        let commit = record.base.map(|base| base.0);
        if commit.is_some() && !self.repo().has_repository {
            let id = &record.checkpoint.id;
            let message =
                format!("Checkpoint {id} builds on a commit. Open its store with `repo.checkpoints`.");
            return Err(Error::invalid(message));
        }
        let base = self.scanner.base(&self.engine.repo, commit, self.call).map_err(|error| {
            match (commit, error.code) {
                (Some(commit), Code::GitFailed) => {
                    let commit = Text::from(commit);
                    let cause = format!("git cannot read the commit {commit} that it builds on");
                    Error { streams: error.streams, ..damaged(&record.checkpoint.id, &cause) }
                }
                _ => error,
            }
        })?;
        Ok(LoadedCheckpoint {
            manifest: Manifest { base, usual: record.usual_modes, overlay, scope },
            record,
        })
    }

    pub fn scan_to_save(&mut self, options: &SnapshotOptions) -> Result<Scan> {
        let request = ScanRequest {
            options,
            exclusions: &self.exclusions,
            budget: budget::of_one_checkpoint(self.locked.store.max_bytes),
            purpose: Purpose::Save,
            named: &Selection::exactly([]),
            follows_version_1: false,
        };
        let mut scan = self.scanner.scan(self.engine, &request, self.call)?;
        scan.warnings.extend(self.ignored_folder_warning(&scan.manifest));
        Ok(scan)
    }

    /// Scans the work tree with the options that the checkpoint was made with, so that the two can be compared.
    pub fn scan_like(
        &mut self,
        record: &CheckpointRecord,
        named: &Selection,
        purpose: Purpose,
    ) -> Result<Scan> {
        let request = ScanRequest {
            options: &record.options,
            exclusions: &self.exclusions,
            budget: budget::of_one_checkpoint(self.locked.store.max_bytes),
            purpose,
            named,
            follows_version_1: record.version == 1,
        };
        self.scanner.scan(self.engine, &request, self.call)
    }

    /// Warns if the repository ignores the folder that the caller opened. That happens to a project under a
    /// repository of dotfiles, and its checkpoints would silently be empty.
    fn ignored_folder_warning(&self, manifest: &Manifest) -> Option<Text> {
        let opened_at = self.opened_at;
        let repo = self.repo();
        let real = (opened_at != repo.root).then(|| path::resolve(opened_at))?;
        let folder =
            repo_path::normalize(real.strip_prefix(&repo.root).ok()?).filter(|folder| !folder.is_empty())?;
        let scope = &manifest.scope;
        let has_ignored = || scope.unlisted.iter().any(|path| path.strip_directory(&folder).is_some());
        (scope.ignores(&folder, true) || (has_ignored() && !manifest.holds_file_under(&folder))).then(|| {
            let root = Text::from(repo.root.as_path());
            let remedy = "Use `openCheckpoints` on that folder.";
            format!(
                "warning: the repository at {root} ignores {folder}, so its files are not saved. {remedy}"
            )
            .as_str()
            .into()
        })
    }
}
