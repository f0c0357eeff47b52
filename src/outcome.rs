//! How a call that changes a repository or a task ends. What an agent must expect, such as a conflict, is a result
//! and not an error.

use serde::Serialize;

use crate::call::Call;
use crate::error::{Code, Error};
use crate::git::{BranchName, CommitId, RefName};
use crate::process::Output;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;
use crate::write::{Refusal, WriteError};

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Outcome {
    Done {
        /// The checkpoint that holds what was overwritten.
        #[serde(skip_serializing_if = "Option::is_none")]
        backup: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
        #[serde(rename = "leftOut", skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<RepoPathBuf>,
    },
    /// An operation in the work tree is waiting for someone, or a patch does not fit.
    Conflict {
        paths: Vec<RepoPathBuf>,
    },
    Committed {
        commit: CommitId,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
        #[serde(rename = "leftOut", skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<RepoPathBuf>,
    },
    Clean {
        #[serde(rename = "leftOut", skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<RepoPathBuf>,
    },
    Updated {
        /// `None` if the task had no commit. JavaScript then gets an empty string.
        #[serde(serialize_with = "commit_or_empty")]
        from: Option<CommitId>,
        to: CommitId,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    Current {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    Landed {
        commit: CommitId,
        attempts: u32,
    },
    Deferred {
        commit: CommitId,
        branch: BranchName,
    },
    AlreadyLanded,
    Empty,
    Opened {
        url: String,
    },
    Existing {
        url: String,
    },
    None,
    Open {
        url: String,
    },
    Merged {
        url: String,
    },
    Closed {
        url: String,
    },
    Removed {
        #[serde(skip_serializing_if = "Option::is_none")]
        backup: Option<RefName>,
        #[serde(skip_serializing_if = "Option::is_none")]
        leftovers: Option<Text>,
    },
    Kept {
        reason: KeepReason,
    },
    #[serde(rename = "conflict")]
    ConflictWithBase {
        paths: Vec<RepoPathBuf>,
        onto: CommitId,
    },
    Blocked {
        reason: BlockReason,
        paths: Vec<RepoPathBuf>,
    },
    Rejected {
        by: RejectedBy,
        output: String,
    },
    Unavailable {
        reason: UnavailableReason,
        output: String,
    },
}

impl Outcome {
    pub const DONE: Self = Self::Done { backup: None, warnings: Vec::new(), left_out: Vec::new() };
}

#[expect(clippy::ref_option, reason = "serde passes a reference to the field")]
fn commit_or_empty<S: serde::Serializer>(
    commit: &Option<CommitId>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&CommitId::or_empty(commit.as_ref()))
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum KeepReason {
    Unlanded,
    Dirty,
    InUse,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum BlockReason {
    LocalChanges,
    OperationInProgress,
    BranchMoved,
    NestedRepository,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RejectedBy {
    Remote,
    Hook,
    Verify,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum UnavailableReason {
    Network,
    Auth,
    NotFound,
    NoGh,
    Shallow,
}

/// Why a call ends before its last step. `?` carries both kinds up to `into_result`.
pub enum EarlyExit {
    /// An outcome that the caller must expect, such as a conflict.
    Outcome(Outcome),
    Error(Error),
}

pub type StepResult<T> = Result<T, EarlyExit>;

impl From<Error> for EarlyExit {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<WriteError> for EarlyExit {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Failed(error) => Self::Error(error),
            WriteError::Refused(Refusal::Busy) => Self::blocked(BlockReason::OperationInProgress, Vec::new()),
            WriteError::Refused(Refusal::Overtaken) => Self::blocked(BlockReason::BranchMoved, Vec::new()),
            WriteError::Refused(Refusal::Hook(output)) => Self::rejected(RejectedBy::Hook, &output),
            WriteError::Refused(Refusal::Edited(paths) | Refusal::Unsettled(paths)) => {
                Self::blocked(BlockReason::LocalChanges, paths)
            }
        }
    }
}

impl EarlyExit {
    /// For a call with no outcomes, such as a start. The only outcome that its steps have is that another git is in the
    /// way.
    pub fn into_error(self) -> Error {
        match self {
            Self::Error(error) => error,
            Self::Outcome(_) => {
                Error::new(Code::Locked, "Another git is changing the task's branch or index. Try again.")
            }
        }
    }

    pub fn blocked(reason: BlockReason, paths: Vec<RepoPathBuf>) -> Self {
        Self::Outcome(Outcome::Blocked { reason, paths })
    }

    pub fn rejected(by: RejectedBy, output: &Output) -> Self {
        Self::Outcome(Outcome::Rejected { by, output: output.transcript() })
    }

    pub fn unavailable(reason: UnavailableReason, output: impl Into<String>) -> Self {
        Self::Outcome(Outcome::Unavailable { reason, output: output.into() })
    }
}

/// What the caller gets: an early outcome is as good as the last step's.
pub fn into_result(result: StepResult<Outcome>) -> Result<Outcome, Error> {
    result.or_else(|exit| match exit {
        EarlyExit::Outcome(outcome) => Ok(outcome),
        EarlyExit::Error(error) => Err(error),
    })
}

/// For a step that the call can do without: an early exit becomes `None`. It still fails if the call was stopped, or if
/// a git was killed, which may have left a lock.
pub fn best_effort<T>(result: StepResult<T>, call: &Call) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(EarlyExit::Error(error)) if error.is_killed_git() => Err(error),
        Err(_) => call.check().map(|()| None),
    }
}
