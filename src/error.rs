//! The one error type, with the codes that callers match on.

use std::io;
use std::path::Path;

use serde::Serialize;

use crate::text::Text;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidArgument,
    NotARepository,
    UnsafeOwnership,
    GitNotFound,
    GitTooOld,
    GitFailed,
    SpawnFailed,
    Locked,
    Timeout,
    OutputLimit,
    MalformedStatus,
    CheckpointNotFound,
    RevisionNotFound,
    StoreFull,
    Unsupported,
    Closed,
    Io,
    Internal,
    /// Never public: JavaScript throws the signal's reason in its place.
    Aborted,
}

#[derive(Debug, thiserror::Error, Serialize)]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip)]
    pub streams: Option<Box<Streams>>,
}

/// What a program wrote.
#[derive(Debug, Default)]
pub struct Streams {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), path: None, exit_code: None, streams: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn closed() -> Self {
        Self::new(Code::Closed, "The handle is closed. Open a new one.")
    }

    /// `known` is the newest version of that format which this release reads.
    pub fn newer_format(what: impl std::fmt::Display, version: u64, known: u64) -> Self {
        let message =
            format!("{what} has version {version}, and this gitkeel reads up to {known}. Upgrade gitkeel.");
        Self::new(Code::Unsupported, message)
    }

    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let path = Text::from(path);
        Self::new(Code::Io, format!("Could not {action} {path}: {cause}")).at(path)
    }

    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let cause = payload.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        Self::new(Code::Internal, format!("A bug in gitkeel stopped this call; please report it: {cause}"))
    }

    pub fn at(mut self, path: impl Into<Text>) -> Self {
        self.path = Some(path.into());
        self
    }

    pub fn with_streams(mut self, streams: Streams) -> Self {
        self.streams = Some(Box::new(streams));
        self
    }

    /// Whether a signal ended a git, which may then have left its locks behind.
    pub fn is_killed_git(&self) -> bool {
        self.code == Code::GitFailed && self.exit_code.is_none() && self.streams.is_some()
    }

    /// `None` if git cannot make sense of a repository. Any other failure stays one.
    pub fn unless_broken<T>(result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is_killed_git() => Err(error),
            Err(Self {
                code: Code::GitFailed | Code::NotARepository | Code::UnsafeOwnership | Code::Unsupported,
                ..
            }) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Whether the call was told to stop, so that trying another way is pointless.
    pub fn is_stop(&self) -> bool {
        matches!(self.code, Code::Aborted | Code::Closed | Code::Timeout)
    }
}

pub trait IoContext<T> {
    /// `action` completes "Could not … `path`".
    fn during(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn during(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::new(Code::Io, "There is not enough memory for files of this size.")
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        match error.try_into_panic() {
            Ok(payload) => Self::from_panic(payload.as_ref()),
            Err(error) => Self::new(Code::Internal, error.to_string()),
        }
    }
}
