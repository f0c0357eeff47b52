//! Moving a task onto the newest base.

use super::checkout::Blockers;
use super::job::Job;
use super::outcome::{Flow, Halt, Outcome};
use super::record::Syncing;
use super::ref_change::{RefChange, Swap};
use crate::error::Result;

impl Job<'_> {
    /// Gives the warnings too, which are about submodules.
    pub fn sync(&mut self) -> Flow<(Outcome, Vec<String>)> {
        let outcome = self.rebase()?;
        // The branch has moved by now, whatever becomes of its submodules. The next sync tries them again.
        let warnings = self.update_submodules();
        let warnings = warnings
            .unwrap_or_else(|error| vec![format!("warning: the submodules were not updated: {error}")]);
        Ok((outcome, warnings))
    }

    fn rebase(&mut self) -> Flow<Outcome> {
        self.recover()?;
        let tip = self.settled_tip()?;
        let onto = match self.newest_base()? {
            (_, Some(unavailable)) => return Err(unavailable),
            (None, None) => return Ok(Outcome::Current),
            (Some(onto), None) => onto,
        };
        let (mut rebased, mut landed_as) = (onto.clone(), None);
        if let Some(tip) = &tip {
            let work = self.work(tip, Some(&onto))?;
            self.check_depth(&work, &onto)?;
            landed_as.clone_from(&work.landed_as);
            if work.can_merge && self.contains(tip, &onto)? {
                rebased.clone_from(tip);
            } else if self.adds_nothing(&work, &onto)? {
                landed_as = if work.commits.is_empty() { landed_as } else { Some(onto.clone()) };
            } else if work.has_merges() && work.can_merge {
                // A rebase would meet again the conflicts that those merges resolved.
                let message = format!("Merge branch '{}' into {}\n", self.record.base, self.record.branch);
                rebased = self.commit_tree(&self.merge(&onto, tip)?, &[tip, &onto]).input(message).text()?;
            } else {
                rebased = self.replay(&work, &onto)?;
            }
        }
        if tip.as_ref() == Some(&rebased) {
            if self.record.forks != [onto.as_str()] || self.record.landed_as != landed_as {
                self.record.forks = vec![onto];
                self.record.landed_as = landed_as;
                self.save()?;
            }
            return Ok(Outcome::Current);
        }
        let change = RefChange::own(self.branch_ref(), tip.clone(), rebased.clone());
        self.record.syncing = Some(Syncing { change: change.clone(), onto, landed_as });
        self.save()?;
        self.note(&change.name, tip.as_deref(), Some(&rebased));
        tip.as_ref().map_or(Ok(()), |tip| self.empty_dropped_submodules(tip, &rebased))?;
        let moved = self.checkout()?.move_branch(&change, Blockers::AnyChange).and_then(Swap::or_blocked);
        if matches!(moved, Err(Halt::With(_))) {
            // The sync is off, so what was emptied for it comes back.
            self.update_submodules()?;
        }
        moved?;
        self.end_sync(Some(Swap::Done))?;
        Ok(Outcome::Updated { from: tip.unwrap_or_default(), to: rebased })
    }

    /// Brings the record in line with what has become of the sync's change to the branch.
    pub fn end_sync(&mut self, outcome: Option<Swap>) -> Result<()> {
        if let Some(Syncing { onto, landed_as, .. }) = self.record.syncing.take()
            && outcome == Some(Swap::Done)
        {
            self.record.forks = vec![onto];
            self.record.landed_as = landed_as;
            self.record.landings.retain(|landing| landing.recipe.is_some());
        }
        self.save()
    }
}
