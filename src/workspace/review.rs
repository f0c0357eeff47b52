//! Handing a task to people: pushing its branch, opening a pull request, and learning what became of it.

use bstr::ByteSlice;
use serde::Deserialize;

use super::address::Destination;
use super::cause::Cause;
use super::gh::Found;
use super::job::Job;
use super::outcome::{Block, Flow, Halt, Outcome, Rejecter, Unavailability};
use super::record::{Landing, PullRequest};
use crate::error::{Error, Result};
use crate::git::{check_message, is_object_id};
use crate::text::Text;

#[derive(Deserialize)]
pub struct ProposeOptions {
    title: Text,
    body: Text,
    draft: Option<bool>,
}

impl Job<'_> {
    pub fn propose(&mut self, options: &ProposeOptions) -> Flow<Outcome> {
        check_message("title", &options.title)?;
        let base_remote = self.required_remote()?;
        let remote = self.push_remote().unwrap_or(base_remote);
        self.recover()?;
        let tip = self.settled_tip()?.ok_or_else(|| Error::invalid("The task has no commit to propose."))?;
        self.push_branch(&remote, &tip)?;
        let destination = self.destination()?.ok_or_else(|| {
            Halt::unavailable(
                Unavailability::NoGh,
                "The branch is pushed, but the remote has no GitHub address. Set GH_REPO to name one.",
            )
        })?;
        let outcome = match self.find_pull_request(&destination, &tip)? {
            Some(found) => Outcome::Existing { url: found.url },
            None => self.open_pull_request(&destination, &tip, options)?,
        };
        if let Outcome::Existing { url } | Outcome::Opened { url } = &outcome {
            self.record.pull_request = Some(PullRequest { url: url.clone(), tip });
            self.save()?;
        }
        Ok(outcome)
    }

    /// Replaces only what this task pushed, or what its branch contains.
    fn push_branch(&mut self, remote: &str, tip: &str) -> Flow<()> {
        let moved = || Halt::blocked(Block::BranchMoved, Vec::new());
        let there = self.pushed_branch(remote)?;
        if let Some(there) = &there
            && !self.record.pushed.contains(there)
            && !self.contains(tip, there)?
        {
            return Err(moved());
        }
        self.record.pushed = there.iter().cloned().chain([tip.into()]).collect();
        self.record.pushed_to = Some(remote.into());
        self.save()?;
        if there.as_deref() == Some(tip) {
            return Ok(());
        }
        self.send_what_is_needed(remote, self.remembered_base(remote)?.as_deref(), tip)?;
        match self.push_own_branch(remote, there.as_deref(), Some(tip))? {
            None => Ok(()),
            Some(refusal) if refusal.is_stale() => Err(moved()),
            Some(refusal) => Err(refusal.halt()),
        }
    }

    fn open_pull_request(
        &self,
        destination: &Destination,
        tip: &str,
        options: &ProposeOptions,
    ) -> Flow<Outcome> {
        let branch = &self.record.branch;
        let head =
            destination.fork_owner.as_ref().map_or(branch.clone(), |owner| format!("{owner}:{branch}"));
        let values = [
            ("--repo=", destination.repository.as_bytes()),
            ("--head=", head.as_bytes()),
            ("--base=", self.record.base.as_bytes()),
            ("--title=", &options.title),
        ];
        let mut args: Vec<Text> = ["pr", "create", "--body-file=-"].map(Text::from).into();
        args.extend(values.map(|(flag, value)| [flag.as_bytes(), value].concat().into()));
        args.extend((options.draft == Some(true)).then(|| "--draft".into()));
        let output = self.gh(args, Some(options.body.to_vec()))?;
        if let Some(url) = output
            .streams
            .stdout
            .lines()
            .rfind(|line| line.starts_with(b"http"))
            .filter(|_| output.succeeded())
        {
            return Ok(Outcome::Opened { url: url.to_str_lossy().into() });
        }
        // Another may have opened it meanwhile, or only the answer was lost.
        match (self.find_pull_request(destination, tip)?, Cause::of(&output, false).unavailability()) {
            (Some(found), _) => Ok(Outcome::Existing { url: found.url }),
            (None, Some(reason)) => Err(Halt::unavailable(reason, output.transcript())),
            (None, None) => Err(Halt::rejected(Rejecter::Remote, &output)),
        }
    }

    pub fn review(&mut self) -> Flow<Outcome> {
        let Some(tip) = self.tip()? else { return Ok(Outcome::None) };
        let found = match &self.record.pull_request {
            Some(known) => Ok(Some(self.view_pull_request(&known.url)?)),
            None => {
                self.destination()?.map_or(Ok(None), |destination| self.find_pull_request(&destination, &tip))
            }
        };
        match found {
            Ok(Some(found)) => Ok(self.record_review(found, tip)?),
            Err(Halt::Failed(error)) => Err(error.into()),
            found => match self.newest_base()? {
                (Some(onto), _) if self.was_merged_by_hand(&tip, &onto)? => {
                    Ok(Outcome::Merged { url: String::new() })
                }
                // A remote that cannot be asked may have the work, so that is not `None`.
                (_, unreachable) => found.and(unreachable.map_or(Ok(Outcome::None), Err)),
            },
        }
    }

    /// A squash on GitHub leaves no trace in git of which commits it was made from, so that is recorded here.
    fn record_review(&mut self, found: Found, tip: String) -> Result<Outcome> {
        let Found { url, state, merge_commit, head_ref_oid, .. } = found;
        let is_id = |id: &String| is_object_id(id.as_bytes());
        let proposed =
            self.record.pull_request.get_or_insert_with(|| PullRequest { url: url.clone(), tip }).tip.clone();
        // What GitHub merged can be less than was pushed since, or more by a reviewer's commits.
        let merged = match head_ref_oid.filter(is_id) {
            Some(head) if self.resolve(&head)?.is_some() => head,
            _ => proposed,
        };
        let landing = Landing {
            tip: merged,
            commit: merge_commit.map(|commit| commit.oid).filter(is_id),
            recipe: None,
            is_merge: false,
        };
        if state == "MERGED"
            && !self
                .record
                .landings
                .iter()
                .any(|known| known.tip == landing.tip && known.commit == landing.commit)
        {
            self.record.landings.push(landing);
        }
        self.save()?;
        Ok(match state.as_str() {
            "MERGED" => Outcome::Merged { url },
            "CLOSED" => Outcome::Closed { url },
            _ => Outcome::Open { url },
        })
    }

    /// Whether someone has put the work in the base with no pull request.
    fn was_merged_by_hand(&self, tip: &str, onto: &str) -> Flow<bool> {
        for landing in self.record.landings.iter().filter(|landing| landing.recipe.is_none()) {
            if landing.commit.as_ref().map_or(Ok(false), |commit| self.contains(onto, commit))?
                && landing.tip == tip
            {
                return Ok(false);
            }
        }
        let work = self.landed_work(tip, onto)?;
        Ok(work.is_some_and(|work| !work.commits.is_empty() || work.landed_as.is_some()))
    }
}
