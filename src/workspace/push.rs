//! Pushing one branch with all that it needs, and naming why a push failed. Everything here blocks.

use bstr::ByteSlice;

use super::cause::Cause;
use super::job::Job;
use super::names;
use super::outcome::{Block, Flow, Halt, Rejecter, Unavailability};
use super::record::TaskRecord;
use crate::error::Result;
use crate::git::{GitCommand, LfsStore};
use crate::process::Output;

/// Git's own last lines when the connection breaks in the middle of a push.
const BROKEN_TRANSFER: [&str; 4] = [
    "error: RPC failed",
    "fatal: the remote end hung up",
    "send-pack: unexpected disconnect",
    "error: pack-objects died",
];

/// A push that git reported as failed.
pub struct Refusal {
    command: GitCommand,
    output: Output,
    cause: Cause,
}

impl Refusal {
    /// What git's porcelain line says of the ref, if the push came that far.
    fn summary(&self) -> Option<&[u8]> {
        let line = self.output.streams.stdout.lines().find(|line| line.starts_with(b"!\t"))?;
        line.splitn_str(3, "\t").nth(2)
    }

    fn summary_has(&self, text: &str) -> bool {
        self.summary().is_some_and(|summary| summary.contains_str(text))
    }

    /// Whether the remote's branch was not where the lease said.
    pub fn is_stale(&self) -> bool {
        self.summary_has("[rejected] (stale info)")
    }

    /// Whether another push may have held the remote's lock on the branch.
    pub fn is_contention(&self) -> bool {
        let stderr = &self.output.streams.stderr;
        let texts = ["cannot lock ref", "failed to lock", "failed to update ref"];
        texts.iter().any(|text| self.summary_has(text) || stderr.contains_str(text))
    }

    /// How the call ends, given that nobody else had moved the branch.
    pub fn halt(self) -> Halt {
        let is_broken = |line: &[u8]| BROKEN_TRANSFER.iter().any(|start| line.starts_with_str(start));
        let was_interrupted =
            self.output.streams.stderr.lines().any(is_broken) || self.summary_has("[remote failure]");
        if self.summary_has("shallow update not allowed") {
            Halt::unavailable(Unavailability::Shallow, self.output.transcript())
        } else if was_interrupted || self.output.exit.code != Some(1) {
            self.cause.halt(&self.command, self.output)
        } else if self.summary().is_some() {
            Halt::rejected(Rejecter::Remote, &self.output)
        } else {
            Halt::rejected(Rejecter::Hook, &self.output)
        }
    }
}

impl Job<'_> {
    /// Where `git push` would send the task's branch, which starts with its base's settings. Once there is a pull
    /// request, the branch stays where that has it.
    pub fn push_remote(&self) -> Option<String> {
        let TaskRecord { branch, base, pushed_to, pull_request, .. } = &*self.record;
        if pull_request.is_some() {
            return pushed_to.clone().or_else(|| self.remote());
        }
        let keys = [
            format!("branch.{branch}.pushremote"),
            format!("branch.{base}.pushremote"),
            "remote.pushdefault".into(),
            format!("branch.{branch}.remote"),
        ];
        let configured = keys.iter().filter_map(|key| self.git.config.get(key));
        let mut usable = configured.filter(|name| !matches!(***name, [] | [b'.'] | [b'-', ..]));
        usable.next().map(|name| name.to_str_lossy().into_owned()).or_else(|| self.remote())
    }

    /// Where the task's branch is on the remote. That is asked where a push goes, which need not be where fetches do.
    pub fn pushed_branch(&self, remote: &str) -> Flow<Option<String>> {
        let push_url =
            self.git.config.get(format!("remote.{remote}.pushurl")).filter(|url| !url.starts_with(b"-"));
        self.ask_remote(&push_url.map_or(remote.into(), |url| url.to_str_lossy()), &self.branch_ref())
    }

    /// As `push`, for the task's branch.
    pub fn push_own_branch(
        &self,
        remote: &str,
        expected: Option<&str>,
        commit: Option<&str>,
    ) -> Result<Option<Refusal>> {
        self.note(&format!("refs/remotes/{remote}/{}", self.record.branch), expected, commit);
        self.push(remote, &self.record.branch, expected, commit)
    }

    /// Sets a branch of the remote to `commit`, or deletes it, if it is at `expected`. The user's hooks apply.
    pub fn push(
        &self,
        remote: &str,
        branch: &str,
        expected: Option<&str>,
        commit: Option<&str>,
    ) -> Result<Option<Refusal>> {
        let name = names::head(branch);
        // A lease with no value would go by the tracking ref, which any fetch moves.
        let lease = format!("--force-with-lease={name}:{}", expected.unwrap_or_default());
        let refspec = format!("{}:{name}", commit.unwrap_or_default());
        let args = ["push", "--porcelain", "--no-follow-tags", &lease, remote, &refspec];
        let push = self.git.as_user(&args, self.call);
        let has_hook = self.git.config.may_have_hook("pre-push", &self.project.common_dir);
        let push = if has_hook { push.patient() } else { push.slow() };
        let output = push.clone().output()?;
        let cause = self.cause_of(&output, remote);
        Ok((!output.succeeded()).then_some(Refusal { command: push.read, output, cause }))
    }

    /// Makes sure that whoever fetches `commit` can check it out. The remote has `known` already.
    pub fn send_what_is_needed(&self, remote: &str, known: Option<&str>, commit: &str) -> Flow<()> {
        let unpublished = self.unpublished_submodules(known, commit)?;
        if !unpublished.is_empty() {
            return Err(Halt::blocked(Block::LocalChanges, unpublished));
        }
        self.send_lfs_content(remote, known, commit)
    }

    /// Git-lfs leaves this to its `pre-push` hook, which a repository need not have.
    fn send_lfs_content(&self, remote: &str, known: Option<&str>, commit: &str) -> Flow<()> {
        let config = &self.git.config;
        let has_filter = config.has("filter.lfs.process") || config.has("filter.lfs.clean");
        if !has_filter || LfsStore::find(&self.project.common_dir, config).is_none() {
            return Ok(());
        }
        let no_commit = "0".repeat(commit.len());
        let name = names::head(&self.record.base);
        let update = format!("{commit} {commit} {name} {}\n", known.unwrap_or(&no_commit));
        let upload = self.git(&["lfs", "pre-push", remote]).input(update).slow();
        let output = upload.clone().output()?;
        if output.succeeded() {
            Ok(())
        } else {
            Err(self.cause_of(&output, remote).halt(&upload.read, output))
        }
    }
}
