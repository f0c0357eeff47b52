//! The compare-and-swap that moves a base. After a failure the base is read again, rather than git's words trusted.

use bstr::ByteSlice;

use super::checkout::{Checkout, untracked_in_the_way};
use super::job::Job;
use super::names;
use super::outcome::{Block, Flow, Halt, Lack, Outcome, Rejecter, lack, says, transcript};
use crate::error::{Code, Error, Result};
use crate::process::Output;

/// Another push may hold the remote's lock on the branch, and not have moved it yet.
const CONTENDED_TRIES: usize = 3;

pub enum Publication {
    Done,
    Overtaken,
    CheckedOut,
}

/// Why a push failed, given that nobody else had moved the branch.
pub fn refusal(output: &Output) -> Halt {
    if says(output, &["shallow update not allowed"]) {
        Halt::unavailable(Lack::Shallow, transcript(output))
    } else if output.streams.stdout.contains_str("[remote rejected]") {
        Halt::rejected(Rejecter::Remote, output)
    } else if output.exit.code == Some(1)
        && !output.streams.stdout.lines().any(|line| line.starts_with(b"!\t"))
    {
        Halt::rejected(Rejecter::Hook, output)
    } else {
        lack(output).map_or_else(
            || Halt::rejected(Rejecter::Remote, output),
            |lack| Halt::unavailable(lack, transcript(output)),
        )
    }
}

impl Job<'_> {
    /// Sets a branch of the remote to `commit`, or deletes it, if it is at `expected`. The user's hooks apply.
    pub fn push(
        &self,
        remote: &str,
        branch: &str,
        expected: Option<&str>,
        commit: Option<&str>,
    ) -> Result<Output> {
        let name = names::head(branch);
        // A lease with no value would go by the tracking ref, which any fetch moves.
        let lease = format!("--force-with-lease={name}:{}", expected.unwrap_or_default());
        let refspec = format!("{}:{name}", commit.unwrap_or_default());
        self.git
            .as_user(&["push", "--porcelain", "--no-follow-tags", &lease, remote, &refspec], self.call)
            .slow()
            .output()
    }

    pub fn push_base(&self, remote: &str, expected: Option<&str>, commit: &str) -> Flow<Publication> {
        let mut tries = 0;
        loop {
            let output = self.push(remote, &self.record.base, expected, Some(commit))?;
            if output.succeeded() {
                return Ok(Publication::Done);
            }
            let now = self
                .fetch_base(remote)
                .map_err(|halt| if matches!(halt, Halt::With(_)) { refusal(&output) } else { halt })?;
            if let Some(publication) = self.reread(now.as_deref(), expected, commit)? {
                return Ok(publication);
            }
            tries += 1;
            if tries == CONTENDED_TRIES
                || !says(&output, &["cannot lock ref", "failed to lock", "failed to update ref"])
            {
                return Err(refusal(&output));
            }
        }
    }

    /// `None` if the base is where it was.
    fn reread(&self, now: Option<&str>, expected: Option<&str>, commit: &str) -> Result<Option<Publication>> {
        Ok(match now {
            _ if now == expected => None,
            Some(now) if self.contains(now, commit)? => Some(Publication::Done),
            _ => Some(Publication::Overtaken),
        })
    }

    pub fn move_base(
        &self,
        expected: Option<&str>,
        commit: &str,
        updates_checkout: bool,
    ) -> Flow<Publication> {
        let (_lock, name) = (self.project.lock_repository(self.call)?, names::head(&self.record.base));
        if let Some(publication) = self.reread(self.local_base()?.as_deref(), expected, commit)? {
            return Ok(publication);
        }
        let (output, is_checkout) = match self.checkout_of(&self.record.base)? {
            None => {
                let reason = format!("gitkeel: land {}", self.record.branch);
                (
                    self.git
                        .as_user(
                            &["update-ref", "-m", &reason, &name, commit, expected.unwrap_or_default()],
                            self.call,
                        )
                        .output()?,
                    false,
                )
            }
            // Moving only the ref would stage the reverse, and the user's next commit would undo the landing.
            Some(_) if !updates_checkout => return Ok(Publication::CheckedOut),
            Some(Checkout::Busy) => return Err(Halt::blocked(Block::OperationInProgress, Vec::new())),
            Some(Checkout::At(dir, git)) => {
                let changes = self.changes(expected, commit)?;
                let mut in_the_way = self.local_changes(&git)?;
                let changing =
                    crate::status::Selection::exactly(changes.iter().map(|(_, path)| path.clone()));
                in_the_way.retain(|path| changing.touches(path));
                in_the_way.extend(untracked_in_the_way(&dir, &changes));
                in_the_way.sort();
                in_the_way.dedup();
                if !in_the_way.is_empty() {
                    return Err(Halt::blocked(Block::LocalChanges, in_the_way));
                }
                if git.target_of("HEAD", self.call)?.as_ref() != Some(&name) {
                    return Ok(Publication::Overtaken);
                }
                let merge = [
                    "merge",
                    "--quiet",
                    "--ff-only",
                    "--no-overwrite-ignore",
                    "--no-autostash",
                    "--no-squash",
                    commit,
                ];
                (git.as_user(&merge, &self.call.commit()?).slow().output()?, true)
            }
        };
        if output.succeeded() {
            return Ok(Publication::Done);
        }
        self.reread(self.local_base()?.as_deref(), expected, commit)?.ok_or_else(|| match () {
            () if says(&output, &["aborted by"]) => Halt::rejected(Rejecter::Hook, &output),
            () if is_checkout && says(&output, &["overwritten", "not uptodate", "would be removed"]) => {
                Halt::blocked(Block::LocalChanges, Vec::new())
            }
            () if is_checkout && says(&output, &["index.lock", "unmerged", "not concluded"]) => {
                Halt::blocked(Block::OperationInProgress, Vec::new())
            }
            () => {
                let code = if says(&output, &[".lock"]) { Code::Locked } else { Code::GitFailed };
                Error::new(code, format!("Could not move {name}: {:?}", transcript(&output)))
                    .with_streams(output.streams)
                    .into()
            }
        })
    }

    pub fn landing_branch(&self) -> String {
        format!("gitkeel-landing/{}", self.record.branch)
    }

    /// Whether the landing branch is at a commit of this task's making, and in nobody's work tree.
    pub fn owns_landing_branch(&self, commit: &str) -> Result<bool> {
        let is_ours = self.record.landings.iter().any(|landing| landing.commit.as_deref() == Some(commit));
        Ok(is_ours && self.checkout_of(&self.landing_branch())?.is_none())
    }

    pub fn defer(&mut self, commit: String, recipe: String) -> Flow<Outcome> {
        self.record
            .landings
            .retain(|landing| landing.commit.as_ref() != Some(&commit) || landing.recipe.is_none());
        if let Some(landing) = self.record.landings.last_mut() {
            landing.recipe = Some(recipe);
        }
        self.save()?;
        let branch = self.landing_branch();
        let earlier = self.resolve(&names::head(&branch))?;
        match &earlier {
            Some(earlier) if *earlier == commit => {}
            Some(earlier) if !self.owns_landing_branch(earlier)? => {
                return Err(Halt::blocked(Block::BranchMoved, Vec::new()));
            }
            _ => self.swap_ref(&names::head(&branch), earlier.as_deref(), &commit)?,
        }
        Ok(Outcome::Deferred { commit, branch })
    }
}
