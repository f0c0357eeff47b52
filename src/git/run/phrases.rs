//! The words of git, git-lfs and gh that tell their failures apart, where their exit codes do not.
//!
//! `failure.rs` turns them into errors, and `workspace/cause.rs` into the reason why a remote is unavailable. Words
//! only name a failure. Whether a ref or a file has changed is always looked up again.

use bstr::ByteSlice;

/// Several wordings of one cause.
#[derive(Clone, Copy)]
pub struct Phrases(&'static [&'static str]);

impl Phrases {
    pub fn are_in(self, text: impl AsRef<[u8]>) -> bool {
        self.0.iter().any(|phrase| text.as_ref().contains_str(phrase))
    }

    pub fn start(self, line: &[u8]) -> bool {
        self.0.iter().any(|phrase| line.starts_with_str(phrase))
    }

    pub fn end(self, line: &[u8]) -> bool {
        self.0.iter().any(|phrase| line.ends_with_str(phrase))
    }
}

// Any git.

pub const OTHER_OWNER: Phrases = Phrases(&["detected dubious ownership"]);
pub const NO_REPOSITORY: Phrases = Phrases(&[
    "fatal: not a git repository",
    "invalid gitfile format",
    "does not point to a valid repository",
]);
pub const CORRUPT_INDEX: Phrases =
    Phrases(&["index file corrupt", "index file smaller", "bad index file", "unknown index entry format"]);
pub const CORRUPT_BRANCH: Phrases = Phrases(&["No such ref: HEAD"]);
/// In a partial clone, a read has wanted an object that it may not fetch.
pub const UNFETCHED: Phrases =
    Phrases(&["lazy fetching disabled", "promisor remote", "fatal: unable to read "]);
/// A `reference-transaction` hook has refused a ref's move.
pub const REF_HOOK_REFUSED: Phrases = Phrases(&["aborted by"]);

// The warnings of a status, which still exits with 0.

pub const UNLISTED_DIRECTORY: &str = "warning: could not open directory '";
pub const UNREADABLE_RULES: Phrases = Phrases(&["unable to access"]);
pub const FAILED_STAT: Phrases = Phrases(&[
    "Permission denied",
    "Operation not permitted",
    "Input/output error",
    "name too long",
    "levels of symbolic links",
    "Stale file handle",
]);

// A push.

/// Git's own last lines when the connection breaks.
pub const BROKEN_TRANSFER: Phrases = Phrases(&[
    "error: RPC failed",
    "fatal: the remote end hung up",
    "send-pack: unexpected disconnect",
    "error: pack-objects died",
]);
pub const NO_VERDICT: Phrases = Phrases(&["[remote failure]"]);
pub const CONTENTION: Phrases = Phrases(&["cannot lock ref", "failed to lock", "failed to update ref"]);
pub const STALE_LEASE: Phrases = Phrases(&["[rejected] (stale info)"]);
pub const SHALLOW_UPDATE: Phrases = Phrases(&["shallow update not allowed"]);
pub const UNPUSHED_SUBMODULE: Phrases = Phrases(&["not be found on any remote"]);

// Any request to a server. These are looked for in lower case, and without URLs, paths and ref names.

/// What starts a line that the server has said.
pub const FROM_SERVER: Phrases = Phrases(&["remote:"]);
/// What comes before an HTTP status.
pub const HTTP_STATUS_LEADS: [&str; 4] = ["returned error: ", "http ", "status code: ", "response "];
pub const RATE_LIMIT: Phrases = Phrases(&["rate limit"]);
pub const NO_REPOSITORY_THERE: Phrases = Phrases(&["does not appear to be a git repository"]);

/// This machine or this repository is at fault.
pub const LOCAL: Phrases = Phrases(&[
    "no space left",
    "file too large",
    "disk quota",
    "too many open files",
    "read-only file system",
    "insufficient permission",
    "bad object",
    "is corrupt",
    "cannot fork",
    "cannot run",
]);

pub const NOT_FOUND: Phrases = Phrases(&[
    "repository not found",
    "repository  not found",
    "could not resolve to a repository",
    "does not appear to be a git repository",
]);

pub const AUTH: Phrases = Phrases(&[
    "authentication failed",
    "could not read username",
    "could not read password",
    "credentials for",
    "permission denied",
    "host key verification failed",
    "could not resolve to",
    "saml",
    "certificate",
    "gh auth login",
    "gh_token",
    "gh_enterprise_token",
]);

pub const NETWORK: Phrases = Phrases(&[
    "could not resolve",
    "couldn't resolve",
    "unable to look up",
    "name resolution",
    "to connect",
    "couldn't connect",
    "error connecting to",
    "connection",
    "network is",
    "no route to host",
    "timed out",
    "timeout",
    "dial tcp",
    "dial unix",
    "broken pipe",
    "empty reply",
    "recv failure",
    "send failure",
    "ssl_error_syscall",
    "not closed cleanly",
    "hung up unexpectedly",
    "unexpected disconnect",
    "early eof",
    "unexpected eof",
    ": eof",
    "server error",
    "something went wrong while executing",
    "[remote failure]",
]);

/// Git ends with one of these after any refusal, whatever words the server chose for it.
pub const REFUSED: Phrases =
    Phrases(&["could not read from remote repository", "unable to access", "remote error"]);
