//! How a task's calls end. What an agent must expect, such as a conflict, is a result and not an error.

use serde::Serialize;

use crate::call::Call;
use crate::error::{Code, Error};
use crate::process::Output;
use crate::text::Text;

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Outcome {
    Committed {
        commit: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    Clean,
    Updated {
        from: String,
        to: String,
    },
    Current,
    Landed {
        commit: String,
        attempts: u32,
    },
    Deferred {
        commit: String,
        branch: String,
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
        backup: Option<String>,
    },
    Kept {
        reason: Keep,
    },
    Conflict {
        paths: Vec<Text>,
        onto: String,
    },
    Blocked {
        reason: Block,
        paths: Vec<Text>,
    },
    Rejected {
        by: Rejecter,
        output: String,
    },
    Unavailable {
        reason: Unavailability,
        output: String,
    },
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Keep {
    Unlanded,
    Dirty,
    InUse,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Block {
    LocalChanges,
    OperationInProgress,
    BranchMoved,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Rejecter {
    Remote,
    Hook,
    Verify,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Unavailability {
    Network,
    Auth,
    NotFound,
    NoGh,
    Shallow,
}

/// What cuts a call short, so that `?` can carry either.
pub enum Halt {
    With(Outcome),
    Failed(Error),
}

pub type Flow<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Halt {
    /// For a step whose call has no result to say that another git is in its way.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::With(_) => {
                Error::new(Code::Locked, "Another git is changing the task's branch or index. Try again.")
            }
        }
    }

    pub fn blocked(reason: Block, paths: Vec<Text>) -> Self {
        Self::With(Outcome::Blocked { reason, paths })
    }

    pub fn rejected(by: Rejecter, output: &Output) -> Self {
        Self::With(Outcome::Rejected { by, output: output.transcript() })
    }

    pub fn unavailable(reason: Unavailability, output: impl Into<String>) -> Self {
        Self::With(Outcome::Unavailable { reason, output: output.into() })
    }
}

pub fn settle(flow: Flow<Outcome>) -> Result<Outcome, Error> {
    flow.or_else(|halt| match halt {
        Halt::With(outcome) => Ok(outcome),
        Halt::Failed(error) => Err(error),
    })
}

/// `None` for a result or an error that the caller can do without. A stop is neither, nor is a killed git, which
/// may have left a lock.
pub fn optional<T>(flow: Flow<T>, call: &Call) -> Result<Option<T>, Error> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Halt::Failed(error)) if error.is_killed_git() => Err(error),
        Err(_) => call.check().map(|()| None),
    }
}
