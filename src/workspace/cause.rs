//! Names the reason why git, git-lfs or gh did not get through to a server.

use bstr::ByteSlice;

use super::project::names;
use crate::call::Call;
use crate::git::{Attempted, Config, FailedCommand, FailedPush, PushFailure, phrases};
use crate::outcome::{EarlyExit, RejectedBy, StepResult, UnavailableReason};
use crate::process::Output;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureCause {
    /// A later attempt may work.
    Network,
    /// The server will not show the repository to this user, or is not trusted.
    Auth,
    /// The server says that it has no such repository.
    NotFound,
    /// The server will not take what was sent.
    TooLarge,
    /// This machine or this repository is at fault.
    Local,
    Unknown,
}

impl FailureCause {
    /// Why a git that talked to `remote` failed.
    pub fn at_remote(output: &Output, remote: &str, config: &Config) -> Self {
        let url = config.get(format!("remote.{remote}.url"));
        Self::of(output, url.is_some_and(|url| names::host_and_path(&url.to_str_lossy()).is_none()))
    }

    /// `is_folder` says that the remote is a local path. A missing one counts as an outage, since its disk may come
    /// back.
    pub fn of(output: &Output, is_folder: bool) -> Self {
        Self::of_text(&output.transcript(), is_folder)
    }

    fn of_text(text: &str, is_folder: bool) -> Self {
        let said = without_names(&text.to_lowercase());
        let mut own_lines = said.lines().filter(|line| !phrases::FROM_SERVER.start(line.as_bytes()));
        match http_status(&said) {
            _ if own_lines.any(|line| phrases::LOCAL.are_in(line)) => Self::Local,
            _ if phrases::RATE_LIMIT.are_in(&said) => Self::Network,
            Some(408 | 425 | 429 | 500..) => Self::Network,
            Some(404 | 410) => Self::NotFound,
            Some(413) => Self::TooLarge,
            Some(_) => Self::Auth,
            None if is_folder && phrases::NO_REPOSITORY_THERE.are_in(&said) => Self::Network,
            None if phrases::NOT_FOUND.are_in(&said) => Self::NotFound,
            None if phrases::AUTH.are_in(&said) => Self::Auth,
            None if phrases::NETWORK.are_in(&said) => Self::Network,
            None if phrases::REFUSED.are_in(&said) => Self::Auth,
            None => Self::Unknown,
        }
    }

    pub fn unavailable_reason(self) -> Option<UnavailableReason> {
        match self {
            Self::Network => Some(UnavailableReason::Network),
            Self::Auth => Some(UnavailableReason::Auth),
            Self::NotFound => Some(UnavailableReason::NotFound),
            Self::TooLarge | Self::Local | Self::Unknown => None,
        }
    }

    /// How a call ends whose command failed for this cause.
    pub fn into_exit(self, failed: FailedCommand) -> EarlyExit {
        match self.unavailable_reason() {
            Some(reason) => EarlyExit::unavailable(reason, failed.output.transcript()),
            None if self == Self::TooLarge => EarlyExit::rejected(RejectedBy::Remote, &failed.output),
            None => failed.into_error().into(),
        }
    }
}

/// How the call ends after a failed push, given that nobody else had moved the branch.
pub fn exit_for_push(
    FailedPush { reason, command, .. }: FailedPush,
    remote: &str,
    config: &Config,
) -> EarlyExit {
    match reason {
        PushFailure::Shallow => {
            EarlyExit::unavailable(UnavailableReason::Shallow, command.output.transcript())
        }
        PushFailure::Transport => FailureCause::at_remote(&command.output, remote, config).into_exit(command),
        PushFailure::RefusedByRemote => EarlyExit::rejected(RejectedBy::Remote, &command.output),
        PushFailure::RefusedByHook => EarlyExit::rejected(RejectedBy::Hook, &command.output),
    }
}

/// A server's silence is an outage. Only the caller's own timeout is an error.
pub fn unless_silent<T, Failure>(
    attempt: Attempted<T, Failure>,
    call: &Call,
) -> StepResult<Result<T, Failure>> {
    let silent = || EarlyExit::unavailable(UnavailableReason::Network, "The remote did not answer.");
    call.unless_too_slow(attempt)?.ok_or_else(silent)
}

/// Drops URLs, paths and ref names, since a repository can be called "timeout".
fn without_names(text: &str) -> String {
    let is_name = |word: &str| word.contains('/') || word.starts_with(['\'', '"']);
    let line = |line: &str| {
        line.split(' ').map(|word| if is_name(word) { "" } else { word }).collect::<Vec<_>>().join(" ")
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// The first HTTP status in the text that says a request failed.
fn http_status(said: &str) -> Option<u16> {
    let after = |lead: &'static str| said.split(lead).skip(1);
    let candidates = phrases::HTTP_STATUS_LEADS.into_iter().flat_map(after);
    candidates.filter_map(|rest| rest.get(..3)?.parse().ok()).find(|status| (400..600).contains(status))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_may_pass_is_the_network() {
        let unable = "fatal: unable to access 'https://example.invalid/timeout/saml.git/':";
        let unread = "fatal: Could not read from remote repository.";
        for (text, cause) in [
            (format!("{unable} The requested URL returned error: 503"), FailureCause::Network),
            (format!("{unable} The requested URL returned error: 429"), FailureCause::Network),
            (format!("{unable} The requested URL returned error: 403"), FailureCause::Auth),
            (format!("{unable} Could not resolve host: example.invalid"), FailureCause::Network),
            (format!("{unable} Failed to connect to example.invalid port 443"), FailureCause::Network),
            (format!("{unable} SSL certificate problem: self-signed certificate"), FailureCause::Auth),
            (format!("{unable} URL rejected: Bad hostname"), FailureCause::Auth),
            ("fatal: repository 'https://example.invalid/timeout/' not found".into(), FailureCause::NotFound),
            (format!("ERROR: The organization has enabled SAML SSO.\n{unread}"), FailureCause::Auth),
            (format!("ERROR: Your account is suspended.\n{unread}"), FailureCause::Auth),
            (format!("ssh: connect to host h port 22: Connection refused\n{unread}"), FailureCause::Network),
            (format!("fatal: 'r' does not appear to be a git repository\n{unread}"), FailureCause::NotFound),
            (
                "error: RPC failed; HTTP 413 curl 22\nfatal: the remote end hung up unexpectedly".into(),
                FailureCause::TooLarge,
            ),
            ("HTTP 403: API rate limit exceeded".into(), FailureCause::Network),
            (
                "GraphQL: Could not resolve to a Repository with the name 'o/r'.".into(),
                FailureCause::NotFound,
            ),
            ("fatal: write error: No space left on device\nfatal: early EOF".into(), FailureCause::Local),
            ("remote: No space left on device\nfatal: early EOF".into(), FailureCause::Network),
            ("fatal: bad object refs/heads/damaged".into(), FailureCause::Local),
            ("fatal: couldn't find remote ref refs/heads/connection".into(), FailureCause::Unknown),
        ] {
            assert_eq!(FailureCause::of_text(&text, false), cause, "{text}");
        }
    }
}
