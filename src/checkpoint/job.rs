//! One call's hold on a store and a work tree. Blocks.

use std::sync::Arc;

use super::picture::{Coverage, Picture};
use super::store::{Record, Session, damaged};
use super::survey::{Request, Survey, Surveyor};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{ContentId, Worktree};
use crate::repository::Repository;
use crate::text::Text;

pub struct Job<'a> {
    pub repository: &'a Repository,
    pub surveyor: &'a mut Surveyor,
    pub session: Session<'a>,
    pub call: &'a Call,
}

pub struct Loaded {
    pub record: Record,
    pub picture: Picture,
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

    fn load_record(&mut self, record: Record) -> Result<Loaded> {
        let (overlay, rules) = self.session.store.overlay_and_rules(&record)?;
        let commit = record.base.map(ContentId::text);
        let base = self.surveyor.base(&self.repository.worktree, commit.as_ref(), self.call).map_err(
            |error| match (&commit, error.code) {
                (Some(commit), Code::GitFailed) => {
                    let cause = format!("git cannot read the commit {commit} that it builds on");
                    Error { streams: error.streams, ..damaged(&record.checkpoint.id, &cause) }
                }
                _ => error,
            },
        )?;
        let coverage = Coverage::new(&record.options, &record.checkpoint.skipped, Arc::new(rules));
        Ok(Loaded { picture: Picture { base, usual: record.usual_modes, overlay, coverage }, record })
    }

    /// The work tree, through the same options as the checkpoint.
    pub fn survey_like(&mut self, record: &Record, trusts_watcher: bool) -> Result<Survey> {
        let request = Request { options: &record.options, most_bytes: u64::MAX, trusts_watcher };
        self.surveyor.survey(self.repository, &request, self.call)
    }
}
