//! How a task's calls end. What an agent must expect, such as a conflict, is a result and not an error.

use bstr::ByteSlice;
use serde::Serialize;

use crate::error::Error;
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
        reason: Lack,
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
pub enum Lack {
    Network,
    Auth,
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
    pub fn blocked(reason: Block, paths: Vec<Text>) -> Self {
        Self::With(Outcome::Blocked { reason, paths })
    }

    pub fn rejected(by: Rejecter, output: &Output) -> Self {
        Self::With(Outcome::Rejected { by, output: transcript(output) })
    }

    pub fn unavailable(reason: Lack, output: impl Into<String>) -> Self {
        Self::With(Outcome::Unavailable { reason, output: output.into() })
    }
}

pub fn settle(flow: Flow<Outcome>) -> Result<Outcome, Error> {
    flow.or_else(|halt| match halt {
        Halt::With(outcome) => Ok(outcome),
        Halt::Failed(error) => Err(error),
    })
}

pub fn transcript(output: &Output) -> String {
    [output.streams.stderr.trim_end(), output.streams.stdout.trim_end()]
        .join(&b'\n')
        .trim()
        .to_str_lossy()
        .into()
}

pub fn says(output: &Output, texts: &[&str]) -> bool {
    let said = transcript(output).to_lowercase();
    texts.iter().any(|text| said.contains(text))
}

/// Why git or gh could not get through, if that is what went wrong.
pub fn lack(output: &Output) -> Option<Lack> {
    const AUTH: &[&str] = &[
        "authentication failed",
        "could not read username",
        "could not read password",
        "permission denied (",
        "host key verification failed",
        "returned error: 401",
        "returned error: 403",
        "http 401",
        "gh auth login",
        "gh_token",
        "gh_enterprise_token",
    ];
    const NETWORK: &[&str] = &[
        "could not read from remote repository",
        "unable to access",
        "unable to connect",
        "could not resolve host",
        "error connecting to",
        "connection re",
        "timed out",
        "timeout",
        "dial tcp",
        "dial unix",
        "hung up unexpectedly",
        "unexpected disconnect",
        "http 5",
        "rate limit",
    ];
    [(AUTH, Lack::Auth), (NETWORK, Lack::Network)]
        .into_iter()
        .find(|(texts, _)| says(output, texts))
        .map(|(_, lack)| lack)
}
