//! Why a transaction did not happen.

use crate::error::{Code, Error};
use crate::git::Repo;
use crate::process::Output;
use crate::repo_path::RepoPathBuf;

/// What anyone who shares a repository must expect. Nothing has changed.
#[derive(Debug)]
pub enum Refusal {
    /// Another git keeps a lock.
    Busy,
    /// These files or entries are no longer as they were planned with.
    Edited(Vec<RepoPathBuf>),
    /// Someone else moved the ref first.
    Overtaken,
    /// A hook said no, and printed this.
    Hook(Output),
    /// An earlier transaction was cut short, and can neither be finished nor put back without spoiling these edits.
    Unsettled(Vec<RepoPathBuf>),
}

#[derive(Debug)]
pub enum WriteError {
    Refused(Refusal),
    Failed(Error),
}

pub type WriteResult<T> = Result<T, WriteError>;

impl From<Error> for WriteError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Refusal> for WriteError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl WriteError {
    /// For a call that moves no ref, and has no result by which to say that it is blocked.
    pub fn into_error(self, repo: &Repo) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::Refused(Refusal::Unsettled(paths)) => {
                let names = paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
                let cause = "An update of this work tree was cut short, and both its old and its new files have been edited";
                Error::new(
                    Code::Locked,
                    format!("{cause}: {names}. Save the edits on one side elsewhere, and undo them."),
                )
            }
            Self::Refused(_) => repo.index_lock_error(),
        }
    }
}
