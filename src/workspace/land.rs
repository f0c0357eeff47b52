//! Landing: build the result as objects, then publish it with one compare-and-swap.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::job::Job;
use super::landing_queue::LandingQueue;
use super::outcome::{Block, Flow, Halt, Outcome, Rejecter};
use super::record::{Kind, Landing};
use super::ref_change::{RefChange, Swap};
use super::steps::Steps;
use super::verifier::Asker;
use super::work::Work;
use crate::disk;
use crate::error::{Code, Error, Result};
use crate::git::check_message;
use crate::text::Text;

const MAX_ATTEMPTS: u32 = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    #[default]
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CheckedOut {
    Defer,
    Update,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LandOptions {
    strategy: Option<Strategy>,
    message: Option<Text>,
    push: Option<bool>,
    checked_out: Option<CheckedOut>,
}

/// What stays the same from one attempt to the next.
struct Plan {
    options: LandOptions,
    /// `None` to move the local base.
    remote: Option<String>,
    tip: String,
    queue_file: PathBuf,
    /// Where the remote's base had last been seen when the call began.
    last_seen: Option<String>,
}

struct Attempt {
    change: RefChange,
    /// All that the commit was made from, besides the tip.
    recipe: String,
    is_merge: bool,
}

pub async fn land(steps: &Steps, options: LandOptions, asker: Option<Asker>) -> Flow<Outcome> {
    let plan = Arc::new(steps.run(move |job| job.plan_landing(options)).await?);
    let mut queue = LandingQueue::new(plan.queue_file.clone());
    for attempts in 1..=MAX_ATTEMPTS {
        queue.wait_for_turn(&steps.call).await?;
        let built_for = plan.clone();
        let attempt = steps.run(move |job| job.build_attempt(&built_for, attempts == 1)).await?;
        let commit = attempt.change.to.clone();
        if let Some(asker) = &asker {
            if let Some(output) = queue.during(asker.objection_to(&commit, &steps.call)).await? {
                return Ok(Outcome::Rejected { by: Rejecter::Verify, output });
            }
            queue.wait_for_turn(&steps.call).await?;
        }
        let published_for = plan.clone();
        let publish = move |job: &mut Job<'_>| job.publish(&published_for, attempt);
        let swap =
            if plan.remote.is_some() { steps.run(publish).await? } else { steps.run_locked(publish).await? };
        if swap == Swap::Done {
            return Ok(Outcome::Landed { commit, attempts });
        }
        queue.leave();
        steps.call.wait(tokio::time::sleep(pause_after(attempts))).await?;
    }
    Err(Halt::blocked(Block::BranchMoved, Vec::new()))
}

/// A random time, so that landings from two machines, which no queue orders, do not collide again.
fn pause_after(attempts: u32) -> Duration {
    let longest = LONGEST_PAUSE.min(FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempts)));
    longest.mul_f64(f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX))
}

impl Job<'_> {
    fn plan_landing(&mut self, options: LandOptions) -> Flow<Plan> {
        options.message.as_ref().map_or(Ok(()), |message| check_message("message", message))?;
        let pushes = options.push.unwrap_or(self.project.record.kind == Kind::Clone);
        let remote = pushes.then(|| self.required_remote()).transpose()?;
        self.recover()?;
        self.recover_checkouts_of_base()?;
        let tip = self.settled_tip()?.ok_or(Halt::With(Outcome::Empty))?;
        let last_seen = remote.as_ref().and_then(|remote| self.loose_ref(&self.tracking_ref(remote)));
        Ok(Plan { options, remote, tip, queue_file: self.project.landing_lock(&self.record.base), last_seen })
    }

    fn build_attempt(&self, plan: &Plan, is_first: bool) -> Flow<Attempt> {
        let Some(remote) = &plan.remote else {
            let fetched = self.remote_base()?.0;
            let local = self.local_base()?;
            return self.build_on(plan, local.clone(), self.later_of(local, fetched)?.as_deref());
        };
        // The landing ahead in the queue has just shown where the remote is. Only a fetch can justify giving up.
        let just_seen = self
            .loose_ref(&self.tracking_ref(remote))
            .filter(|now| is_first && Some(now) != plan.last_seen.as_ref());
        if let Some(base) = just_seen {
            match self.build_on(plan, Some(base.clone()), Some(&base)) {
                Err(Halt::With(_)) => {}
                built => return built,
            }
        }
        let fetched = self.fetch_base_privately(remote)?;
        let build = || self.build_on(plan, fetched.clone(), fetched.as_deref());
        let (tracked, attempt) = disk::both(|| self.track(remote, fetched.as_deref()), build);
        tracked.map_err(Halt::from).and(attempt)
    }

    /// `current` is where the base must still be.
    fn build_on(
        &self,
        Plan { options, tip, .. }: &Plan,
        current: Option<String>,
        onto: Option<&str>,
    ) -> Flow<Attempt> {
        let recipe = format!("{onto:?} {:?} {:?}", options.strategy.unwrap_or_default(), options.message);
        let deferred = self.deferred_commit(tip, &recipe)?;
        let merged = onto.filter(|_| deferred.is_none()).map(|onto| self.plain_merge(tip, onto, options));
        let merged = merged.transpose()?.flatten();
        let is_merge = merged.is_some() && options.strategy.unwrap_or_default() == Strategy::Merge;
        let commit = deferred.or(merged).map_or_else(|| self.candidate(tip, onto, options), Ok)?;
        Ok(Attempt { change: self.change_of_base(current, commit), recipe, is_merge })
    }

    /// Halts with the deferral if the base is checked out.
    fn publish(&mut self, plan: &Plan, Attempt { change, recipe, is_merge }: Attempt) -> Flow<Swap> {
        self.record.landings.push(Landing {
            tip: plan.tip.clone(),
            commit: Some(change.to.clone()),
            recipe: None,
            is_merge,
        });
        self.save()?;
        let swap = match &plan.remote {
            Some(remote) => Some(self.push_base(remote, &change)?),
            None => self.move_base(&change, plan.options.checked_out == Some(CheckedOut::Update))?,
        };
        let Some(swap) = swap else { return Err(Halt::With(self.defer(change.to, recipe)?)) };
        if swap == Swap::Overtaken {
            self.record.landings.pop();
        }
        Ok(swap)
    }

    pub fn required_remote(&self) -> Result<String> {
        self.remote().ok_or_else(|| Error::invalid("The project has no remote to push to."))
    }

    /// Asking again while the base stands still must not move the branch that the user was given.
    fn deferred_commit(&self, tip: &str, recipe: &str) -> Result<Option<String>> {
        let same = self
            .record
            .landings
            .iter()
            .rfind(|landing| landing.tip == tip && landing.recipe.as_deref() == Some(recipe));
        same.and_then(|landing| landing.commit.as_ref()).map_or(Ok(None), |commit| self.resolve(commit))
    }

    /// The commit for the usual case, in which the task has new work and it merges cleanly.
    fn plain_merge(&self, tip: &str, onto: &str, options: &LandOptions) -> Flow<Option<String>> {
        if options.strategy == Some(Strategy::Rebase) || self.project.common_dir.join("shallow").exists() {
            return Ok(None);
        }
        let (merged, work) =
            disk::both(|| (self.merge(onto, tip), self.tree_of(onto)), || self.mergeable_work(tip, onto));
        match (work?, merged) {
            (Some(_), (Err(Halt::Failed(error)), _) | (_, Err(error))) => Err(error.into()),
            (Some(work), (Ok(tree), Ok(base_tree))) if tree != base_tree => {
                Ok(Some(self.commit_of(&tree, [onto, tip], &work, options)?))
            }
            _ => Ok(None),
        }
    }

    /// The merge of `side` into `onto`, or for a squash its child.
    fn commit_of(
        &self,
        tree: &str,
        [onto, side]: [&str; 2],
        work: &Work,
        options: &LandOptions,
    ) -> Result<String> {
        let parents: &[&str] =
            if options.strategy == Some(Strategy::Squash) { &[onto] } else { &[onto, side] };
        self.commit_tree(tree, parents).input(self.message(work, options)?).text()
    }

    /// Halts if there is nothing to land.
    fn candidate(&self, tip: &str, onto: Option<&str>, options: &LandOptions) -> Flow<String> {
        let strategy = options.strategy.unwrap_or_default();
        let work = self.work(tip, onto)?;
        let nothing = |had_changes: bool| {
            let has_landed = had_changes || work.landed_as.is_some();
            Halt::With(if has_landed { Outcome::AlreadyLanded } else { Outcome::Empty })
        };
        if work.commits.is_empty() {
            return Err(nothing(false));
        }
        let Some(onto) = onto else { return self.first_candidate(&work, options) };
        let base_tree = self.tree_of(onto)?;
        self.check_depth(&work, onto)?;

        let merged = (work.can_merge && (strategy != Strategy::Rebase || work.has_merges()))
            .then(|| self.merge(onto, tip));
        let (tree, side) = match merged {
            Some(Err(Halt::Failed(error))) => return Err(error.into()),
            Some(Ok(tree)) if strategy != Strategy::Rebase || self.contains(tip, onto)? => {
                (tree, tip.to_owned())
            }
            _ if self.adds_nothing(&work, onto)? => (base_tree.clone(), onto.to_owned()),
            // A rebase can get through where a merge cannot, as when the base has picked an early commit.
            merged => {
                let rebased =
                    self.replay(&work, onto).map_err(|halt| merged.and_then(Flow::err).unwrap_or(halt))?;
                (self.tree_of(&rebased)?, rebased)
            }
        };
        if tree == base_tree {
            self.check_amendment(&work, onto)?;
            let start = work.start().map_or_else(|| self.empty_tree(), |start| self.tree_of(start))?;
            return Err(nothing(start != self.tree_of(tip)?));
        }
        Ok(if strategy == Strategy::Rebase {
            side
        } else {
            self.commit_of(&tree, [onto, &side], &work, options)?
        })
    }

    /// The task makes the base. That must not stand in for a base that has been deleted, or never pushed.
    fn first_candidate(&self, work: &Work, options: &LandOptions) -> Flow<String> {
        if !self.record.forks.is_empty() {
            let message = format!(
                "The base {:?} does not exist where the task is to land. Create or push it first.",
                self.record.base
            );
            return Err(Error::new(Code::GitFailed, message).into());
        }
        if options.strategy != Some(Strategy::Squash) {
            return Ok(work.tip.clone());
        }
        Ok(self.commit_tree(&self.tree_of(&work.tip)?, &[]).input(self.message(work, options)?).text()?)
    }

    fn message(&self, work: &Work, options: &LandOptions) -> Result<Vec<u8>> {
        let message = match (&options.message, options.strategy) {
            (Some(message), _) => message.to_vec(),
            (None, Some(Strategy::Squash)) => {
                let commits: Vec<_> = work.commits.iter().map(|commit| commit.id.as_str()).collect();
                let log = self.git(&[
                    "log",
                    "--no-walk=unsorted",
                    "--no-show-signature",
                    "--encoding=UTF-8",
                    "--format=%B",
                    "--stdin",
                ]);
                log.input(commits.join("\n") + "\n").bytes()?
            }
            (None, _) => format!("Merge branch '{}'", self.record.branch).into(),
        };
        Ok([message.trim_ascii_end(), b"\n"].concat())
    }
}
