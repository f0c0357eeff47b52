//! The branch that tasks start from and land on: which it is, and where it stands now.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::cause::Cause;
use super::job::Job;
use super::names;
use super::outcome::{Flow, Halt, Unavailability};
use super::record::{Kind, TaskRecord};
use crate::error::Result;
use crate::git::{CUSTOMARY_DEFAULT_BRANCHES as CUSTOMARY, explain_lock};
use crate::process::Output;

/// A fetch with these brings objects, and changes only the refs that it is given.
pub const FETCH_FLAGS: &[&str] = &[
    "--quiet",
    "--refmap=",
    "--no-write-fetch-head",
    "--no-tags",
    "--no-prune",
    "--no-auto-maintenance",
    "--no-recurse-submodules",
];

impl Job<'_> {
    /// The one that was named with the base, else the base's upstream, else `origin`, else the only one.
    pub fn remote(&self) -> Option<String> {
        let named = self.record.base_remote.clone().filter(|named| self.git.config.remotes().contains(named));
        named.or_else(|| self.git.config.remote_of(self.record.base.as_bytes()))
    }

    pub fn default_branch(&self) -> Result<String> {
        let names_under = |prefix: &str| self.git.names_under(prefix, self.call);
        let target_of = |name: &str, prefix: &str| -> Result<Option<String>> {
            Ok(self
                .git
                .target_of(name, self.call)?
                .and_then(|target| target.strip_prefix(prefix).map(String::from)))
        };
        let (mut existing, mut preferred) = (BTreeSet::from_iter(names_under("refs/heads/")?), Vec::new());
        if let Some(remote) = self.remote() {
            let patterns = CUSTOMARY.map(names::head);
            let ask = self
                .git(&["ls-remote", "--symref", &remote, "HEAD"])
                .args(&patterns.each_ref().map(String::as_str));
            let answer = self
                .call
                .unless_too_slow(ask.slow().output())?
                .map(|output| output.streams.stdout)
                .unwrap_or_default();
            for (value, name) in answer.to_str_lossy().lines().filter_map(|line| line.split_once('\t')) {
                match value.strip_prefix("ref: refs/heads/") {
                    Some(branch) if name == "HEAD" && names::check_branch("base", branch).is_ok() => {
                        return Ok(branch.into());
                    }
                    _ => existing.extend(name.strip_prefix("refs/heads/").map(String::from)),
                }
            }
            let tracking = format!("refs/remotes/{remote}/");
            existing.extend(names_under(&tracking)?);
            preferred.extend(target_of(&format!("{tracking}HEAD"), &tracking)?);
        }
        let current = target_of("HEAD", "refs/heads/")?;
        // In a linked folder HEAD is only what the user happens to be working on.
        preferred.extend(current.clone().filter(|_| self.project.record.kind != Kind::Link));
        preferred.extend(self.git.config.usual_default_branches().into_iter().chain(current.clone()));
        // A task's branch has a "/", unless it was named outright.
        let tasks = self.project.recorded_branches()?;
        let any = || existing.iter().find(|name| !name.contains('/') && !tasks.contains(name)).cloned();
        Ok(preferred
            .into_iter()
            .find(|name| existing.contains(name))
            .or_else(any)
            .or(current)
            .unwrap_or_else(|| CUSTOMARY[0].into()))
    }

    pub fn cause_of(&self, output: &Output, remote: &str) -> Cause {
        let url = self.git.config.get(format!("remote.{remote}.url"));
        Cause::of(output, url.is_some_and(|url| names::host_and_path(&url.to_str_lossy()).is_none()))
    }

    /// Where the remote has the ref `name`.
    pub fn ask_remote(&self, remote: &str, name: &str) -> Flow<Option<String>> {
        let ask = self.git(&["ls-remote", remote, name]).slow();
        let output = self.call.unless_too_slow(ask.clone().output())?;
        let output =
            output.ok_or_else(|| Halt::unavailable(Unavailability::Network, "The remote did not answer."))?;
        if !output.succeeded() {
            return Err(self.cause_of(&output, remote).halt(&ask.read, output));
        }
        let listing = output.streams.stdout.to_str_lossy();
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, found)| *found == name).map(|(id, _)| id.into()))
    }

    /// `None` if the remote has no such branch.
    pub fn fetch_base(&self, remote: &str) -> Flow<Option<String>> {
        let fetched = self.fetch_base_privately(remote)?;
        self.track(remote, fetched.as_deref())?;
        Ok(fetched)
    }

    /// Into a private ref, so that parallel fetches share no lock.
    pub fn fetch_base_privately(&self, remote: &str) -> Flow<Option<String>> {
        let private = self.private_ref("base");
        let name = names::head(&self.record.base);
        let fetch =
            self.git(&["fetch"]).args(FETCH_FLAGS).args(&[remote, &format!("+{name}:{private}")]).slow();
        let try_fetch = || -> Flow<Option<Output>> {
            let output = self.call.unless_too_slow(fetch.clone().output())?;
            let output =
                output.ok_or_else(|| Halt::unavailable(Unavailability::Network, "The fetch timed out."))?;
            match self.cause_of(&output, remote) {
                _ if output.succeeded() => Ok(None),
                cause if cause.unavailability().is_some() => Err(cause.halt(&fetch.read, output)),
                _ => Ok(Some(output)),
            }
        };
        if let Some(output) = try_fetch()? {
            if output.exit.code.is_none() {
                return Err(fetch.read.failure(output).into());
            }
            if self.ask_remote(remote, &name)?.is_none() {
                return Ok(None);
            }
            // Git trips over a worktree that another git is just adding or removing.
            let _lock = self.call.block_on(self.project.lock_repository(self.call))?;
            if let Some(output) = try_fetch()? {
                return Err(
                    explain_lock(fetch.read.failure(output), &self.project.common_dir, &private).into()
                );
            }
        }
        Ok(self.resolve(&private)?)
    }

    /// Moves a clone's tracking ref, for agents, who expect `origin/main`, and for a start without the network.
    pub fn track(&self, remote: &str, fetched: Option<&str>) -> Result<()> {
        let name = self.tracking_ref(remote);
        let is_behind =
            self.project.record.kind == Kind::Clone && self.loose_ref(&name).as_deref() != fetched;
        if let Some(commit) = fetched.filter(|_| is_behind) {
            // Another task may be at it too.
            let update = self.git(&["update-ref", &name, commit]);
            update.with(|read| read.config("core.filesRefLockTimeout", "100")).succeeds()?;
        }
        Ok(())
    }

    pub fn tracking_ref(&self, remote: &str) -> String {
        format!("refs/remotes/{remote}/{}", self.record.base)
    }

    /// Where the remote's base was last seen.
    pub fn remembered_base(&self, remote: &str) -> Result<Option<String>> {
        self.later_of(self.resolve(&self.private_ref("base"))?, self.resolve(&self.tracking_ref(remote))?)
    }

    /// The remote's base, if there is a remote; with the reason, if that had to come from memory.
    pub fn remote_base(&self) -> Result<(Option<String>, Option<Halt>)> {
        let Some(remote) = self.remote() else { return Ok((None, None)) };
        match self.fetch_base(&remote) {
            Ok(fetched) => Ok((fetched, None)),
            Err(Halt::Failed(error)) => Err(error),
            Err(unavailable) => Ok((self.remembered_base(&remote)?, Some(unavailable))),
        }
    }

    pub fn local_base(&self) -> Result<Option<String>> {
        self.resolve(&names::head(&self.record.base))
    }

    /// `first`, unless `second` has all that it has.
    pub fn later_of(&self, first: Option<String>, second: Option<String>) -> Result<Option<String>> {
        match (&first, &second) {
            (Some(earlier), Some(later)) if self.contains(later, earlier)? => Ok(second),
            _ => Ok(first.or(second)),
        }
    }

    /// The remote's, unless the local branch has commits that it lacks. If the caller named the remote, those count
    /// only once the task has landed.
    pub fn newest_base(&self) -> Result<(Option<String>, Option<Halt>)> {
        let (remote, problem) = self.remote_base()?;
        let TaskRecord { base_remote, landings, landed_as, .. } = &*self.record;
        if base_remote.is_some() && landings.is_empty() && landed_as.is_none() {
            return Ok((remote, problem));
        }
        Ok((self.later_of(self.local_base()?, remote)?, problem))
    }
}
