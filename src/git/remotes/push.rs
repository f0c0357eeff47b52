//! Pushing one branch with a lease, and reading why git refused.

use bstr::ByteSlice;

use super::refspec;
use crate::call::Call;
use crate::error::Result;
use crate::git::phrases::{self, Phrases};
use crate::git::run::timed_command::TimedCommand;
use crate::git::{Attempted, BranchName, CommitId, FailedCommand, RefName, Repo};
use crate::text::Text;

pub struct FailedPush {
    pub reason: PushFailure,
    /// Whether another push may have held the remote's lock on the branch.
    pub is_contention: bool,
    /// Whether the remote's branch was not where the lease said.
    pub is_stale: bool,
    pub command: FailedCommand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PushFailure {
    /// The remote takes no push from a shallow clone.
    Shallow,
    /// The push did not get through, so nobody has judged it.
    Transport,
    RefusedByRemote,
    RefusedByHook,
}

impl Repo {
    /// Sets the remote's branch to `commit`, or deletes it, if it is at `expected`. The user's hooks apply.
    pub fn push_with_lease(
        &self,
        remote: &str,
        branch: &BranchName,
        expected: Option<&CommitId>,
        commit: Option<&CommitId>,
        call: &Call,
    ) -> Attempted<(), FailedPush> {
        let name = branch.to_ref();
        let source = CommitId::or_empty(commit);
        self.push(
            remote,
            (source.as_bytes(), &name),
            vec!["--no-follow-tags".into(), lease(&name, expected)],
            call,
        )
    }

    /// Pushes a local branch to the remote's ref `target`. With `overwritten`, by force if that ref is at this commit.
    pub fn push_branch(
        &self,
        remote: &str,
        (branch, target): (&BranchName, &RefName),
        overwritten: Option<&CommitId>,
        call: &Call,
    ) -> Attempted<(), FailedPush> {
        let upstream = (!self.config(call)?.has(branch.config_key("merge"))).then(|| "--set-upstream".into());
        let flags = overwritten.map(|commit| lease(target, Some(commit))).into_iter().chain(upstream);
        self.for_hooks().push(remote, (&branch.to_ref(), target), flags.collect(), call)
    }

    fn push(
        &self,
        remote: &str,
        (source, target): (&[u8], &RefName),
        flags: Vec<Text>,
        call: &Call,
    ) -> Attempted<(), FailedPush> {
        let push = flags.into_iter().fold(self.as_user(&["push", "--porcelain"], call), TimedCommand::arg);
        let push = if self.may_have_hook("pre-push", call)? { push.hook_timeout() } else { push };
        // A mirror takes no refspec, and would get every other ref too.
        let push = push.config(&format!("remote.{remote}.mirror"), "false");
        let push = push.with_progress().args(&["--", remote]).arg([source, b":", target].concat());
        Ok(push.attempt()?.map(drop).map_err(|command| {
            let streams = &command.output.streams;
            let report = PushReport::new(&streams.stdout, &streams.stderr);
            FailedPush {
                reason: report.failure(command.output.exit.code),
                is_contention: report.is_contention(),
                is_stale: report.is_stale(),
                command,
            }
        }))
    }

    /// Where the remote's own `push` refspecs send the branch, as for a review in Gerrit.
    pub fn pushed_ref(&self, remote: &str, branch: &BranchName, call: &Call) -> Result<Option<RefName>> {
        let (config, own) = (self.config(call)?, branch.to_ref());
        let target = |refspec: &Text| {
            let (source, target) = refspec::sides(refspec)?;
            let is_short = [b"HEAD", &branch[..]].contains(&source);
            refspec::map(&own, if is_short { &own } else { source }, target)
        };
        let in_full = |name: Vec<u8>| {
            if name.starts_with(b"refs/") { RefName::new(name) } else { BranchName::new(name).to_ref() }
        };
        Ok(config.values(format!("remote.{remote}.push").as_bytes()).flatten().find_map(target).map(in_full))
    }

    /// Uploads the LFS content that `commit` has and `known` lacks, as git-lfs's `pre-push` hook would.
    pub fn push_lfs_content(
        &self,
        remote: &str,
        branch: &BranchName,
        known: Option<&CommitId>,
        commit: &CommitId,
        call: &Call,
    ) -> Attempted<()> {
        let known = known.cloned().unwrap_or_else(|| commit.to_null());
        let update =
            [format!("{commit} {commit} ").as_bytes(), &branch.to_ref(), format!(" {known}\n").as_bytes()]
                .concat();
        Ok(self
            .without_hooks(&["lfs", "pre-push", remote], call)?
            .input(update)
            .network_timeout()
            .attempt()?
            .map(drop))
    }
}

/// A lease with no value would go by the tracking ref, which any fetch moves.
fn lease(name: &RefName, expected: Option<&CommitId>) -> Text {
    [b"--force-with-lease=", name.as_bytes(), b":", CommitId::or_empty(expected).as_bytes()].concat().into()
}

/// What a failed `git push --porcelain` printed.
struct PushReport<'a> {
    /// What the porcelain line says of the refused ref, if the push came that far.
    summary: Option<&'a [u8]>,
    stderr: &'a [u8],
}

impl<'a> PushReport<'a> {
    fn new(stdout: &'a [u8], stderr: &'a [u8]) -> Self {
        let refusal = stdout.lines().find(|line| line.starts_with(b"!\t"));
        Self { summary: refusal.and_then(|line| line.splitn_str(3, "\t").nth(2)), stderr }
    }

    fn summary_has(&self, phrases: Phrases) -> bool {
        self.summary.is_some_and(|summary| phrases.are_in(summary))
    }

    fn is_stale(&self) -> bool {
        self.summary_has(phrases::STALE_LEASE)
    }

    fn is_contention(&self) -> bool {
        self.summary_has(phrases::CONTENTION) || phrases::CONTENTION.are_in(self.stderr)
    }

    fn failure(&self, exit_code: Option<i32>) -> PushFailure {
        let is_broken = |line: &[u8]| phrases::BROKEN_TRANSFER.start(line);
        let was_interrupted = self.stderr.lines().any(is_broken) || self.summary_has(phrases::NO_VERDICT);
        if self.summary_has(phrases::SHALLOW_UPDATE) {
            PushFailure::Shallow
        } else if phrases::UNPUSHED_SUBMODULE.are_in(self.stderr) {
            // `push.recurseSubmodules` is a check of the user's own, as a hook is.
            PushFailure::RefusedByHook
        } else if was_interrupted || exit_code != Some(1) {
            PushFailure::Transport
        } else if self.summary.is_some() {
            PushFailure::RefusedByRemote
        } else {
            PushFailure::RefusedByHook
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PushFailure::*;
    use super::*;

    #[test]
    fn a_failed_push_is_named_by_its_summary_and_its_exit_code() {
        // The flags say whether the lease was stale, and whether a lock was contended.
        for (summary, stderr, exit_code, expected) in [
            (Some("[rejected] (stale info)"), "", 1, (RefusedByRemote, true, false)),
            (Some("[remote rejected] (failed to update ref)"), "", 1, (RefusedByRemote, false, true)),
            (Some("[remote rejected] (x)"), "remote: cannot lock ref", 1, (RefusedByRemote, false, true)),
            (Some("[remote rejected] (shallow update not allowed)"), "", 1, (Shallow, false, false)),
            (Some("[remote failure] (no status)"), "", 1, (Transport, false, false)),
            (None, "error: RPC failed; HTTP 500", 1, (Transport, false, false)),
            (None, "fatal: unable to access", 128, (Transport, false, false)),
            (None, "the hook says error: RPC failed", 1, (RefusedByHook, false, false)),
        ] {
            let stdout =
                summary.map_or(String::new(), |summary| format!("To r\n!\tc:refs/heads/a\t{summary}\n"));
            let report = PushReport::new(stdout.as_bytes(), stderr.as_bytes());
            let found = (report.failure(Some(exit_code)), report.is_stale(), report.is_contention());
            assert_eq!(found, expected, "{summary:?} {stderr}");
        }
    }
}
