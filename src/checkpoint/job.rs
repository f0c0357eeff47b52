//! One call's hold on a store and a work tree. Blocks.

use std::sync::Arc;

use super::coverage::Coverage;
use super::exclusions::Exclusions;
use super::picture::Picture;
use super::store::{Record, Session, damaged};
use super::survey::{Request, Survey, Surveyor};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::Worktree;
use crate::path;
use crate::repository::Repository;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;

pub struct Job<'a> {
    pub repository: &'a Repository,
    pub surveyor: &'a mut Surveyor,
    pub session: Session<'a>,
    pub exclusions: Arc<Exclusions>,
    pub call: &'a Call,
}

pub struct Loaded {
    pub record: Record,
    pub picture: Picture,
}

impl Loaded {
    /// What was there and is not held. A directory's path ends in "/".
    pub fn uncaptured(&self) -> impl Iterator<Item = &Text> {
        self.record
            .checkpoint
            .skipped
            .iter()
            .map(|skipped| &skipped.path)
            .chain(&self.picture.coverage.unlisted)
    }
}

impl<'a> Job<'a> {
    pub fn worktree(&self) -> &'a Arc<Worktree> {
        &self.repository.worktree
    }

    pub fn moves_with_root(&self) -> bool {
        self.worktree().discoverable && self.session.store.dir.starts_with(&self.worktree().git_dir)
    }

    pub fn load(&mut self, id: &str) -> Result<Loaded> {
        let record = self.session.store.record(id)?;
        self.load_record(record)
    }

    /// As `load`, for use against the work tree, which must be the one that was captured.
    pub fn load_own(&mut self, id: &str) -> Result<Loaded> {
        let (record, root) = (self.session.store.record(id)?, Text::from(self.worktree().root.as_path()));
        if record.root != root && !(record.moves_with_root && self.moves_with_root()) {
            let message =
                format!("Checkpoint {id} is of the work tree {}, and this one is {root}.", record.root);
            return Err(Error::invalid(message).at(record.root));
        }
        self.load_record(record)
    }

    pub fn load_record(&mut self, record: Record) -> Result<Loaded> {
        let store = self.session.store;
        let overlay = store.overlay(&record)?;
        let exclusions = Arc::new(Exclusions::new(record.ignore.clone())?);
        let mut coverage =
            Coverage::new(&record.options, &record.checkpoint.skipped, store.rules(&record)?, exclusions);
        coverage.unlisted = store.unlisted(&record)?;
        let commit = record.base.map(|base| base.0);
        if commit.is_some() && !self.worktree().has_repository {
            let id = &record.checkpoint.id;
            let message =
                format!("Checkpoint {id} builds on a commit. Open its store with `repo.checkpoints`.");
            return Err(Error::invalid(message));
        }
        let base =
            self.surveyor.base(&self.repository.worktree, commit, self.call).map_err(|error| {
                match (commit, error.code) {
                    (Some(commit), Code::GitFailed) => {
                        let commit = Text::from(commit);
                        let cause = format!("git cannot read the commit {commit} that it builds on");
                        Error { streams: error.streams, ..damaged(&record.checkpoint.id, &cause) }
                    }
                    _ => error,
                }
            })?;
        Ok(Loaded { picture: Picture { base, usual: record.usual_modes, overlay, coverage }, record })
    }

    pub fn survey_to_save(&mut self, options: &SnapshotOptions) -> Result<Survey> {
        let store_bytes = self.session.store.max_bytes;
        let request = Request {
            options,
            exclusions: &self.exclusions,
            store_bytes,
            is_saved: true,
            trusts_watcher: true,
            follows_version_1: false,
        };
        let mut survey = self.surveyor.survey(self.repository, &request, self.call)?;
        survey.warnings.extend(self.ignored_folder_warning(&survey.picture));
        Ok(survey)
    }

    /// The work tree, through the same options and rules as the checkpoint.
    pub fn survey_like(&mut self, record: &Record, trusts_watcher: bool) -> Result<Survey> {
        let request = Request {
            options: &record.options,
            exclusions: &self.exclusions,
            store_bytes: self.session.store.max_bytes,
            is_saved: false,
            trusts_watcher,
            follows_version_1: record.version == 1,
        };
        self.surveyor.survey(self.repository, &request, self.call)
    }

    /// Someone who opens a project under a repository of dotfiles gets that repository, which may ignore it all.
    fn ignored_folder_warning(&self, picture: &Picture) -> Option<Text> {
        let Repository { opened_at, worktree, .. } = self.repository;
        let real = (*opened_at != worktree.root).then(|| path::resolve(opened_at))?;
        let folder =
            path::normalize(real.strip_prefix(&worktree.root).ok()?).filter(|folder| !folder.is_empty())?;
        let coverage = &picture.coverage;
        let has_ignored =
            || coverage.unlisted.iter().any(|path| path::strip_directory(path, &folder).is_some());
        (coverage.ignores(&folder, true) || (has_ignored() && !picture.holds_file_under(&folder))).then(
            || {
                let root = Text::from(worktree.root.as_path());
                let remedy = "Use `openCheckpoints` on that folder.";
                format!(
                    "warning: the repository at {root} ignores {folder}, so its files are not saved. {remedy}"
                )
                .as_str()
                .into()
            },
        )
    }
}
