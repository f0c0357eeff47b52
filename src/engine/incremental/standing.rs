//! Answers that stand for as long as a sentry sees nothing happen, and so can be given without a thread.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use super::observation::{Sentry, Watch};
use crate::call::lock;
use crate::engine::request::StatusRequest;
use crate::git::Repo;
use crate::status::Status;

/// Callers seldom use more sets of options than this.
const KEPT_ANSWERS: usize = 4;

#[derive(Default)]
pub struct StandingAnswers(Mutex<Option<Guarded>>);

struct Guarded {
    sentry: Weak<dyn Sentry>,
    /// The sorted files that the sentry covers, besides the work tree.
    files: Vec<PathBuf>,
    /// Each with the sentry's count from before it was read.
    answers: Vec<(StatusRequest, u64, Status)>,
}

/// What the sentry said before a read began.
pub struct Quiet {
    sentry: Arc<dyn Sentry>,
    activity: u64,
}

impl StandingAnswers {
    /// `None` if there is no sentry, or one of its files may have changed. Touches no file system.
    pub fn quiet(&self) -> Option<Quiet> {
        let sentry = lock(&self.0).as_ref()?.sentry.upgrade()?;
        Some(Quiet { activity: sentry.activity()?, sentry })
    }

    pub fn get(&self, request: &StatusRequest) -> Option<Status> {
        let quiet = self.quiet()?;
        let guarded = lock(&self.0);
        let answers = &guarded.as_ref().filter(|guarded| guarded.is_by(&quiet))?.answers;
        let known =
            answers.iter().find(|(asked, activity, _)| asked == request && *activity == quiet.activity);
        known.map(|(.., status)| status.clone())
    }

    /// Keeps an answer that depends only on the work tree and on `files`. False if the sentry does not cover those.
    pub fn keep(&self, request: &StatusRequest, status: &Status, files: &[PathBuf], before: &Quiet) -> bool {
        let mut guarded = lock(&self.0);
        let Some(guarded) =
            guarded.as_mut().filter(|guarded| guarded.is_by(before) && guarded.files == files)
        else {
            return false;
        };
        guarded.answers.retain(|(asked, activity, _)| asked != request && *activity >= before.activity);
        guarded.answers.truncate(KEPT_ANSWERS - 1);
        guarded.answers.insert(0, (request.clone(), before.activity, status.clone()));
        true
    }

    /// Blocks.
    pub fn guard(&self, watch: &dyn Watch, repo: &Repo, files: Vec<PathBuf>) {
        let sentry = watch.post_sentry(repo, &files);
        *lock(&self.0) = sentry.map(|sentry| Guarded { sentry, files, answers: Vec::new() });
    }

    pub fn clear(&self) {
        *lock(&self.0) = None;
    }
}

impl Guarded {
    fn is_by(&self, quiet: &Quiet) -> bool {
        self.sentry.ptr_eq(&Arc::downgrade(&quiet.sentry))
    }
}
